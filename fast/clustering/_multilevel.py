"""Multilevel ascent on the dual: sweep the edges, and settle slow modes on a contracted network.

A contraction is only a guess that some edges are fused. It moves the flows, and the gap of the
uncontracted network alone decides when to stop.
"""

import math
from collections.abc import Iterator

import numpy as np

from proxcert.fast.clustering._ascent import Ascent, Meter, feasible
from proxcert.fast.clustering._climb import Climb
from proxcert.fast.clustering._guess import Estimate, distances
from proxcert.fast.clustering._iterate import Iterate, Start
from proxcert.fast.clustering._network import Network
from proxcert.model.arrays import Floats

_FINEST = 1e-16  # the least relative gap that is aimed at
_FAR = 3e-3  # see `Climb.far`; relative to the objective
_PATIENCE = 20  # sweeps' worth of work between looks at a gap that is still open


def multilevel(network: Network, start: Start, tol: float, max_sweeps: int) -> Iterator[Iterate]:
    """A `Method`. Its iterations are sweeps, with those of smaller networks counted by size."""
    m = max(len(network.edges), 1)
    meter, aim = Meter(max_sweeps * m), max(0.98 * tol, _FINEST)
    climb = begun(network, start.flows, meter)
    climb.open(aim * robust_objective(network, climb.best), start.centroids)
    last_look = meter.work if network.bands else 0.0  # on a large graph, a look is dear
    while True:
        objective = robust_objective(network, climb.best)
        goal, climb.far = aim * objective, _FAR * objective
        spent = not meter.allows(math.inf) or not len(network.edges)
        due = meter.work - last_look > max(_PATIENCE * m, last_look / 2)
        if climb.best.gap <= goal or spent or due:
            guess, flows = climb.best.guess, climb.ascent.flows
            centroids, n_iter = guess.centroids, min(math.ceil(meter.updates / m), max_sweeps)
            certificate = network.certify(centroids, flows)
            yield Iterate(
                centroids, flows, certificate, n_iter, guess.labels, proposed=climb.proposed
            )
            if spent:
                return
            last_look = meter.work
            climb.ascent.correct(network.positions(flows))
            if climb.best.gap <= goal:  # the caller wants more
                aim = max(aim / 4, _FINEST)
        climb.step(max(min(goal, climb.best.gap / 2), 1e-300), math.inf)


def begun(network: Network, flows: Floats, meter: Meter) -> Climb:
    """A climb from any flows, which it leaves as they are."""
    flows, room = feasible(network, flows)
    ascent = Ascent(network, flows, network.positions(flows), room, meter)
    return Climb(ascent, longest=network.robust_scale)


def robust_objective(network: Network, estimate: Estimate) -> float:
    """See `Certificate`."""
    moved = distances(network.points, network.masses, estimate.guess)
    most = network.masses * (network.robust_scale**2 / 2)
    return estimate.penalty + float(np.minimum(moved, most).sum())
