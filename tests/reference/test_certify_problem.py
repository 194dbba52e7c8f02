import cvxpy as cp
import numpy as np
import pytest
from convex_problems import A, b, build, c, least, most, near, solve

from proxcert.reference import SolverError, certify


@pytest.mark.parametrize("name", ["lasso", "logistic", "chebyshev", "spectral norm", "nested"])
@pytest.mark.parametrize("step", [1e-4, 1])
def test_the_gap_is_the_suboptimality_of_a_point_set_by_hand(name, step):
    solved, problem, rng = build(name), build(name), np.random.default_rng(1)
    optimum = solve(solved)
    for x, best in zip(problem.variables(), solved.variables(), strict=True):
        x.value = best.value + step * rng.normal(size=x.shape)
    certificate = certify(problem)
    assert certificate.status == "bounded"
    assert certificate.violation == 0
    assert certificate.objective == pytest.approx(problem.objective.value)
    assert 0 <= certificate.gap - (certificate.objective - optimum) < 1e-6


@pytest.mark.parametrize("condition", [1, 1e4, 1e8])
@pytest.mark.parametrize("scale", [1e-5, 1, 1e5])
def test_the_bound_holds_for_badly_scaled_data(condition, scale):
    U, _, V = np.linalg.svd(A, full_matrices=False)
    design, x = scale * U * np.geomspace(1, 1 / condition, 5) @ V, cp.Variable(5)
    x.value = 1.01 * np.linalg.lstsq(design, b)[0]
    certificate = certify(least(cp.norm(design @ x - b)))
    assert certificate.bound <= np.linalg.norm(b - U @ (U.T @ b))


def test_a_maximisation_is_bounded_from_above():
    x = cp.Variable(4, value=[0.5, 0.5, 0, 0])
    certificate = certify(most(cp.sum(cp.entr(x)), cp.sum(x) == 1))
    assert np.log(4) <= certificate.bound < np.log(4) + 1e-7
    assert certificate.gap == pytest.approx(np.log(2))


def test_an_early_stop_shows_and_its_values_stay():
    problem = build("svm with slack")
    optimum = solve(problem)
    with pytest.warns(UserWarning, match="inaccurate"):
        problem.solve(solver="CLARABEL", max_iter=2)
    before = [x.value.copy() for x in problem.variables()], problem.constraints[0].dual_value.copy()
    certificate = certify(problem)
    assert certificate.gap >= problem.value - optimum > 1e-2
    np.testing.assert_equal(
        ([x.value for x in problem.variables()], problem.constraints[0].dual_value), before
    )
    assert problem.status == cp.USER_LIMIT


@pytest.mark.parametrize(
    ("constrain", "violation"),
    [
        (lambda x: x <= 1, 2),
        (lambda x: cp.sum(x) == 1, 3),
        (lambda x: cp.NonNeg(x), 1),
        (lambda x: cp.SOC(x[0], x[1:]), np.sqrt(13) + 1),
        (lambda x: cp.diag(x) >> 0, 1),
        (lambda x: cp.ExpCone(x[2], x[1], x[1]), 3),
        (lambda x: cp.PowCone3D(x[1], x[1], x[2], 0.5), 1),
        (lambda x: cp.PowConeND(x + 2, x[2], np.full(3, 1 / 3)), 3 - 20 ** (1 / 3)),
    ],
)
def test_a_violation_is_reported_apart_from_the_gap(constrain, violation):
    x = cp.Variable(3, value=[-1, 2, 3])
    certificate = certify(least(near(x, x.value), x <= 9, constrain(x)))
    assert certificate.violations == {"constraint 1": pytest.approx(violation)}
    assert certificate.violation == pytest.approx(violation)
    assert certificate.gap == 0
    assert certificate.bound > certificate.objective


@pytest.mark.parametrize(
    ("attributes", "violation"),
    [
        ({"nonneg": True}, 2),
        ({"bounds": [-3, 0]}, 4),
        ({"symmetric": True}, 1.5),
        ({"diag": True}, 4),
        ({"PSD": True}, 4.5),
    ],
)
def test_attributes_are_constraints(attributes, violation):
    X = cp.Variable((2, 2), name="X", **attributes)
    X.save_value(np.array([[-2.0, 4], [1, -2]]))  # as a solver does, without a check
    certificate = certify(least(cp.sum_squares(X)))
    assert certificate.violations == {"attributes of X": pytest.approx(violation)}


def test_domains_and_indicators_are_constraints():
    x = cp.Variable(2, value=[-1e-9, 1])
    rounded = certify(most(cp.sum(cp.entr(x))))
    assert rounded.violations == {"domain of entr": 1e-9}
    assert rounded.gap == pytest.approx(2 / np.e)
    outside = certify(most(cp.sum(cp.log(x) - x)))
    assert (outside.objective, outside.gap, outside.violation) == (-np.inf, np.inf, 1e-9)
    indicated = certify(least(cp.sum(x**2.0) + cp.transforms.indicator([x <= 0.75])))
    assert indicated.violations == {"indicator": 0.25}
    assert indicated.gap == pytest.approx(1)


def test_a_problem_without_a_solution_has_an_infinite_gap():
    x = cp.Variable(5, value=np.zeros(5))
    infeasible, unbounded = certify(least(c @ x, x >= 1, x <= 0)), certify(most(c @ x))
    assert (infeasible.status, infeasible.gap, infeasible.violation) == ("infeasible", np.inf, 1)
    assert (unbounded.status, unbounded.gap, unbounded.bound) == ("unbounded", np.inf, np.inf)
    assert "infeasible" in infeasible.reason


@pytest.mark.parametrize(
    ("state", "status"),
    [
        (lambda x: least(near(x, c), A @ x == b), "infeasible"),
        (lambda x: least(cp.norm1(x), cp.sum(x) == 1, cp.sum(x) == 2), "infeasible"),
        (lambda x: most(cp.sum(cp.entr(x)), cp.sum(x) <= -1), "infeasible"),
        (lambda x: least(near(A[:2] @ x, 1) + c @ x), "unbounded"),
        (lambda x: least(0.1 * cp.norm(x) + c @ x), "unbounded"),
        (lambda x: most(cp.sum(cp.log(x))), "unknown"),  # unbounded, but along no ray
    ],
)
def test_the_status_of_a_problem_without_a_solution(state, status):
    certificate = certify(state(cp.Variable(5, value=np.ones(5))))
    assert (certificate.status, certificate.gap) == (status, np.inf)


def test_a_bound_that_the_point_refutes_is_not_reported(monkeypatch):
    x = cp.Variable(value=1.0)
    cost = cp.abs(x - 1) + cp.exp(x)
    monkeypatch.setattr(cost.args[1], "numeric", lambda values: 0.0)  # at odds with its conic form
    with pytest.raises(SolverError, match="this feasible point is better"):
        certify(least(cost))


def test_a_polynomial_keeps_its_constant_term():
    x = cp.Variable(5, value=np.zeros(5))
    assert certify(least(cp.sum(x**2) - cp.sum(x**0))).bound == pytest.approx(-5)


def test_a_problem_without_variables():
    assert certify(least(3)).gap == 0
    assert certify(least(3, cp.Constant(1) <= 0)).status == "infeasible"


def test_missing_values_are_named():
    x, lam = cp.Variable(5, name="x"), cp.Parameter(name="lam")
    problem = least(near(x, c), x >= lam, x <= 0)
    with pytest.raises(ValueError, match="parameter lam"):
        certify(problem)
    lam.value = 1
    with pytest.raises(ValueError, match="variable x; solve the problem or set a value"):
        certify(problem)
    solve(problem)
    with pytest.raises(ValueError, match="variable x; the last solve found the problem infeasible"):
        certify(problem)
    x.save_value(np.full(5, np.nan))
    with pytest.raises(ValueError, match="x holds NaN"):
        certify(problem)


@pytest.mark.parametrize("decades", [6, 10, 14])
def test_the_bound_holds_where_the_solution_is_huge_for_a_tiny_column(decades):
    rng, x = np.random.default_rng(0), cp.Variable(6)
    A, b = rng.normal(size=(12, 6)), rng.normal(size=12)
    x.value = np.zeros(6)
    problem = cp.Problem(cp.Minimize(cp.sum_squares(A * np.logspace(0, -decades, 6) @ x - b)))
    optimum = np.linalg.lstsq(A, b)[1][0]
    assert optimum - 1e-5 < certify(problem).bound <= optimum
