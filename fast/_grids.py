"""What all paths along λ share."""

import copy
from typing import Any, Generic, Protocol, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from proxcert.model.arrays import Floats, Indices, Mask, frozen
from proxcert.model.display import Summary, short
from proxcert.model.solution import Outcome
from proxcert.model.validation import as_finite, as_nonnegative

MAX_ITER = 200_000
FAR = 4.0  # flows predict those at another λ only up to this factor
STEP = 1.15  # the ratio of a default grid
MOST_STEPS = 400


class Level(Outcome, Protocol):
    """What a path knows at each λ."""

    @property
    def lam(self) -> float:
        """That λ."""


_Level = TypeVar("_Level", bound=Level)


class PathSummary(Generic[_Level]):
    """A path's figures, as arrays over its λ."""

    _levels: tuple[_Level, ...]

    def __len__(self) -> int:
        return len(self._levels)

    @property
    def lambdas(self) -> Floats:
        """The values of λ, in the order given."""
        return frozen(np.array([level.lam for level in self._levels]))

    @property
    def objectives(self) -> Floats:
        """The primal objective at each λ."""
        return frozen(np.array([level.objective for level in self._levels]))

    @property
    def gaps(self) -> Floats:
        """The absolute duality gap of the full problem at each λ; NaN if it was not computed."""
        return frozen(np.array([level.gap for level in self._levels]))

    @property
    def converged(self) -> Mask:
        """Whether each gap met the tolerance."""
        return frozen(np.array([level.converged for level in self._levels]))

    @property
    def certified(self) -> bool:
        """Whether every λ has a gap."""
        return not np.isnan(self.gaps).any()

    @property
    def n_iter(self) -> Indices:
        """The iterations spent at each λ."""
        return frozen(np.array([level.n_iter for level in self._levels]))

    @property
    def relative_gaps(self) -> Floats:
        """Each gap over its objective, or 0 where the objective is 0."""
        return frozen(self.gaps / np.where(self.objectives > 0, self.objectives, np.inf))

    def summary(self) -> Summary:
        """The figures at each λ, as a table."""
        return Summary(repr(self), self._columns())

    def _columns(self) -> dict[str, NDArray[Any]]:
        return {
            "lam": self.lambdas,
            "objective": self.objectives,
            "relative_gap": self.relative_gaps,
            "n_iter": self.n_iter,
        }

    def __repr__(self) -> str:
        low, high = short(self.lambdas.min()), short(self.lambdas.max())
        verdict = f"worst relative gap {short(self.relative_gaps.max())}"
        if n_unknown := np.count_nonzero(np.isnan(self.gaps)):
            verdict = "uncertified" if n_unknown == len(self) else f"{n_unknown} uncertified"
        elif n_failed := np.count_nonzero(~self.converged):
            verdict += f", {n_failed} not converged"
        return f"{type(self).__name__}({len(self)} λ from {low} to {high}, {verdict})"

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()

    def _including(self, level: _Level) -> Self:
        levels = {each.lam: each for each in (*self._levels, level)}
        path = copy.copy(self)
        vars(path)["_levels"] = tuple(levels[lam] for lam in sorted(levels))
        return path


def as_grid(lambdas: ArrayLike) -> Floats:
    """Values of λ, in any order."""
    grid = as_finite(lambdas, "lambdas")
    if grid.ndim != 1 or not grid.size:
        raise ValueError(f"lambdas must be a non-empty 1-D array, not of shape {grid.shape}")
    return as_nonnegative(grid, "lambdas", grid.shape)


def rescaled(flows: Floats, lam: float, new_lam: float) -> Floats:
    """A start at ``new_lam`` from flows at ``lam``: nearby, saturated edges stay saturated."""
    return flows * (new_lam / lam) if 0 < new_lam <= FAR * lam else flows
