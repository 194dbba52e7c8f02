from functools import partial

import numpy as np
import printed_rules
import pytest
from cases import CIGAR, EATER, problem_of
from helpers import assert_reruns, moons

import proxcert as pc
from proxcert import check

TREES = ("chain", "star", "tree")


def assert_safe_and_useful(rule, norm, graphs, n_instances, least_share):
    report = check.screening(
        partial(pc.fast.screen, rule=rule),
        instances=check.with_starts(check.instances([norm], graphs)),
        n_instances=n_instances,
    )
    report.raise_if_failed()
    assert report.n_undecided <= report.n_passed // 10
    assert report.n_discarded > least_share * report.n_fused, report


@pytest.mark.parametrize("graph", check.GRAPHS)
def test_the_gap_rules_are_safe(norm, graph):
    assert_safe_and_useful("gap", norm, [graph], 20, 0.02 if graph == "complete" else 0.05)


@pytest.mark.parametrize("graph", TREES)
def test_eater_is_safe(norm, graph):
    assert_safe_and_useful("eater", norm, [graph], 20, 0.2)


def test_screening_by_cigar_is_safe(norm):
    assert_safe_and_useful("cigar", norm, check.GRAPHS, 20, 0.05)


def test_eater_as_printed_fails_and_ours_does_not():
    problem = problem_of(EATER)
    start = pc.fast.solve(problem, 6.6, 1e-13)
    assert printed_rules.eater(problem, 3.8, start, widen=False)[0]
    instances = [(problem, 3.8, start)]
    printed = check.screening(partial(printed_rules.eater, widen=False), instances=instances)
    assert "Edge 0 was discarded, but is active" in printed.counterexample.reason
    for rule in ("eater", "gap", "cigar"):
        assert not pc.fast.screen(problem, 3.8, start, rule).any()


def test_the_raw_cigar_proposal_fails_and_ours_does_not():
    problem = problem_of(CIGAR)
    proposal = pc.fast.cigar_proposal(problem, 1.72, 1.73, delta=1)
    assert np.flatnonzero(proposal).tolist() == [0, 1, 2, 4]
    assert pc.reference.solve(problem, 1.72).n_clusters == 4
    for rule in ("cigar", "gap"):
        assert not pc.fast.screen(problem, 1.72, pc.fast.solve(problem, 1.73), rule).any()


def test_the_solver_restores_wrong_proposals():
    problem = problem_of(CIGAR)
    start = pc.fast.solve(problem, 1.73, 1e-12)
    solution = pc.fast.solve(problem, 1.72, 1e-10, method="admm", screening="cigar", start=start)
    assert solution.n_restored == solution.n_proposed > 0 == solution.n_screened
    assert solution.objective == pytest.approx(CIGAR["solutions"][1]["objective"], abs=1e-6)


@pytest.mark.parametrize("candidate", printed_rules.UNSAFE)
def test_the_check_finds_the_printed_rules_unsafe_at_its_defaults(candidate):
    report = check.screening(candidate)
    assert "is active" in report.counterexample.reason
    assert len(report.counterexample.problem.X) <= 6
    assert_reruns(report, candidate=candidate)


def test_eater_discards_at_least_what_the_corrected_formula_does(norm):
    problem = moons(60, norm, pc.mst_graph)
    top = pc.fast.lambda_max(problem)
    for share in (0.5, 0.05, 0.005):
        start = pc.fast.solve(problem, share * top, 1e-14)
        expected = printed_rules.eater(problem, 0.9 * share * top, start)
        assert expected.any()
        assert pc.fast.screen(problem, 0.9 * share * top, start, "eater")[expected].all()


@pytest.mark.parametrize("above", [None, 1.0, 3.0])
def test_eater_starts_at_lambda_max(norm, above):
    problem = moons(200, norm, pc.mst_graph)
    top = pc.fast.lambda_max(problem)
    start = above and pc.fast.solve(problem, above * top)
    assert 0.9 < pc.fast.screen(problem, 0.99 * top, start, "eater").mean() < 1
    assert pc.fast.screen(problem, 1.01 * top, start, "eater").all()


def test_a_bridge_between_cycles_is_screened_for_every_norm(norm):
    edges = [[0, 1], [1, 2], [0, 2], [2, 3], [3, 4], [4, 5], [3, 5]]
    X = np.random.default_rng(0).normal(size=(6, 3))
    problem = pc.ClusteringProblem(X, pc.Graph(6, edges, [0.01] * 3 + [50] + [0.01] * 3), norm)
    start = pc.fast.solve(problem, 1.0)
    assert np.flatnonzero(pc.fast.screen(problem, 1.1, start)).tolist() == [3]


@pytest.mark.parametrize("masses", [None, np.linspace(0.5, 3, 25)])
@pytest.mark.parametrize("shares", [(0.9, 1.5), (0.29, 0.3), (0.0998, 0.1)])
def test_cigar_is_the_dense_rule_on_the_relaxed_dual(norm, masses, shares):
    base, delta = moons(25, norm), 0.3
    problem = pc.ClusteringProblem(base.X, base.graph, norm, masses)
    root_mass = np.sqrt(problem.sample_weight)
    C = problem.graph.weights[:, None] * problem.graph.incidence().toarray() / root_mass
    D = C @ C.T + delta * np.eye(len(C))
    free = np.linalg.solve(D, C @ (root_mass[:, None] * problem.X))
    sizes = np.linalg.norm(free, problem.dual_norm, axis=1)
    assert pc.fast.cigar_lambda_max(problem, delta) == pytest.approx(sizes.max())

    lam, previous = np.multiply(shares, sizes.max())
    stated = pc.reference.relaxed_dual(problem, min(previous, sizes.max()), delta)
    stated.problem.solve(solver="CLARABEL")
    known = stated.variables["Phi"].value
    normal = free / previous - known
    if previous > sizes.max():
        known, top = free / sizes.max(), free[sizes.argmax()]
        subgradient = {1: np.sign(top) * (abs(top) == abs(top).max()), 2: top, np.inf: np.sign(top)}
        normal = np.outer(np.linalg.inv(D)[sizes.argmax()], subgradient[norm])
    v = free / lam - known
    v -= np.vdot(v, D @ normal) / np.vdot(normal, D @ normal) * normal
    reach = (
        np.sqrt(np.vdot(v, D @ v) * np.diag(np.linalg.inv(D)) * (2 if norm == np.inf else 1)) / 2
    )
    bound = np.linalg.norm(known + v / 2, problem.dual_norm, axis=1) + reach
    clear = abs(bound - 1) > 1e-3
    proposal = pc.fast.cigar_proposal(problem, lam, previous, delta)
    assert (proposal == (bound < 1))[clear].all()
    assert 0 < proposal.sum() < len(C)


def test_delta_is_the_first_halving_that_reaches_lambda_max():
    problem = moons(60)
    delta, top = pc.fast.cigar_delta(problem), pc.fast.lambda_max(problem)
    assert pc.fast.cigar_lambda_max(problem, 2 * delta) < top
    assert pc.fast.cigar_lambda_max(problem, delta) >= 0.999 * top


@pytest.mark.parametrize(
    ("attempt", "cause"),
    [
        (lambda: pc.fast.screen(moons(20), 1.0, rule="eater"), "cycle"),
        (lambda: pc.fast.solve(moons(20), 1.0, screening="eater"), "cycle"),
        (lambda: pc.fast.screen(moons(20), 1.0, rule="strong"), "rule must be one of"),
        (lambda: pc.fast.path(moons(20), method="ama"), "method must be one of"),
        (lambda: pc.fast.screen(moons(20), 1.0, pc.fast.solve(moons(30), 1.0)), "shape"),
        (lambda: pc.fast.cigar_proposal(moons(20), 1.0, 2.0, delta=0), "delta"),
        (lambda: pc.fast.cigar_proposal(moons(10_001), 1.0, 2.0), "at most 10,000"),
    ],
)
def test_what_a_rule_cannot_do_is_named(attempt, cause):
    with pytest.raises(ValueError, match=cause):
        attempt()
