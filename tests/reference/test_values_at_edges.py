"""The objective that `certify` reports, where CVXPY's own formula gives 0/0 or fails."""

import cvxpy as cp
import numpy as np
import pytest
from convex_problems import least, most

from proxcert.reference import certify

SINGULAR = np.ones((2, 2)) / 2


def at(value, **attributes):
    """A variable that holds a value as a solver leaves it, without a check."""
    x = cp.Variable(np.shape(value), **attributes)
    x.save_value(np.asarray(value))
    return x


def judged(expression):
    return certify(least(expression) if expression.is_convex() else most(expression))


@pytest.mark.parametrize(
    ("f", "x", "s", "expected"),
    [
        (lambda x: cp.sum_squares(x - 1), [0, 0], 0, 0),
        (lambda x: cp.sum_squares(x - 1), [1, 0], 0, np.inf),
        (cp.sum_squares, [3e-9, 4e-9], 1e-9, 25e-9),
        (lambda x: cp.norm(x - 1), [3, 4], 0, 5),
        (lambda x: cp.sum(x) + 1, [3, 4], 0, 7),
        (lambda x: cp.sum(cp.huber(x)), [3, -4], 0, 14),
        (lambda x: cp.sum(cp.exp(x)), [-3, 0], 0, 0),
        (lambda x: cp.sum(cp.log(x)), [3, 4], 0, 0),
        (lambda x: cp.sum(cp.entr(x)), [3, 4], 0, -np.inf),
    ],
)
def test_a_perspective_at_zero_is_its_limit(f, x, s, expected):
    variable = at(x)
    certificate = judged(cp.perspective(f(variable), at(s, nonneg=True)))
    assert certificate.objective == pytest.approx(expected, rel=1e-12, abs=1e-30)
    assert certificate.violation == 0
    np.testing.assert_array_equal(variable.value, x)


def test_the_domain_inside_a_perspective_is_judged_in_the_units_of_the_point():
    certificate = judged(cp.perspective(cp.sqrt(at(-1e-9)), at(1e-12, nonneg=True)))
    assert certificate.violations == {"domain of power": pytest.approx(1e-9)}


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        (cp.quad_over_lin(at([0, 0]), at(0)), 0),
        (cp.quad_over_lin(at([0, 0]), at(-1e-9)), 0),
        (cp.quad_over_lin(at([1, 0]), at(0)), np.inf),
        (cp.geo_mean(at([-1e-9, 1])), 0),
        (cp.matrix_frac(at([2, 2]), at(SINGULAR, symmetric=True)), 8),
        (cp.matrix_frac(at([2, 1]), at(np.diag([1, -1e-10]), symmetric=True)), np.inf),
        (cp.tr_inv(at([[1, 1e-6], [-1e-6, 1]])), 2),
        (cp.von_neumann_entr(at(np.diag([0.5, -1e-10]), symmetric=True)), np.log(2) / 2),
        (cp.quantum_rel_entr(*(at(np.diag([v, 0]), symmetric=True) for v in (1, 0.5))), np.log(2)),
    ],
    ids=lambda each: type(each).__name__,
)
def test_an_atom_on_the_edge_of_its_domain_has_its_limit(expression, expected):
    assert judged(expression).objective == pytest.approx(expected)


@pytest.mark.skipif(not hasattr(cp, "HuberPerspectiveAtom"), reason="this CVXPY has no such atom")
def test_hubers_loss_at_the_scale_zero_is_absolute():
    assert judged(cp.sum(cp.huber(at([3, -1]), 2, t=at(0)))).objective == 16


@pytest.mark.parametrize(
    ("value", "expected"),
    [(np.uint8([1, 1]), -2), (np.array([True, True]), -2), (np.float32([1e8, 1]), -100_000_001)],
)
def test_a_point_is_evaluated_in_double_precision(value, expected):
    assert judged(cp.sum(-at(value))).objective == expected


def test_each_domain_is_judged_once_under_its_own_name():
    certificate = judged(cp.log(cp.sqrt(at(-1.0)) + 1))
    assert certificate.violations == {"domain of power": 1}


def test_a_complex_symmetric_matrix_need_not_be_hermitian():
    X = at([[1, 1j], [1j, 1]], complex=True, symmetric=True)
    assert judged(cp.sum_squares(X)).violation == 0


def test_the_set_of_a_support_function_keeps_its_values():
    y = cp.Variable(2, value=[0.1, 0.2])
    certificate = judged(cp.suppfunc(y, [cp.norm(y) <= 1])(at([3, 4])))
    assert certificate.objective == pytest.approx(5)
    np.testing.assert_array_equal(y.value, [0.1, 0.2])
