import cvxpy as cp
import numpy as np
import pytest
from convex_problems import (
    CONIC,
    CYCLE,
    READABLE,
    A,
    K,
    M,
    S,
    b,
    build,
    c,
    free,
    labels,
    least,
    most,
    near,
    solve,
)
from scipy import sparse

import proxcert as pc
from proxcert.reference import certify, dualize

# CVXPY's advice on the problems themselves, which is the same for their duals.
pytestmark = pytest.mark.filterwarnings(
    "ignore:.*(not DPP|Defaulting to the SCIPY backend|Reading from a sparse CVXPY)"
)


def flat(dual_value):
    parts = dual_value if isinstance(dual_value, list) else [dual_value]
    return np.concatenate([np.ravel(part) for part in parts])


@pytest.mark.parametrize("name", READABLE | CONIC)
def test_the_dual_has_the_optimum_and_maps_back(name):
    problem, solved = build(name), build(name)
    optimum, dual = solve(solved), dualize(problem)
    assert dual.form == ("readable" if name in READABLE else "conic")
    assert bool(dual.reason) == (name in CONIC)
    assert type(dual.problem.objective) is not type(problem.objective)
    assert dual.problem.is_dpp() or not problem.is_dpp()
    assert solve(dual.problem) == pytest.approx(optimum, rel=1e-6, abs=1e-6)
    assert all(x.value is None for x in problem.variables())

    dual.recover()
    certificate = certify(problem)
    assert certificate.objective == pytest.approx(optimum, rel=1e-6, abs=1e-6)
    assert certificate.bound == pytest.approx(optimum, rel=1e-6, abs=1e-6)
    assert certificate.violation < 1e-6
    for ours, theirs in zip(problem.constraints, solved.constraints, strict=True):
        np.testing.assert_allclose(flat(ours.dual_value), flat(theirs.dual_value), atol=1e-3)


def test_the_lasso_has_one_vector_and_one_bound():
    problem = build("lasso")
    dual = dualize(problem)
    (y,), (bound,), (lam,) = (
        dual.problem.variables(),
        dual.problem.constraints,
        problem.parameters(),
    )
    assert isinstance(bound.args[0], cp.norm_inf)
    assert bound.args[1] is lam
    solve(dual.problem)
    dual.recover()
    np.testing.assert_allclose(y.value, A @ problem.var_dict["x"].value - b, atol=1e-5)


@pytest.mark.parametrize("name", ["cgcc", "cgcc_primal", "tcc", "kernel_prox_primal", "svm"])
def test_determined_multipliers_are_eliminated(name):
    assert len(dualize(build(name)).problem.variables()) == 1


def test_the_variable_of_the_clustering_dual_is_the_flow():
    dual = dualize(build("cgcc"))
    optimum, (F,) = solve(dual.problem), dual.problem.variables()
    centroids = M - CYCLE.incidence().T @ F.value
    certificate = pc.ClusteringProblem(M, CYCLE).certify(0.3, centroids, F.value)
    assert certificate.objective == pytest.approx(optimum, rel=1e-5)
    assert certificate.gap < 1e-5


WITH_PARAMETERS = {
    "weight": lambda x, p: least(near(A @ x, b) + p * cp.norm1(x)),
    "ridge": lambda x, p: least(near(A @ x, b) + p * cp.sum_squares(x)),
    "domain": lambda x, p: least(near(x, c) - p * cp.sum(cp.entr(x))),
    "function of it": lambda x, p: least(cp.norm(x - cp.exp(p) * c) + near(x, 0)),
    "huber": lambda x, p: least(cp.sum(cp.huber(A @ x - b, p))),
    "conic": lambda x, p: least(cp.dotsort(x, p * c) + near(x, c)),
}


@pytest.mark.parametrize("name", WITH_PARAMETERS)
def test_the_dual_follows_a_parameter_that_was_unset(name):
    p = cp.Parameter(nonneg=True)
    problem = WITH_PARAMETERS[name](cp.Variable(5), p)
    dual = dualize(problem)
    for p.value in (0.3, 2, 0):
        assert solve(dual.problem) == pytest.approx(solve(problem), abs=1e-6)


@pytest.mark.parametrize("in_constraint", [False, True])
def test_the_dual_follows_the_matrix_of_a_quadratic_form(in_constraint):
    x, P = cp.Variable(5), cp.Parameter((5, 5), PSD=True)
    risk = cp.quad_form(x, P)
    problem = least(near(x, c), risk <= 0.1) if in_constraint else least(near(x, c) + risk)
    dual = dualize(problem)
    assert dual.form == "readable"
    for P.value in (K, np.outer(c, c)):
        assert solve(dual.problem) == pytest.approx(solve(problem), abs=1e-6)


def test_elimination_does_not_multiply_parameters():
    x = cp.Variable(5)
    problem = least(near(x, free(c)) + cp.norm1(free(A) @ x))
    dual = dualize(problem)
    assert dual.problem.is_dpp()
    assert solve(dual.problem) == pytest.approx(solve(problem), abs=1e-6)


def test_a_dual_that_holds_a_parameters_value_refuses_to_go_stale():
    p = cp.Parameter(complex=True, name="p", value=np.array(1 + 2j))
    problem = least(cp.norm(cp.Variable(5) - p * c))
    dual = dualize(problem)
    assert solve(dual.problem) == pytest.approx(solve(problem), abs=1e-6)
    p.value = np.array(2 * p.value)
    for stale in (dual.problem, cp.Problem(dual.problem.objective, dual.problem.constraints)):
        with pytest.raises(ValueError, match=r"p had .* call dualize again"):
            solve(stale)


def test_bounding_a_multiplier_softens_its_constraint():
    x = cp.Variable(5)
    limit = A @ x <= b - 1
    dual = dualize(least(near(x, c), limit))
    softened = [*dual.problem.constraints, dual.multiplier(limit) <= 0.1]
    penalised = least(near(x, c) + 0.1 * cp.sum(cp.pos(A @ x - b + 1)))
    extended = cp.Problem(dual.problem.objective, softened)
    assert solve(extended) == pytest.approx(solve(penalised), abs=1e-6)
    with pytest.raises(ValueError, match="no multiplier"):
        dual.multiplier(x >= 0)


def test_nothing_changes_until_recover():
    problem = build("maximum entropy")
    solve(problem)
    (x,), (total, _) = problem.variables(), problem.constraints
    x.value, price = np.full(5, 0.2), total.dual_value
    dual = dualize(problem)
    dual.latex()
    solve(dual.problem)
    np.testing.assert_array_equal(x.value, 0.2)
    assert total.dual_value is price


def test_a_constraint_that_says_nothing_has_the_multiplier_zero():
    x = cp.Variable(5)
    problem = least(near(x, c), 0 * x == 0)
    dual = dualize(problem)
    solve(dual.problem)
    dual.recover()
    np.testing.assert_allclose(x.value, c, atol=1e-6)
    np.testing.assert_array_equal(problem.constraints[0].dual_value, np.zeros(5))


def test_the_value_is_finite_at_the_edge_of_the_domain():
    x = cp.Variable(5)
    problem = least(cp.sum(cp.logistic(-cp.multiply(labels, 1e3 * A @ x))) + near(x, c))
    value = dualize(problem).problem.solve(solver="SCS", eps=1e-6)
    assert value == pytest.approx(solve(problem), rel=1e-3)


def test_sparse_data_stay_sparse():
    n = 200_000  # dense, the matrix would take 320 GB
    x, D = cp.Variable(n), sparse.eye_array(n, k=1) - 2 * sparse.eye_array(n)
    dual = dualize(least(near(D @ x, 1) + cp.norm1(x) + cp.tv(x)))
    assert "A^\\top y" in dual.latex()
    assert dual.problem.get_problem_data("CLARABEL")[0]["A"].nnz < 30 * n


@pytest.mark.parametrize(
    ("state", "value", "message"),
    [
        (lambda x: least(c @ x, x >= 1, x <= 0), np.inf, "the problem is infeasible"),
        (lambda x: least(c @ x), -np.inf, "the problem is unbounded"),
        (lambda x: most(cp.sum(cp.log(x) + x)), np.inf, "the problem is unbounded"),
    ],
)
def test_a_problem_without_a_solution(state, value, message):
    dual = dualize(state(cp.Variable(5)))
    assert solve(dual.problem) == value
    with pytest.raises(ValueError, match=message):
        dual.recover()


def test_recover_needs_a_solve():
    with pytest.raises(ValueError, match="solve the dual first"):
        dualize(build("lasso")).recover()


def test_a_fallback_names_its_atom():
    dual = dualize(least(cp.tr_inv(cp.Variable((4, 4), symmetric=True) + S)))
    assert "tr_inv" in dual.reason
    assert dual.reason in repr(dual)


@pytest.mark.parametrize("judge", [dualize, certify])
def test_what_has_no_convex_dual_is_refused(judge):
    x, count = cp.Variable(5), cp.Variable(integer=True, name="count")
    with pytest.raises(ValueError, match=r"integer or boolean variables \(count\)"):
        judge(least(count, count >= 0.5))
    with pytest.raises(ValueError, match="integer"):
        judge(least(cp.sum(x), cp.FiniteSet(x, [0, 1])))
    with pytest.raises(ValueError, match=r"not DCP.*the objective"):
        judge(most(cp.norm(x)))
    with pytest.raises(ValueError, match=r"not DCP.*constraint 1"):
        judge(least(0, x >= 0, cp.norm(x) >= 1))
    with pytest.raises(TypeError, match=r"pass its \.problem"):
        judge(pc.reference.kernel_prox_primal(K, M, 1.0))
