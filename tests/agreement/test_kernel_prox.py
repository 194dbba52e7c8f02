import tracemalloc

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import proxcert as pc
from proxcert import reference


def rotated(eigenvalues, rng):
    basis = np.linalg.qr(rng.normal(size=(len(eigenvalues),) * 2))[0]
    return (basis * eigenvalues) @ basis.T, basis


@st.composite
def problems(draw, decades=(0, 1, 3), singular=True):
    rng, n = np.random.default_rng(draw(st.integers(0, 9999))), draw(st.integers(1, 9))
    eigenvalues = 10 ** (-draw(st.sampled_from(decades)) * rng.random(n))
    if singular:
        eigenvalues[: draw(st.integers(0, n))] = 0
    scale, k = draw(st.sampled_from([1, 1e-6, 1e6])), draw(st.integers(1, 4))
    tau = scale * 10 ** rng.uniform(-1, 1.5, k if draw(st.booleans()) else ())
    return scale**2 * rotated(eigenvalues, rng)[0], rng.normal(size=(n, k)), tau


def bisect(scales, b, tau):
    """Lemma 1, as the paper solves it."""
    if np.linalg.norm(b / scales) <= 1 / tau:
        return 0 * b
    reach = np.linalg.norm(scales * b)
    low, high = max(0, reach - scales.max() ** 2 / tau), reach - scales.min() ** 2 / tau
    for _ in range(400):
        delta = (low + high) / 2
        too_small = np.linalg.norm(scales * b / (tau * delta + scales**2)) > 1 / tau
        low, high = (delta, high) if too_small else (low, delta)
    return b / (scales**2 / (tau * delta) + 1)


@pytest.mark.parametrize("eigenvalues", [[1, 1, 1], [9, 1, 0.3, 1e-3], [4, 0.5, 0, 0], [2]])
def test_agreement_with_cvxpy(solver, eigenvalues):
    K, basis = rotated(np.array(eigenvalues, float), np.random.default_rng(0))
    root = np.sqrt(eigenvalues)[:, None] * basis.T
    report = pc.check.prox(
        lambda v, step: pc.fast.kernel_prox(K, v, 1 / step).primal,
        lambda P: cp.sum(cp.norm(root @ P, 2, axis=0)),
        (len(K), 2),
        n_instances=30,
        reference_solver=solver,
    )
    report.raise_if_failed()
    assert report.n_passed >= 24


@pytest.mark.parametrize("state", [reference.kernel_prox_primal, reference.kernel_prox_dual])
def test_the_reference_layers_gap_covers_the_closed_form(solver, state):
    @settings(max_examples=25)
    @given(problems())
    def covers(problem):
        fast = pc.fast.kernel_prox(*problem)
        truth = reference.kernel_prox(*problem, solver, formulation=state)
        assert fast.converged
        assert abs(fast.objective - truth.objective) <= fast.gap + truth.gap
        distance = np.sqrt((problem[2] * (fast.primal - truth.primal) ** 2).sum())
        assert distance <= np.sqrt(2 * fast.gap) + np.sqrt(2 * truth.gap)

    covers()


@given(problems(singular=False))
def test_the_optimality_condition_and_the_dual_point(problem):
    K, C, tau = problem
    solution = pc.fast.kernel_prox(K, C, tau)
    P, U = solution.primal, solution.dual
    lengths = np.sqrt(np.einsum("ik,ij,jk->k", P, K, P))
    moving = lengths > 0
    residual = (K @ P)[:, moving] / lengths[moving] + (tau * (P - C))[:, moving]
    assert np.abs(residual).max(initial=0) <= 1e-10 * np.sqrt(K.max())
    assert (np.einsum("ik,ik->k", U, np.linalg.solve(K, U)) <= 1 + 1e-10).all()
    assert solution.objective == pytest.approx((lengths + tau * ((P - C) ** 2).sum(0) / 2).sum())
    assert solution.dual_objective == pytest.approx((U * C - U**2 / (2 * tau)).sum(), rel=1e-10)


@given(st.integers(0, 9999), st.sampled_from([1, 8, 16]), st.integers(-9, 9))
def test_the_papers_bisection_on_spectra_of_up_to_16_orders(seed, decades, log_tau):
    rng = np.random.default_rng(seed)
    scales, b = np.logspace(0, -decades / 2, 12), rng.normal(size=12) * (rng.random(12) < 0.8)
    solution = pc.fast.kernel_prox(np.diag(scales**2), b, 10.0**log_tau)
    np.testing.assert_allclose(solution.primal, bisect(scales, b, 10.0**log_tau), atol=1e-11)
    assert solution.converged
    assert solution.n_iter < 25


def test_lemma_1_in_cvxpy(solver):
    scales, b = np.array([3, 1, 0.2]), np.array([1, -2, 0.5])
    stated = reference.diagonal_prox_primal(scales, b, 2.0)
    stated.problem.solve(solver=solver)
    np.testing.assert_allclose(stated.read()[0], bisect(scales, b, 2.0), atol=1e-3)


@pytest.mark.parametrize("tau", [1e-12, 1e-3])
@pytest.mark.parametrize("nudge", [0, -1e-14])
def test_the_null_space_part_is_kept(tau, nudge):
    rng = np.random.default_rng(0)
    K, basis = rotated(np.r_[np.ones(5), np.full(35, nudge)], rng)
    C, null = rng.normal(size=(40, 3)), basis[:, 5:]
    np.testing.assert_allclose(pc.fast.kernel_prox(K, C, tau).primal, null @ null.T @ C, atol=1e-12)


@pytest.mark.parametrize("layer", [pc.fast, reference])
def test_zero_kernels_and_zero_columns(layer):
    C = np.array([[1.0, 0], [2, 0]])
    solution = layer.kernel_prox(np.zeros((2, 2)), C, 1)
    assert (solution.primal == C).all()
    assert (solution.objective, solution.gap, solution.converged) == (0, 0, True)
    assert not layer.kernel_prox(np.eye(2), C, 1).primal[:, 1].any()


@pytest.mark.parametrize("excess", [-1e-9, 0, 1e-15, 1e-9])
def test_points_on_the_threshold(excess):
    c = np.array([3.0, 4.0]) * (1 + excess)
    expected = np.array([3, 4]) * max(excess, 0)
    np.testing.assert_allclose(
        pc.fast.kernel_prox(4 * np.eye(2), c, 0.4).primal, expected, atol=1e-14
    )


def test_a_factor_gives_the_same_answer_and_never_becomes_square():
    rng = np.random.default_rng(0)
    factor, C = rng.normal(size=(20_000, 3)).repeat(2, axis=1), rng.normal(size=(20_000, 2))
    small = pc.fast.kernel_prox(pc.Kernel.from_factor(factor[:30]), C[:30], 2)
    expected = pc.fast.kernel_prox(factor[:30] @ factor[:30].T, C[:30], 2)
    np.testing.assert_allclose(small.primal, expected.primal, atol=1e-12)

    tracemalloc.start()
    kernel = pc.Kernel.from_factor(factor)
    assert kernel.rank == 3
    assert pc.fast.kernel_prox(kernel, C, 2).converged
    assert pc.fast.kernel_low_rank(kernel, 1e-4, tol=1e-3).converged
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20_000**2


def test_inputs_are_left_alone():
    K, C = np.zeros((2, 2)), np.ones((2, 2))
    assert not np.shares_memory(pc.fast.kernel_prox(K, C, 1).primal, C)
    assert C.flags.writeable


@pytest.mark.parametrize("layer", [pc.fast, reference])
@pytest.mark.parametrize(
    ("K", "C", "tau", "cause"),
    [
        ([[1, 0.5], [0, 1]], [1, 1], 1, "not symmetric"),
        ([[1, 2], [2, 1]], [1, 1], 1, "indefinite"),
        (-np.eye(2), [1, 1], 1, "indefinite"),
        (np.ones((2, 3)), [1, 1], 1, "square"),
        ([[np.nan]], [1], 1, "K must not contain NaN"),
        (np.eye(2), [1, np.nan], 1, "C must not contain NaN"),
        (np.eye(2), [1, 1, 1], 1, "C must have shape"),
        (np.eye(2), [1, 1], 0, "tau must be positive"),
        (np.eye(2), np.eye(2), [1, 2, 3], "tau must be a scalar or"),
    ],
)
def test_bad_input_is_named(layer, K, C, tau, cause):
    with pytest.raises(ValueError, match=cause):
        layer.kernel_prox(K, C, tau)


def test_overflow_is_refused():
    with pytest.raises(ValueError, match="overflow"):
        pc.fast.kernel_prox(np.eye(2), [1e200, 1], 1)


def test_an_inaccurate_reference_says_so():
    K = rotated(np.arange(1.0, 6), np.random.default_rng(0))[0]
    with pytest.warns(pc.ConvergenceWarning, match="not ground truth"):
        assert not reference.kernel_prox(K, np.ones(5), 3, max_iter=1).converged
