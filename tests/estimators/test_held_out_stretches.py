"""`cross_validate` hides whole stretches of a series, and tiles of a picture."""

import numpy as np
import pytest
from helpers import chain
from scipy import ndimage, signal
from sklearn.model_selection import KFold

import proxcert as pc
from proxcert import formulations

N = 300
TIMES = np.arange(N)
STEPS = np.repeat([0.0, 2, 1, 3], N // 4)
TREND = np.interp(TIMES, [0, 90, 180, N], [0, 3, 1, 2.5])
SINGLE_ENTRIES = KFold(5, shuffle=True, random_state=0)


def noise(seed, correlation):
    shocks = np.random.default_rng(seed).normal(0, 0.5 * np.sqrt(1 - correlation**2), N)
    return signal.lfilter([1], [1, -correlation], shocks)


def excess(problem, truth, lambdas, cv=5):
    """The error at the chosen λ, over that at the best."""
    chosen = pc.cross_validate(problem, lambdas, cv=cv, tol=1e-3).solution.lam
    path = pc.fast.path(problem, lambdas, 1e-4)
    errors = {
        lam: np.mean((path.centroids(i).ravel() - truth.ravel()) ** 2)
        for i, lam in enumerate(lambdas)
    }
    return errors[chosen] / min(errors.values())


@pytest.mark.parametrize("correlation", [0, 0.5])
@pytest.mark.parametrize(("truth", "order", "top"), [(STEPS, 0, 30), (TREND, 1, 3000)])
def test_the_choice_is_near_the_best(truth, order, top, correlation):
    lambdas = np.geomspace(0.1, top, 8)
    series = (truth + noise(seed, correlation) for seed in range(3))
    problems = [formulations.trend_filtering_1d(y, order=order) for y in series]
    assert np.median([excess(problem, truth, lambdas) for problem in problems]) < 1.6
    if correlation:
        assert excess(problems[0], truth, lambdas, SINGLE_ENTRIES) > 3


def test_a_quick_signal_is_not_taken_for_correlated_noise():
    wave = 2 * np.sin(2 * np.pi * TIMES / 15)
    problem = formulations.trend_filtering_1d(wave + noise(0, 0))
    assert excess(problem, wave, np.geomspace(0.01, 300, 8)) < 2


def test_a_series_is_found_however_it_is_stated():
    y, shuffled = STEPS + noise(0, 0.5), np.random.default_rng(0).permutation(N)
    with_gaps = np.where(TIMES % 17, y, np.nan)
    two_series = STEPS + np.array([noise(0, 0.5), noise(1, 0.5)])
    along_rows = pc.Term(np.diff(np.eye(N), axis=0), norm=1, on="columns")
    for problem, truth in [
        (formulations.trend_filtering_1d(y[shuffled], TIMES[shuffled], 0), STEPS[shuffled]),
        (formulations.trend_filtering_1d(with_gaps, order=0), STEPS),
        (pc.ClusteringProblem(y[:, None], chain(N)), STEPS),
        (pc.SumOfNorms(two_series, [along_rows]), np.tile(STEPS, 2)),
    ]:
        assert excess(problem, truth, [0.1, 5]) == 1


def test_a_picture_with_blurred_noise_is_hidden_in_tiles():
    i, j = np.mgrid[:32, :32]
    picture = 1.0 * ((i - 13) ** 2 + (j - 13) ** 2 < 80)
    grain = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=picture.shape), 0.6)
    problem = formulations.total_variation(picture + 0.3 * grain / grain.std())
    assert excess(problem, picture, [0.03, 0.4]) == 1
    assert excess(problem, picture, [0.03, 0.4], SINGLE_ENTRIES) > 3


@pytest.mark.parametrize("shape", [(16,), (40, 3), (3, 20), (5, 5), (7, 9, 3)])
@pytest.mark.parametrize("cv", [2, 5])
def test_small_and_narrow_data_still_fill_every_fold(shape, cv):
    data = np.random.default_rng(0).normal(size=shape).cumsum(axis=0)
    build = formulations.trend_filtering_1d if len(shape) == 1 else formulations.total_variation
    result = pc.cross_validate(build(data), [0.1, 1], cv=cv, tol=1e-3)
    assert result.fold_errors.shape == (cv, 2)
    assert np.isfinite(result.errors).all()
