"""Check a dual by comparing optima."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
from hypothesis import strategies as st

from proxcert.check._report import Report
from proxcert.check._search import Check, UndecidedError, WrongError
from proxcert.check._truth import optimum
from proxcert.model.validation import as_tol
from proxcert.reference._cvxpy import as_solver

_STYLES = ("ordinary", "ties", "zeros", "rank one", "large", "small")
_GROSS = 1e-2  # a difference that stands even where no second solver can look
_ABOUT = "ordinary draws, and normal draws made tied, sparse, rank-one, large or small"


class DualInstance(NamedTuple):
    """What a generator will draw.

    Attributes
    ----------
    seed : int
    style : str
        How its normal draws are made hard.
    choices : sequence of int
        Its first scalar ``integers``, counted up from their lower ends, so that sizes can shrink.
    """

    seed: int
    style: str = "ordinary"
    choices: Sequence[int] = ()

    def rng(self) -> np.random.Generator:
        """The generator that ``build`` is given."""
        return _Generator(self)

    def snippet(self) -> str:
        """Python code that rebuilds it as ``instance``."""
        return (
            f"instance = pc.check.DualInstance({self.seed}, {self.style!r}, {list(self.choices)})\n"
            "primal, dual = build(instance.rng())"
        )


def dual(
    build: Callable[[np.random.Generator], tuple[cp.Problem, cp.Problem]],
    *,
    tol: float = 1e-5,
    instances: st.SearchStrategy[DualInstance] | Iterable[int | DualInstance] | None = None,
    n_instances: int = 60,
    seed: int = 0,
    reference_solver: str = "CLARABEL",
) -> Report:
    """Check that the two problems that ``build(rng)`` returns have equal optima.

    A second solver must see a difference too, unless it has no answer and the difference is over
    1%. On hard draws, a model that cannot be built or has no finite optimum is undecided, since it
    may rightly assume more of its data.

    Parameters
    ----------
    build : callable
        Draws its data from ``rng``, and returns the primal and the dual, of any DCP form.
    tol : float
        The difference allowed, relative to the optima plus 0.1.
    instances : iterable of int or DualInstance, optional
        Seeds for ordinary generators.
    n_instances, seed, reference_solver
        As in `solver`.
    """
    tol, solver = as_tol(tol), as_solver(reference_solver)

    def compare(problems: Sequence[cp.Problem], solver: str) -> tuple[float, float, float]:
        first, second = (optimum(problem, solver) for problem in problems)
        if math.isinf(first) or math.isinf(second):
            return first, second, math.inf
        return first, second, abs(first - second) / (max(abs(first), abs(second)) + 0.1)

    def judge(instance: DualInstance) -> float:
        ordinary = instance.style == "ordinary"
        try:
            problems = _built(build, instance, ordinary)
        except (WrongError, ValueError):
            if ordinary:
                raise
            raise UndecidedError from None
        first, second, error = compare(problems, solver)
        if error <= tol:
            return error
        if math.isinf(error) and (first == second or not ordinary):
            raise UndecidedError
        try:
            again = compare(problems, "CLARABEL" if solver == "SCS" else "SCS")[2]
        except UndecidedError:
            again = error if error > _GROSS else 0.0
        if not (again == error or abs(again - error) < error / 10):
            raise UndecidedError
        reason = f"The primal optimum is {first:.8g}, but the dual's is {second:.8g}."
        raise WrongError(reason, error)

    seeds, choices = st.integers(0, 2**32), st.lists(st.integers(0, 99), min_size=4, max_size=4)
    defaults = [
        (st.builds(DualInstance, seeds, st.sampled_from(styles), choices), 0.5)
        for styles in (_STYLES[:1], _STYLES[1:])
    ]
    check = Check("dual(build", judge, DualInstance, defaults, _ABOUT)
    if instances is None or isinstance(instances, st.SearchStrategy):
        return check.run(instances, n_instances, seed)
    return check.run([i if isinstance(i, tuple) else (i,) for i in instances], n_instances, seed)


def _built(
    build: Callable[[np.random.Generator], object], instance: DualInstance, ordinary: bool
) -> Sequence[cp.Problem]:
    try:
        with np.errstate() if ordinary else np.errstate(divide="raise", invalid="raise"):
            problems = build(instance.rng())
    except cp.DCPError as error:
        raise ValueError(f"the model is not DCP: {error}") from error
    except Exception as error:
        raise WrongError(f"build raised {error!r}.") from error
    pair = problems if isinstance(problems, tuple | list) else ()
    if len(pair) != 2 or not all(isinstance(problem, cp.Problem) for problem in pair):
        raise WrongError(f"build must return two cvxpy.Problem, not {type(problems).__name__}.")
    for name, problem in zip(("primal", "dual"), pair, strict=True):
        if not problem.is_dcp():
            raise ValueError(f"the {name} is not DCP: CVXPY cannot tell that it is convex")
        if any(np.isnan(np.sum(constant.value)) for constant in problem.constants()):
            raise WrongError(f"The {name} contains NaN.")
    return pair


class _Generator(np.random.Generator):
    """An ordinary generator, but for its normal draws and its first few integers."""

    def __init__(self, instance: DualInstance) -> None:
        super().__init__(np.random.PCG64(instance.seed))
        self._style, self._choices = instance.style, list(instance.choices)

    def integers(self, low: Any, high: Any = None, *rest: Any, **options: Any) -> Any:
        drawn = super().integers(low, high, *rest, **options)
        if rest or options or np.ndim(drawn) or not self._choices:
            return drawn
        low, high = (0, low) if high is None else (low, high)
        return np.int64(low + self._choices.pop(0) % (high - low))

    def standard_normal(self, size: Any = None, *rest: Any, **options: Any) -> Any:
        drawn = super().standard_normal(size, *rest, **options)
        match self._style if np.ndim(drawn) else "ordinary":
            case "ties":
                return np.round(drawn)
            case "zeros":
                return drawn * (self.random(drawn.shape) < 0.5)
            case "rank one" if drawn.ndim == 2 and drawn.size:
                return np.outer(drawn[:, 0], drawn[0])
            case "large" | "small":
                return drawn * (30 if self._style == "large" else 0.03)
        return drawn

    def normal(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        shape = np.broadcast(loc, scale).shape or None if size is None else size
        return np.add(loc, np.multiply(scale, self.standard_normal(shape)))
