import pickle

import cvxpy as cp
import numpy as np
import pytest
from helpers import chain

import proxcert as pc

X = np.random.default_rng(0).normal(size=(10, 3))


def test_built_in_norms_are_norm_objects(norm):
    built_in = pickle.loads(pickle.dumps(pc.Term(chain(10), norm=norm))).norm
    assert isinstance(built_in, pc.Norm)
    assert pc.Term(chain(10), norm=built_in).norm is built_in
    np.testing.assert_allclose(
        built_in.expression(cp.Constant(X)).value, np.linalg.norm(X, norm, axis=1)
    )
    F = cp.Variable(X.shape)
    cp.Problem(cp.Minimize(cp.sum_squares(F - X)), [built_in.dual_expression(F) <= 1]).solve(
        "CLARABEL"
    )
    np.testing.assert_allclose(built_in.project(X), F.value, atol=1e-4)


@pytest.mark.parametrize("lam", [0.3, 300], ids=["apart", "fused"])
@pytest.mark.parametrize("layer", [pc.fast, pc.reference])
@pytest.mark.parametrize(
    ("dual", "project"),
    [
        (lambda F: cp.norm(F, "inf", axis=1), lambda F: np.clip(F, -1, 1)),
        (
            lambda F: 0.999 * cp.norm(F, 2, axis=1),
            lambda F: F / np.maximum(0.999 * np.linalg.norm(F, axis=1), 1)[:, None],
        ),
    ],
)
def test_a_dual_norm_that_is_too_small_is_refused(dual, project, layer, lam):
    wrong = pc.Norm(lambda Z: cp.norm(Z, 2, axis=1), dual, project)
    problem = pc.SumOfNorms(X, [pc.Term(chain(10), norm=wrong)])
    with pytest.raises(ValueError, match="Hölder"):
        layer.solve(problem, lam)
