"""Perspectives, matrices that are semidefinite but for rounding, and leaves with attributes."""

import cvxpy as cp
import numpy as np
import pytest
from convex_problems import G, H, S, c, least, near, solve
from scipy import sparse

from proxcert.reference import dualize

pytestmark = pytest.mark.filterwarnings(
    "ignore:.*(not DPP|Defaulting to the SCIPY backend|sparse CVXPY|Solution may be inaccurate)"
)
SHIFT = np.array([0.3, -0.8, 1.1, 0.5, -0.2])


def assert_same_solution(problem, plain, tolerance=1e-6):
    """The dual of a problem has the optimum of a plainer statement, and recovers its solution."""
    dual = dualize(problem)
    assert solve(dual.problem) == pytest.approx(solve(plain), rel=tolerance, abs=tolerance)
    dual.recover()
    for name, expected in plain.var_dict.items():
        np.testing.assert_allclose(problem.var_dict[name].value, expected.value, atol=2e-3)


def pairs(x):
    return cp.reshape(x[:4], (2, 2), order="F")


# A function, and its perspective as it is written on paper.
PERSPECTIVES = {
    "affine": (lambda x: c @ x + 1, lambda x, s: c @ x + s),
    "squares": (
        lambda x: cp.sum(cp.square(x - SHIFT)),
        lambda x, s: cp.quad_over_lin(x - s * SHIFT, s),
    ),
    "several norms": (
        lambda x: cp.sum(cp.norm(pairs(x - SHIFT), axis=0)),
        lambda x, s: cp.sum(cp.norm(pairs(x - s * SHIFT), axis=0)),
    ),
    "roots": (
        lambda x: -cp.sum(cp.sqrt(x)),
        lambda x, s: -sum(cp.geo_mean(cp.hstack([entry, s])) for entry in x),
    ),
    "conic": (
        lambda x: cp.dotsort(x - SHIFT, [1, 2]),
        lambda x, s: cp.dotsort(x - s * SHIFT, [1, 2]),
    ),
}


def with_perspective(name, use):
    """A problem with the perspective atom, and the same without it."""
    function, on_paper = PERSPECTIVES[name]
    for state in (lambda x, s: cp.perspective(function(x), s), on_paper):
        x = cp.Variable(5, name="x")
        s = cp.Variable(name="s", nonneg=True)
        yield use(state(x, s), near(x, c) + near(s, 2))


@pytest.mark.parametrize("name", PERSPECTIVES)
@pytest.mark.parametrize(
    "use",
    [lambda term, rest: least(term + rest), lambda term, rest: least(rest, term <= 0.5)],
    ids=["objective", "constraint"],
)
def test_the_dual_of_a_perspective(name, use):
    assert_same_solution(*with_perspective(name, use))


@pytest.mark.parametrize(
    "use",
    [lambda term, rest: least(rest - term), lambda term, rest: least(rest, term == 9)],
    ids=["concave", "equality"],
)
def test_the_perspective_of_an_affine_function_is_affine(use):
    assert_same_solution(*with_perspective("affine", use))


def test_the_dual_follows_a_parameter_inside_a_perspective():
    x = cp.Variable(5)
    s = cp.Variable(nonneg=True)
    weight = cp.Parameter(nonneg=True)
    rest = near(s, 1) + near(x, 3 * c)
    dual = dualize(least(cp.perspective(weight * cp.sum_squares(x), s) + rest))
    for weight.value in (0.5, 2):
        plain = least(weight.value * cp.quad_over_lin(x, s) + rest)
        assert solve(dual.problem) == pytest.approx(solve(plain), rel=1e-6)


def returns_and_covariance():
    """60 days of 95 assets, so the covariance has rank 59; in single precision it is indefinite."""
    returns = np.random.default_rng(0).normal(size=(60, 95)).astype(np.float32)
    returns -= returns.mean(axis=0)
    covariance = returns.T @ returns / np.float32(59)
    assert np.linalg.eigvalsh(covariance.astype(float))[0] < -1e-8
    return returns.astype(float), covariance


@pytest.mark.parametrize("in_constraint", [False, True])
@pytest.mark.parametrize(
    "wrap",
    [np.asarray, sparse.csr_array, lambda P: cp.Parameter(P.shape, symmetric=True, value=P)],
    ids=["dense", "sparse", "parameter"],
)
def test_a_covariance_of_low_rank_in_single_precision(wrap, in_constraint):
    returns, covariance = returns_and_covariance()
    means = np.random.default_rng(1).normal(size=95)

    def portfolio(risk_of):
        x = cp.Variable(95, name="x")
        budget = [cp.sum(x) == 1, x >= 0]
        if in_constraint:
            return least(-means @ x, risk_of(x) <= 0.05, *budget)
        return least(risk_of(x) - means @ x, *budget)

    assert_same_solution(
        portfolio(lambda x: cp.quad_form(x, wrap(covariance), assume_PSD=True)),
        portfolio(lambda x: cp.sum_squares(returns @ x) / 59),
        tolerance=1e-5,  # a hundred times the rounding of the covariance
    )


@pytest.mark.parametrize("in_constraint", [False, True])
@pytest.mark.parametrize("wrap", [np.asarray, sparse.csr_array])
def test_a_matrix_that_is_wrongly_assumed_semidefinite_is_refused(wrap, in_constraint):
    x = cp.Variable(2)
    risk = cp.quad_form(x, wrap(np.array([[1, 1.1], [1.1, 1]])), assume_PSD=True)
    with pytest.raises(ValueError, match=r"assumed to be semidefinite, but .* eigenvalue"):
        dualize(least(cp.sum(x), risk <= 1) if in_constraint else least(risk))


@pytest.mark.parametrize("in_constraint", [False, True])
def test_a_singular_sparse_form_stays_sparse(in_constraint):
    n = 50_000  # dense, the matrix would take 20 GB
    differences = sparse.eye_array(n - 1, n, k=1) - sparse.eye_array(n - 1, n)
    x = cp.Variable(n)
    roughness = cp.quad_form(x, differences.T @ differences, assume_PSD=True)
    problem = least(near(x, 1), roughness <= 1) if in_constraint else least(near(x, 1) + roughness)
    matrices = [each.value for each in dualize(problem).problem.constants() if each.ndim == 2]
    assert 0 < max(matrix.nnz for matrix in matrices) <= 3 * n


@pytest.mark.parametrize("stored_as", [np.diag, sparse.diags_array, sparse.diags])
@pytest.mark.parametrize(
    "vector_of",
    [cp.diag, lambda D: D[1], lambda D: (D + 1) @ SHIFT],
    ids=["diagonal", "row", "sum"],
)
def test_a_diagonal_parameter(stored_as, vector_of):
    if stored_as is not np.diag and cp.__version__.startswith("1.7."):
        pytest.skip("this CVXPY cannot compile a parameter whose value is sparse")

    def state(D):
        x = cp.Variable(5, name="x")
        return least(near(x, c), x <= vector_of(D) - 1)

    value = stored_as(SHIFT)
    D = cp.Parameter((5, 5), diag=True, value=value)
    held = D.value
    assert_same_solution(state(D), state(cp.Constant(np.diag(SHIFT))))
    assert D.value is held


PATTERN = np.triu(np.ones((4, 4), bool))


@pytest.mark.parametrize(
    ("attribute", "as_constraints"),
    [
        ({"diag": True}, lambda X: [X[~np.eye(4, dtype=bool)] == 0]),
        ({"sparsity": np.nonzero(PATTERN)}, lambda X: [X[~PATTERN] == 0]),
        ({"symmetric": True}, lambda X: [X == X.T]),
        ({"PSD": True}, lambda X: [X == X.H, X >> 0]),
    ],
    ids=["diag", "sparsity", "symmetric", "PSD"],
)
def test_a_complex_variable_keeps_its_other_attribute(attribute, as_constraints):
    X = cp.Variable((4, 4), name="X", complex=True, **attribute)
    Y = cp.Variable((4, 4), name="X", complex=True)
    target = G + 1j * H
    assert_same_solution(least(near(S @ X, target)), least(near(S @ Y, target), *as_constraints(Y)))


@pytest.mark.skipif(not hasattr(cp, "RSOC"), reason="this CVXPY has no rotated cone")
def test_a_rotated_cone():
    x = cp.Variable(5, name="x")
    y = cp.Variable(5, name="x")
    assert_same_solution(
        least(near(x, c), cp.RSOC(x[0] + 0.1, x[1] + 0.2, x[2:])),
        least(near(y, c), cp.quad_over_lin(y[2:], y[0] + 0.1) <= 2 * (y[1] + 0.2)),
    )
