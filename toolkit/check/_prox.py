"""Check a proximal operator against CVXPY."""

import math
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import cvxpy as cp
import numpy as np
from hypothesis import strategies as st
from numpy.typing import ArrayLike

from proxcert.check._report import Report
from proxcert.check._search import Check, Instances, UndecidedError, WrongError, as_answer, call
from proxcert.check._truth import optimum
from proxcert.model.arrays import Floats
from proxcert.model.validation import as_count, as_shaped, as_tol
from proxcert.reference._cvxpy import as_solver

Penalty = Callable[[cp.Variable], cp.Expression]

_KINDS = ("few", "tied", "random", "random", "sparse", "rank one", "threshold")
_ABOUT = "random, tied, sparse, rank-one, scaled and threshold inputs, at steps from 0.03 to 30"


class ProxInstance(NamedTuple):
    """A point and a step."""

    v: Floats
    step: float

    def snippet(self) -> str:
        """Python code that rebuilds it as ``instance``."""
        return f"v, step = {self.v.tolist()}, {self.step!r}\ninstance = v, step"


def prox(
    candidate: Callable[[Floats, float], ArrayLike],
    penalty: Penalty,
    shape: int | tuple[int, ...],
    *,
    tol: float = 1e-4,
    instances: Instances[ProxInstance] | None = None,
    n_instances: int = 150,
    seed: int = 0,
    reference_solver: str = "CLARABEL",
) -> Report:
    """Check that ``candidate(v, step)`` minimises ``½‖x − v‖² + step · penalty(x)``.

    It fails where it is far from the reference's answer, and has a worse objective too.

    Parameters
    ----------
    candidate : callable
    penalty : callable
        Maps a CVXPY variable to a convex scalar expression. For a projection, return
        ``cp.transforms.indicator(constraints)``.
    shape : int or tuple of int
        Of v.
    tol : float
        The distance allowed, relative to the size of v and of the answer.
    instances : strategy or iterable of (v, step), optional
    n_instances, seed, reference_solver
        As in `solver`.
    """
    sides = [shape] if isinstance(shape, int) else shape
    shape = tuple(as_count(side, "shape") for side in sides)
    tol, truth = as_tol(tol), _Reference(penalty, shape, as_solver(reference_solver))

    def judge(instance: ProxInstance) -> float:
        answer = as_answer(call(candidate, *instance), "the answer", shape)
        expected, least = truth.prox(*instance)
        size = max(*(float(np.linalg.norm(x)) for x in (instance.v, expected)), instance.step / 10)
        distance = float(np.linalg.norm(answer - expected))
        if distance <= tol * size:
            return distance / size
        # The objective rises by ½·distance² from a true optimum. If not, ours is in doubt.
        excess = truth.objective(answer, *instance) - least
        if not excess >= distance**2 / 4:
            raise UndecidedError
        show = partial(np.array2string, precision=6, threshold=12, suppress_small=True)
        reason = f"The answer is {show(answer)}, but the prox is {show(expected)}."
        raise WrongError(reason, distance / size)

    def case(v: ArrayLike, step: float) -> ProxInstance:
        return ProxInstance(as_shaped(v, "v", shape), float(step))

    defaults = [(_instances(shape, truth), 1.0)]
    check = Check("prox(candidate, penalty, shape", judge, case, defaults, _ABOUT)
    return check.run(instances, n_instances, seed)


class _Reference:
    def __init__(self, penalty: Penalty, shape: tuple[int, ...], solver: str) -> None:
        self._x, self._solver = cp.Variable(shape), solver
        self._penalty = cp.Constant(0) + penalty(self._x)
        if self._penalty.size != 1:
            raise ValueError(f"the penalty must be a scalar, not of shape {self._penalty.shape}")
        if not self._penalty.is_convex():
            raise ValueError("the penalty is not DCP: CVXPY cannot tell that it is convex")

    def prox(self, v: Floats, step: float) -> tuple[Floats, float]:
        """The minimiser and the minimum."""
        size = float(np.abs(v).max()) or step
        loss = cp.sum_squares((self._x - v) / size) / 2
        problem = cp.Problem(cp.Minimize(loss + step / size**2 * cp.sum(self._penalty)))
        if math.isinf(least := optimum(problem, self._solver)):
            raise UndecidedError
        return np.array(self._x.value, np.float64), least * size**2

    def objective(self, x: Floats, v: Floats, step: float) -> float:
        """By a solve, since an expression's value takes no notice of its domain."""
        pinned = cp.Problem(cp.Minimize(cp.sum(self._penalty)), [self._x == x])
        return float(((x - v) ** 2).sum()) / 2 + step * optimum(pinned, self._solver)


def _instances(shape: tuple[int, ...], truth: _Reference) -> st.SearchStrategy[ProxInstance]:
    size = math.prod(shape)
    free = min(size, 12)  # entries that Hypothesis picks and shrinks

    @st.composite
    def instance(draw: st.DrawFn) -> ProxInstance:
        rng = np.random.default_rng(draw(st.integers(0, 2**32)))
        v: Floats = np.zeros(size)
        v[:free] = draw(st.lists(st.integers(-4, 4), min_size=free, max_size=free))
        v = v.reshape(shape)
        step = draw(st.sampled_from([1.0, 2.0, 0.5, 3.0, 0.1, 10.0, 0.03, 30.0]))
        kind = draw(st.sampled_from(_KINDS))
        if kind == "tied":
            v = rng.choice(v.ravel()[:free], shape)
        elif kind == "rank one":
            v = math.prod(np.ix_(*(rng.normal(size=side) for side in shape))) * np.ones(shape)
        elif kind != "few":
            density = 0.4 if kind == "sparse" else 1
            v = (v + 2 * rng.normal(size=shape)) * (rng.random(shape) < density)
        if kind == "threshold":
            # What the prox removes is a subgradient: for a norm, a point on the threshold.
            with suppress(UndecidedError):
                v = (v - truth.prox(v, step)[0]) * draw(st.sampled_from([1.01, 1, 0.99]))
        scale = draw(st.sampled_from([1, 1, 1, 1e2, 1e-2]))
        return ProxInstance(scale * v, scale * step)

    return instance()
