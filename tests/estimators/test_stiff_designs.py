"""A deconvolution under high differences: λ_max is found, or the failure is plain."""

import numpy as np
import pytest

import proxcert as pc


def deconvolution(n, order, sums_to_one):
    """The blur, the data, the differences, and λ_max from a least-squares polynomial."""
    times = np.linspace(0, 1, n)
    blur = np.exp(-(np.subtract.outer(np.arange(n), np.arange(n)) ** 2) / 18)
    if sums_to_one:  # the intercept then repeats a constant signal
        blur /= blur.sum(axis=1, keepdims=True)
    y = np.random.default_rng(0).normal(blur @ np.sin(8 * times), 0.05)
    D = np.diff(np.eye(n), order, axis=0)
    basis = np.column_stack([blur @ np.vander(times, order), np.ones(n)])
    residual = y - basis @ np.linalg.lstsq(basis, y, rcond=1e-12)[0]
    return blur, y, D, np.abs(np.linalg.lstsq(D.T, blur.T @ residual)[0]).max()


def with_intercept(blur, y, D):
    design = np.column_stack([blur, np.ones(len(y))])
    return pc.formulations.generalized_lasso(design, y, np.pad(D, ((0, 0), (0, 1))))


def test_the_default_grid_reaches_lambda_max():
    blur, y, D, top = deconvolution(150, 4, sums_to_one=False)
    model = pc.GeneralizedLassoCV(operator=D, cv=2, tol=1e-3).fit(blur, y)
    assert top <= model.cv_.lambdas[-1] < 2 * top
    assert model.cv_.lambdas[0] <= 1e-4 * model.cv_.lambdas[-1] * 1.4


@pytest.mark.parametrize("sums_to_one", [False, True])
@pytest.mark.parametrize("order", [4, 5])
def test_lambda_max_is_right(order, sums_to_one):
    blur, y, D, top = deconvolution(150, order, sums_to_one)
    problem = with_intercept(blur, y, D)
    assert pc.fast.lambda_max(problem, 1e-2) == pytest.approx(top, rel=2e-2)
    assert pc.fast.solve(problem, 2 * top, tol=1e-4).converged


def test_solves_that_fail_never_make_lambda_max_small():
    blur, y, D, _ = deconvolution(150, 4, sums_to_one=False)
    with pytest.raises(ValueError, match="λ_max could not be found"):
        pc.fast.lambda_max(with_intercept(blur, y, D), max_iter=1)
