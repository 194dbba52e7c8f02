"""Proofs for ranges of λ, and the paths that are solved on what they leave."""

from functools import cache
from itertools import combinations

import exact
import numpy as np
import pytest
from cases import SPLIT, problem_of
from gmpy2 import mpq
from helpers import assert_certified, moons, same_partition
from sklearn.datasets import make_blobs, make_moons

import proxcert as pc
from proxcert import check
from proxcert.fast._clustering.screening import api, eater, lasting, remainder

pytestmark = pytest.mark.filterwarnings("ignore::proxcert.RoundingWarning")
SHARES = np.geomspace(0.004, 1.1, 9)  # of λ_max


def drawn(seed, norm, is_tree):
    """Ties, masses, far-off data, and weights so uneven that clusters often split."""
    rng = np.random.default_rng(seed)
    n, p = rng.integers(4, 10), rng.integers(1, 3)
    X = rng.integers(-4, 5, (n, p)) + rng.choice([0, 1]) * rng.normal(size=(n, p))
    X[rng.integers(n)] *= 20
    edges = np.c_[rng.integers(np.arange(1, n)), np.arange(1, n)]
    if not is_tree:
        pairs = np.c_[np.triu_indices(n, 1)]
        edges = np.unique(np.r_[edges, pairs[rng.random(len(pairs)) < 0.2]], axis=0)
    weights = 10 ** rng.uniform(-1, 1, len(edges)) * rng.choice([1, 1e-40, 1e40])
    masses = 10 ** rng.uniform(-1, 1, n) if rng.integers(2) else None
    return pc.ClusteringProblem(X + rng.choice([0, 1e6]), pc.Graph(n, edges, weights), norm, masses)


@cache
def solved(seed, norm, is_tree):
    """A problem, tight solutions along its path, and the edges that each one's gap shows active."""
    problem = drawn(seed, norm, is_tree)
    lambdas = SHARES * pc.fast.lambda_max(problem, 1e-3)
    solutions, (i, j) = (
        [pc.fast.solve(problem, lam, 1e-12) for lam in lambdas],
        problem.graph.edges.T,
    )
    reach = np.sqrt(1 / problem.sample_weight[i] + 1 / problem.sample_weight[j])
    lengths = [np.linalg.norm(s.centroids[i] - s.centroids[j], axis=1) for s in solutions]
    active = [z > reach * np.sqrt(2 * s.gap) for z, s in zip(lengths, solutions, strict=True)]
    return problem, solutions, np.array(active)


def search(norm, rule, is_tree, seeds):
    """Assert that no range holds a false discard, and give the share of its edges proved."""
    n_proved = n_fused = 0
    for seed in seeds:
        problem, solutions, active = solved(seed, norm, is_tree)
        for low, high in ((0, 3), (2, 3), (3, None), (4, 7), (5, None)):
            ends = solutions[low].lam, solutions[high].lam if high else np.inf
            proved = pc.fast.screen(problem, ends, solutions[max(low - seed % 2, 0)], rule)
            splits = active[low : high and high + 1].any(axis=0)
            assert not (proved & splits).any(), "a false discard"
            n_proved, n_fused = n_proved + proved.sum(), n_fused + np.sum(~splits)
    return n_proved / n_fused


@pytest.mark.parametrize(("rule", "is_tree"), [("gap", False), ("gap", True), ("eater", True)])
def test_no_edge_is_active_anywhere_in_its_range(norm, rule, is_tree):
    assert search(norm, rule, is_tree, range(15)) > 0.15


def without_boundary(network, positions, sets, boundary, real=lasting._imbalances):
    return real(network, positions, sets, 0 * boundary)


def without_cover(presolve, low, high):
    return low, presolve.network(low)


def only_lower_end(network, start, ratio, real=eater._at_upper_end):
    return real(network, start, 1.0)


@pytest.mark.parametrize(
    ("module", "name", "planted", "rule", "is_tree"),
    [
        (lasting, "_imbalances", without_boundary, "gap", False),
        (api, "_covering", without_cover, "gap", False),
        (eater, "_at_upper_end", only_lower_end, "eater", True),
    ],
)
def test_the_search_finds_planted_errors(monkeypatch, module, name, planted, rule, is_tree):
    monkeypatch.setattr(module, name, planted)
    with pytest.raises(AssertionError, match="a false discard"):
        search(2, rule, is_tree, range(15))


def test_a_wrong_maximum_flow_proves_nothing_false(monkeypatch):
    def too_much(edges, room, supply, sinks, real=lasting.drain):
        return real(edges, 1e3 * room, supply, sinks)

    monkeypatch.setattr(lasting, "drain", too_much)
    search(2, "gap", False, range(15))


def test_drain_finds_the_least_cut():
    for rng in map(np.random.default_rng, range(30)):
        edges = np.c_[np.triu_indices(7, 1)].astype(np.uint32)
        capacity, supply = rng.random(21) * (rng.random(21) < 0.5), rng.random(7)
        _, drained = lasting.drain(edges, capacity, supply, np.array([0]))
        sides = [np.isin(range(7), [0, *s]) for k in range(7) for s in combinations(range(1, 7), k)]
        cuts = [capacity @ np.not_equal(*side[edges].T) + supply @ side for side in sides]
        assert (drained == sides[np.argmin(cuts)]).all()


@pytest.mark.parametrize(("below", "above"), [(0.5, 1), (0.99, 1.01), (1, np.inf)])
def test_ranges_agree_with_the_reference(below, above):
    def candidate(problem, lam, start):
        return pc.fast.screen(problem, (below * lam, lam and above * lam), start)

    report = check.screening(candidate, instances=check.with_starts(steps=[1]), n_instances=15)
    report.raise_if_failed()
    assert report.n_discarded > 0.1 * report.n_fused


@pytest.mark.parametrize("rule", ["gap", "eater"])
def test_a_range_ends_before_a_split(rule):
    problem = problem_of(SPLIT)
    start = pc.fast.solve(problem, 0.6, 1e-12)
    assert pc.fast.screen(problem, (0.59, 0.61), start, rule).tolist() == [True, False]
    assert not pc.fast.screen(problem, (0.6, 1.01), start, rule).any()
    assert not pc.fast.screen(problem, (0, 9), start, rule).any()
    assert pc.fast.screen(problem, (9, np.inf), rule=rule).all()


def test_eater_lasts_down_to_a_quarter():
    problem = moons(500, 2, pc.mst_graph)
    lam = 0.01 * pc.fast.lambda_max(problem)
    proved = pc.fast.screen(problem, (lam / 4, lam), pc.fast.solve(problem, lam), "eater")
    assert proved.sum() > 1.2 * pc.fast.screen(problem, (lam / 4, np.inf)).sum() > 100


@pytest.mark.parametrize(
    ("lam", "rule", "cause"),
    [
        ((2, 1), "gap", "low ≤ high"),
        ((1, 2, 3), "gap", "a pair"),
        ((-1, 2), "gap", "lam"),
        ((1, np.nan), "gap", "lam"),
        ((1, 2), "cigar", "no range"),
    ],
)
def test_a_bad_range_is_named(lam, rule, cause):
    with pytest.raises(ValueError, match=cause):
        pc.fast.screen(moons(20), lam, rule=rule)


@pytest.mark.parametrize("build", [pc.mst_graph, pc.knn_graph])
def test_a_path_on_what_is_left_is_the_whole_path(norm, build):
    problem = moons(520 if build is pc.mst_graph else 300, norm, build)
    lambdas = pc.fast.lambda_max(problem, 1e-3) * np.linspace(0, 1.05, 40)
    path = pc.fast.path(problem, lambdas, 1e-8, method="admm")
    plain = pc.fast.path(problem, lambdas, 1e-10)
    assert path.converged.all()
    assert (abs(path.objectives - plain.objectives) <= path.gaps + plain.gaps).all()
    assert (path.n_screened[20:35] > 0.5 * problem.graph.n_edges).all()
    assert not path.n_proposed.any()
    for i in (np.flatnonzero(path.n_screened)[0], 25):
        assert same_partition(path.labels(i), plain.labels(i))
        solution = path.solution(i)
        assert_certified(problem, solution, 1e-8)
        assert solution.gap <= path.gaps[i]


def test_gaps_on_what_is_left_hold_in_rational_arithmetic(norm, monkeypatch):
    monkeypatch.setattr(remainder, "_LEAST_EDGES", 1)
    n_screened = 0
    for seed in range(15):
        problem, solutions, _ = solved(seed, norm, seed % 2 == 1)
        general = pc.formulations.clustering(problem)
        path = pc.fast.path(problem, [s.lam for s in solutions], method="admm")
        for i in np.flatnonzero(path.n_screened):
            tight = pc.fast.solve(problem, solutions[i].lam, 1e-16, start=solutions[i])
            primal, dual = exact.sum_of_norms(general, tight.lam, path.centroids(i), [tight.flows])
            assert mpq(path.objectives[i]) - mpq(path.gaps[i]) <= dual
            assert primal <= mpq(path.objectives[i])
            n_screened += 1
    assert n_screened > 15


@pytest.mark.parametrize(("tol", "weight"), [(1e-13, 1), (1e-6, 1e-300), (1e-6, 1e300)])
def test_the_whole_graph_serves_where_a_contraction_is_too_coarse(tol, weight):
    base = moons(200)
    weights = np.r_[weight, base.graph.weights[1:]]
    problem = pc.ClusteringProblem(base.X, pc.Graph(200, base.graph.edges, weights))
    path = pc.fast.path(problem, [3e3, 4e3], tol, method="admm")
    plain = pc.fast.path(problem, [3e3, 4e3], tol, method="admm", screening=None)
    assert not path.n_screened.any()
    assert (path.gaps == plain.gaps).all()


def test_a_default_path_turns_to_proofs_once_its_groups_have_formed(norm):
    X = make_blobs(1500, 3, centers=[[0, 0, 0], [12, 0, 0], [0, 12, 3]], random_state=0)[0]
    problem = pc.ClusteringProblem(X, pc.knn_graph(X, 15), norm)
    lambdas = pc.fast.lambda_max(problem) * np.geomspace(1e-7, 0.9, 40)
    path, plain = (pc.fast.path(problem, lambdas, screening=each) for each in ("auto", None))
    assert not path.n_screened[path.n_clusters > 100].any()
    assert (path.n_screened[-10:] > 0.5 * problem.graph.n_edges).all()
    assert path.converged.all()
    assert (abs(path.objectives - plain.objectives) <= path.gaps + plain.gaps).all()


def test_a_proof_of_half_the_graph_does_not_end_the_leaps():
    tight_group = np.random.default_rng(0).normal([0, 2.5], 0.02, (1800, 2))
    X = np.concatenate([moons(2000).X, tight_group])
    problem = pc.ClusteringProblem(X, pc.knn_graph(X, 15, weights=lambda d: np.exp(-2 * d**2)))
    lambdas = np.linspace(2, 6, 200)
    start = pc.fast.solve(problem, 2)
    assert pc.fast.screen(problem, (2, np.inf), start).mean() > 0.4
    path = pc.fast.path(problem, lambdas)
    assert not path.n_screened.any()
    assert np.count_nonzero(path.n_iter) < len(lambdas) / 4


def test_the_default_method_takes_proofs_only_where_they_remove_much():
    problem = moons(2000, 2, pc.mst_graph)
    even = pc.fast.lambda_max(problem) * np.linspace(0.002, 1, 20)
    path, plain = (pc.fast.path(problem, even, screening=each) for each in ("auto", None))
    assert 500 < path.n_screened[0] < path.n_screened[0] + path.n_proposed[0] < 2000
    assert (path.n_screened[1:19] > 1500).all()
    assert (abs(path.objectives - plain.objectives) <= path.gaps + plain.gaps).all()
    assert not plain.n_screened.any()
    assert not pc.fast.path(problem, 1e-3 * even).n_screened.any()


def test_clusters_are_proved_fused_at_the_strength_where_they_are_expected_to_merge():
    X = make_moons(10_000, noise=0.1, random_state=1)[0]
    problem = pc.ClusteringProblem(X, pc.knn_graph(X, 5))
    path = pc.fast.path(problem, [242, 484], method="admm")
    assert path.n_clusters.tolist() == [8, 2]
    assert path.n_screened[1] > 0.45 * problem.graph.n_edges
