"""Right proxes and duals, and the same with the errors that people make."""

from functools import partial

import cvxpy as cp
import numpy as np

import proxcert as pc

WEIGHTS = np.array([0.5, 1, 2, 3])
ROOT = np.random.default_rng(0).normal(size=(2, 4))
KERNEL = pc.Kernel.from_factor(ROOT.T)


def soft(v, t):
    return np.sign(v) * np.maximum(abs(v) - t, 0)


def shrink(v, t, axis=None, order=2):
    return v * np.maximum(1 - t / np.maximum(np.linalg.norm(v, order, axis, True), 1e-300), 0)


def spectral(v, t):
    U, s, V = np.linalg.svd(v, full_matrices=False)
    return U * soft(s, t) @ V


def simplex(v, t):
    return np.maximum(v - ((np.cumsum(-np.sort(-v)) - 1) / np.arange(1, len(v) + 1)).max(), 0)


def kernel(v, t):
    return pc.fast.kernel_prox(KERNEL, v, 1 / t).primal


def in_place(v, t):
    v[:] = soft(v, t)
    return v


def by_rows(x):
    return cp.sum(cp.norm(x, 2, axis=1))


# name: (penalty, shape, the right prox, {error: prox})
PROXES = {
    "l1": (cp.norm1, 4, soft, {
        "step ignored": lambda v, t: soft(v, 1),
        "step halved": lambda v, t: soft(v, t / 2),
        "step 1% off": lambda v, t: soft(v, 1.01 * t),
        "sign lost": lambda v, t: abs(soft(v, t)),
        "hard threshold": lambda v, t: v * (abs(v) > t),
        "wrong on the threshold": lambda v, t: np.where(abs(v) == t, v, soft(v, t)),
        "in place": in_place,
        "wrong shape": lambda v, t: soft(v, t)[:, None],
    }),
    "weighted l1": (lambda x: WEIGHTS @ cp.abs(x), 4, lambda v, t: soft(v, t * WEIGHTS), {
        "weights ignored": soft,
        "weights reversed": lambda v, t: soft(v, t * WEIGHTS[::-1]),
    }),
    "l2": (cp.norm2, 3, shrink, {
        "wrong dual norm": partial(shrink, order=np.inf),
        "NaN at zero": lambda v, t: shrink(v, t) if v.any() else v * np.nan,
        "answer 1% off": lambda v, t: 0.99 * shrink(v, t),
    }),
    "rows": (by_rows, (3, 3), partial(shrink, axis=1), {"transposed": partial(shrink, axis=0)}),
    "nuclear": (cp.normNuc, (3, 2), spectral, {"entrywise": soft}),
    "elastic net": (
        lambda x: cp.norm1(x) + cp.sum_squares(x) / 2, 3, lambda v, t: soft(v, t) / (1 + t),
        {"wrong order": lambda v, t: soft(v / (1 + t), t)},
    ),
    "log barrier": (
        lambda x: -cp.sum(cp.log(x)), 2, lambda v, t: (v + np.sqrt(v**2 + 4 * t)) / 2,
        {"wrong root": lambda v, t: (v - np.sqrt(v**2 + 4 * t)) / 2},
    ),
    "simplex": (lambda x: cp.transforms.indicator([x >= 0, cp.sum(x) == 1]), 3, simplex, {
        "rescaled": lambda v, t: (abs(v) + 1e-9) / (abs(v) + 1e-9).sum(),
        "only clipped": lambda v, t: np.clip(v, 0, 1),
    }),
    "kernel": (lambda x: cp.norm(ROOT @ x), 4, kernel, {
        "null space dropped": lambda v, t: KERNEL.basis @ KERNEL.basis.T @ kernel(v, t),
        "tau for its inverse": lambda v, t: kernel(v, 1 / t),
    }),
}  # fmt: skip


def fused_lasso(rng, error=None):
    n = rng.integers(2, 7)
    x, L, w = rng.normal(size=n), rng.normal(size=(n, n)), rng.uniform(0.2, 2, n)
    lam, a, f = rng.uniform(0.05, 1), cp.Variable(n), cp.Variable(n)
    primal = cp.sum_squares(a - x) / 2 + lam * w @ cp.pos(L @ a)
    u = (L if error == "transposed" else L.T) @ (-f if error == "sign" else f)
    bound = {"weights ignored": lam, "lambda ignored": w, "1% off": 1.01 * lam * w}.get(
        error, lam * w
    )
    dual = x @ x / (1 if error == "half missing" else 2) - cp.sum_squares(x - u) / 2
    limits = [f <= bound, f >= (-bound if error == "constraint too wide" else 0)]
    return cp.Problem(cp.Minimize(primal)), cp.Problem(cp.Maximize(dual), limits)


def regression(rng, error=None):
    A, b = rng.standard_normal((rng.integers(2, 7), 3)), rng.normal()
    y = b + rng.standard_normal(len(A))
    x, u = cp.Variable(3), cp.Variable(len(A))
    limits = [
        cp.norm(u, 2) <= 1,
        cp.norm(A.T @ u, 1 if error == "wrong dual norm" else "inf") <= 0.5,
    ]
    primal = cp.Problem(cp.Minimize(cp.norm(A @ x - y) + cp.norm1(x) / 2))
    return primal, cp.Problem(cp.Maximize(y @ u), [] if error == "unbounded" else limits)


DUALS = {
    fused_lasso: [
        "half missing", "transposed", "sign", "weights ignored", "lambda ignored", "1% off",
        "constraint too wide",
    ],
    regression: ["wrong dual norm", "unbounded"],
}  # fmt: skip
