"""What every solver returns, and how good it is."""

import math
import warnings
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from proxcert.model.arrays import Floats, frozen
from proxcert.model.display import Summary, short


class ConvergenceWarning(UserWarning):
    """A solver stopped before its duality gap met the tolerance."""


@dataclass(frozen=True)
class Certificate:
    """The verdict of the duality gap on a primal and a dual point.

    Attributes
    ----------
    objective : float
        The primal objective P.
    gap : float
        P − D plus a bound on its rounding error. The optimum lies in ``[P − gap, P]``.
    reducible_gap : float
        The part of the gap that float64 can resolve, taken term by term.
    robust_objective : float
        P with every distance capped at a robust scale of the data, so at most P.
    """

    objective: float
    gap: float
    reducible_gap: float
    robust_objective: float

    @property
    def radius(self) -> float:
        """R = √(2·gap): the primal point is within R of the optimum, in the loss's norm."""
        return math.sqrt(2 * self.gap)

    def meets(self, tol: float) -> bool:
        """Whether gap ≤ tol · objective, up to rounding, with no outlier inflating the latter."""
        return math.isfinite(self.gap) and self.reducible_gap <= tol * self.robust_objective


class Immutable:
    """Keeps an object's arrays read-only, also in a copy or after pickling."""

    def __post_init__(self) -> None:
        for value in vars(self).values():
            if isinstance(value, np.ndarray):
                frozen(value)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.__post_init__()


@dataclass(frozen=True, eq=False, repr=False)
class Solution(Immutable):
    """A primal point, a feasible dual point, and the gap between them.

    Attributes
    ----------
    primal, dual : ndarray
        The two points, read-only.
    objective : float
        The primal objective.
    gap : float
        The absolute duality gap of the full problem.
    converged : bool
        If true, ``gap ≤ tol · objective``, up to rounding.
    n_iter : int
        The solver's iterations.
    history : ndarray of shape (n_checks, 2)
        The iterations so far and the gap, each time that `fast.solve` looked. Otherwise empty.
    """

    primal: Floats
    dual: Floats
    objective: float
    gap: float
    converged: bool
    n_iter: int
    history: Floats = field(default_factory=lambda: np.empty((0, 2)), kw_only=True)

    @staticmethod
    def judged(
        primal: Floats, dual: Floats, certificate: Certificate, tol: float, n_iter: int
    ) -> "Solution":
        """The solution that a certificate of these two points describes."""
        objective, gap = certificate.objective, certificate.gap
        return Solution(primal, dual, objective, gap, certificate.meets(tol), n_iter)

    @property
    def dual_objective(self) -> float:
        """A lower bound on the optimum."""
        return self.objective - self.gap

    @property
    def relative_gap(self) -> float:
        """The gap over the objective, or 0 where the objective is at its least value, 0."""
        return self.gap / self.objective if self.objective else 0.0

    def _facts(self) -> dict[str, object]:
        names = ("objective", "gap", "relative_gap", "converged", "n_iter")
        return {name: getattr(self, name) for name in names}

    def __repr__(self) -> str:
        facts = ", ".join(f"{name}={short(value)}" for name, value in self._facts().items())
        return f"{type(self).__name__}({facts})"

    def _repr_html_(self) -> str:
        columns = {name: np.array([value]) for name, value in self._facts().items()}
        return Summary(type(self).__name__, columns)._repr_html_()


class Outcome(Protocol):
    """The figures of a solve, with or without its arrays."""

    @property
    def objective(self) -> float:
        """The primal objective."""

    @property
    def gap(self) -> float:
        """The absolute duality gap."""

    @property
    def converged(self) -> bool:
        """Whether the gap met the tolerance."""

    @property
    def n_iter(self) -> int:
        """The solver's iterations."""


def describe_gap(solution: Outcome, tol: float) -> str:
    """The gap of an unconverged solution, in words for a warning."""
    relative = solution.gap / solution.objective if solution.objective else math.inf
    text = f"duality gap {solution.gap:.3g} (relative {relative:.1e}, tol={tol:g}"
    inflated = relative <= tol
    return text + (", but too large beside the points that are not outliers)" if inflated else ")")


def warn_if_unconverged(solution: Outcome, tol: float, where: str = "") -> None:
    """Warn, at the caller of a public function, if its iterations ran out."""
    if not solution.converged:
        warnings.warn(
            f"stopped after {solution.n_iter} iterations{where} "
            f"with {describe_gap(solution, tol)}; raise max_iter or tol",
            ConvergenceWarning,
            stacklevel=3,
        )
