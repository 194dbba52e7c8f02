"""`cross_validate` chooses λ for the formulations that denoise."""

import numpy as np
import pytest
from sklearn.model_selection import KFold

import proxcert as pc
from proxcert import formulations

STEPS = np.repeat([0.0, 2, 1, 3], 40)
SERIES = np.random.default_rng(0).normal(STEPS, 0.5)


def image(rng):
    i, j = np.mgrid[:24, :24]
    truth = ((i - 10) ** 2 + (j - 10) ** 2 < 45) + 0.5 * (j > 18)
    return formulations.total_variation(rng.normal(truth, 0.3)), truth.reshape(-1, 1), None


def series(rng):
    return formulations.trend_filtering_1d(rng.normal(STEPS, 0.5), order=0), STEPS[:, None], None


def counts(rng):
    truth, build = rng.lognormal(1, 1, (3, 20))[np.arange(45) % 3], formulations.poisson_clustering
    return build(rng.poisson(truth)), truth, build


@pytest.mark.parametrize("case", [image, series, counts])
def test_the_choice_is_near_the_oracle(case):
    ratios = []
    for seed in range(3):  # any one choice is itself noisy
        problem, truth, rebuild = case(np.random.default_rng(seed))
        result = pc.cross_validate(problem, rebuild=rebuild, tol=1e-4)
        assert result.solution.lam == result.best_lam <= result.one_se_lam
        path = pc.fast.path(problem, result.lambdas, 1e-4)
        noiseless = pc.SumOfNorms(truth, [], loss=problem.loss)  # its loss is the excess risk
        fits = [result.solution.primal, *map(path.centroids, range(len(path)))]
        chosen, *risks = (noiseless.certify(0, A).objective for A in fits)
        assert min(risks[0], risks[-1]) > 5 * min(risks)
        ratios.append(chosen / min(risks))
    assert np.median(ratios) < 1.5


@pytest.mark.parametrize("rebuild", [None, formulations.clustering_with_missing])
def test_held_out_values_do_not_reach_the_fit(rebuild):
    # If the fit a ignores x, then (a − x)²/2 has a second difference of exactly h² in x.
    X = np.random.default_rng(0).normal(size=(40, 3))
    graph, errors = pc.Graph(40, [[i, i + 1] for i in range(39)]), []
    for value in (-50, 0, 50):
        X[7, 1] = value
        problem = formulations.clustering_with_missing(X, graph)
        split = np.delete(np.arange(120), 22), [22]
        errors.append(pc.cross_validate(problem, [0.01, 1], cv=[split], rebuild=rebuild).errors)
    np.testing.assert_allclose(np.diff(errors, 2, axis=0), 50**2, rtol=1e-12)


def test_no_fold_hides_a_whole_column():
    X = np.column_stack([SERIES, np.full(160, np.nan)])
    X[3, 1] = 1e3
    graph = pc.Graph(160, [[i, i + 1] for i in range(159)])
    problem = pc.SumOfNorms(X, [pc.Term(graph)], ~np.isnan(X))
    for cv in (3, KFold(3, shuffle=True, random_state=0)):
        assert pc.cross_validate(problem, [1], cv=cv).errors[0] < 0.5


def test_seeds_and_workers():
    problem = formulations.trend_filtering_1d(SERIES, order=0)
    first, again, other = (
        pc.cross_validate(problem, [10, 1], **options)
        for options in ({}, {"n_jobs": 2}, {"random_state": 1})
    )
    assert (first.errors == again.errors).all()
    assert (first.errors != other.errors).all()
    assert "best_lam=1 (the least tried)" in repr(first.summary())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"problem": SERIES}, "problem must be a SumOfNorms or ClusteringProblem"),
        ({"lambdas": [-1]}, "lambdas must not be negative"),
        ({"cv": 1}, "n_splits=2 or more"),
        ({"cv": [([0, 1], [1])]}, "overlap"),
        ({"cv": [([], [1])]}, "no fold of cv has entries"),
        ({"rule": "1se"}, "rule must be one of 'best', 'one_se'"),
        ({"rebuild": np.abs}, "what rebuild returns must be a SumOfNorms"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        pc.cross_validate(**{"problem": formulations.trend_filtering_1d(SERIES)} | options)
