"""Steps along λ: how to start from the last two, and where to put more between distant ones."""

import math
from dataclasses import dataclass

import numpy as np

from proxcert.fast._grids import FAR, MOST_STEPS, STEP, rescaled
from proxcert.fast.clustering._iterate import Start
from proxcert.fast.clustering._lambda_max import Bounds
from proxcert.fast.clustering._layout import Layout
from proxcert.model.arrays import Floats
from proxcert.model.jit import kernel

RUNG_TOL = 1e-3

_RUNG, _LAST_RUNG = 3.0, 1.5  # ratios of λ
_LEAST_EDGES = 20_000  # on fewer, one long step is quicker than several short ones
_MOST_RUNGS = 20


@dataclass(frozen=True)
class Trail:
    """The answer at ``lam``, and the flows at the λ before it."""

    lam: float
    point: Start
    old_lam: float = 0.0
    old_flows: Floats | None = None

    def then(self, lam: float, point: Start) -> "Trail":
        """One step further on."""
        return Trail(lam, point, self.lam, self.point.flows)

    def predict(self, lam: float) -> Start:
        """Extrapolate the flows linearly in λ, which keeps lasting clusters in balance."""
        (centroids, flows), step, last_step = self.point, lam - self.lam, self.lam - self.old_lam
        if self.old_flows is None or not 0 < lam <= FAR * self.lam or step > FAR * last_step:
            return Start(centroids, rescaled(flows, self.lam, lam))
        ahead = np.empty_like(flows)
        _extrapolate(self.old_flows.ravel(), flows.ravel(), step / last_step, ahead.ravel())
        return Start(centroids, ahead)


def rungs(layout: Layout, known_lam: float, lam: float) -> list[float]:
    """Values of λ to pass on the way up, as a few loose solves beat one from far away."""
    if len(layout.edges) < _LEAST_EDGES or lam <= FAR * known_lam or not layout.meetings.size:
        return []
    low = max(float(np.median(layout.meetings)), _LAST_RUNG * known_lam)
    span = math.log(lam / _LAST_RUNG) - math.log(low)
    count = 1 + int(span / math.log(_RUNG)) if span > 0 else 0
    return [lam / _LAST_RUNG / _RUNG**k for k in reversed(range(count))][:_MOST_RUNGS]


def default_grid(layout: Layout) -> Floats:
    """Geometric steps from before anything fuses until everything has."""
    if not (meetings := layout.meetings).size:
        return np.zeros(1)
    # A few near-duplicates should not stretch the grid, so the first step may be longer.
    first, second = meetings.min() / STEP**2, np.quantile(meetings, 0.01, method="lower") / STEP
    heaviest = float(layout.problem.graph.weights.max())
    last = min(Bounds(layout).upper * STEP, 1e300 / max(heaviest, 1))
    n_steps = min(math.ceil((math.log(last) - math.log(second)) / math.log(STEP)), MOST_STEPS)
    return np.array([first, *np.geomspace(second, last, n_steps + 1)])


@kernel
def _extrapolate(old: Floats, new: Floats, steps: float, ahead: Floats) -> None:
    for t in range(len(new)):
        ahead[t] = new[t] + steps * (new[t] - old[t])
