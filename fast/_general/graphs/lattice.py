"""Isotropic total variation on a grid, by accelerated projected gradient ascent on the dual.

On a grid, each group holds one node's differences to the nodes a few fixed strides ahead. A step
then runs along arrays with no index to look up, tens of times as fast as a sweep of a graph.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np

from proxcert.fast._general.context import Context, GroupIterate, GroupStart
from proxcert.fast._run import Settings
from proxcert.model import SumOfNorms
from proxcert.model.arrays import Floats, Indices
from proxcert.model.balance import Dual
from proxcert.model.fenchel import Judge
from proxcert.model.jit import inline_kernel, kernel, unroll
from proxcert.model.lanes import Tile, block, get, put, starts, total
from proxcert.model.losses import Squared
from proxcert.model.term import Part

_MOST_STRIDES = 4
_WIDTH = 8  # nodes at a time
_TILE: Tile = ((0,) * _WIDTH, (0,), (0,))
_CHUNK = 264  # nodes, or enough such to span the longest stride
_BATCH = 8  # steps that follow each other through the arrays, so that those are read once
_FIRST_LOOK, _DECAY = 64, 3  # steps; and the power of their number by which the gap then falls
_SLACK = 1 - 1e-9  # of its capacity; a group with a smaller flow is taken to be zero


class Slots(NamedTuple):
    """For each row of a part, the node it starts at, its stride's number, and its scale."""

    nodes: Indices
    strides: Indices
    scales: Floats


class Lattice:
    """A problem whose groups are the differences at the nodes of a grid."""

    sides = ()

    def __init__(self, problem: SumOfNorms, strides: Indices, slots: list[Slots]) -> None:
        self._problem, self._strides, self._slots = problem, strides, slots
        self._chunk = _CHUNK * math.ceil(strides.max() / _CHUNK)
        n, self._mass = len(problem.X), float(problem.loss_weights[0, 0])
        size = self._chunk * (math.ceil(n / self._chunk) + 2)  # with a chunk of zeros at each end
        self._nodes = slice(self._chunk, self._chunk + n)
        self._points, self._weights = np.zeros((problem.shape[1], size)), np.zeros(size)
        self._points[:, self._nodes], self._steps = problem.X.T, np.zeros((len(strides), size))
        for part, (nodes, numbers, scales) in zip(problem.parts, slots, strict=True):
            used = scales != 0
            self._steps[numbers[used], nodes[used] + self._chunk] = 1 / (4 * len(strides))
            weights = part.spread(part.weights)[:, 0] * np.abs(scales) / self._mass
            self._weights[nodes[used] + self._chunk] = weights[used]

    @classmethod
    def of(cls, problem: SumOfNorms) -> Self | None:
        """If the loss is squared, and the weights and bounds are the same for all entries."""
        tables = (problem.loss_weights, problem.low, problem.high)
        if problem.loss != Squared() or problem.misfit.is_coupled or not problem.parts:
            return None
        if not all((each == each[0, 0]).all() for each in tables) or problem.missing.any():
            return None
        anchors = [_anchors(part) for part in problem.parts]
        if any(each is None for each in anchors):
            return None
        if (
            np.bincount(np.concatenate([each for each in anchors if each is not None])).max(
                initial=0
            )
            > 1
        ):
            return None
        pairs = [part.operator.pairs for part in problem.parts]
        spans = [(ends[:, 1] - ends[:, 0]) for ends, _ in pairs]
        strides = np.flatnonzero(np.bincount(np.concatenate(spans))[1:]) + 1
        if not 1 < len(strides) <= _MOST_STRIDES:
            return None
        slots = [
            Slots(ends[:, 0] * (span > 0), strides.searchsorted(span), scales)
            for (ends, scales), span in zip(pairs, spans, strict=True)
        ]
        places = [(nodes * len(strides) + numbers)[scales != 0] for nodes, numbers, scales in slots]
        return (
            cls(problem, strides, slots) if np.bincount(np.concatenate(places)).max() == 1 else None
        )

    def __call__(
        self, context: Context, lam: float, start: GroupStart, settings: Settings
    ) -> Iterator[GroupIterate]:
        """The start, and then an iterate each time that the gap may have closed."""
        problem, judge, chunk = self._problem, context.judge(lam), self._chunk
        flows = np.zeros((len(self._strides), *self._points.shape))
        given = judge.within(Dual(start.flows(problem))).flows
        for part, (nodes, numbers, scales), F in zip(
            problem.parts, self._slots, given, strict=True
        ):
            used = scales != 0
            values = part.ungrouped(F) * (scales / self._mass)[:, None]
            flows[numbers[used], :, nodes[used] + chunk] = values[used]
        capacity, bounds = (
            lam * self._weights,
            (float(problem.low[0, 0]), float(problem.high[0, 0])),
        )
        grid = (self._points.ravel(), tuple(self._strides.tolist()), self._steps.ravel(), capacity)
        state, age, n_iter, due = (
            (flows.ravel(), flows.flatten(), np.zeros(self._points.size)),
            0,
            0,
            _FIRST_LOOK,
        )
        while True:
            while n_iter < min(due, settings.max_iter):
                count = min(_BATCH, settings.max_iter - n_iter)
                age, n_iter = (
                    _advance(grid, bounds, state, age, count, chunk, unroll(problem.shape[1])),
                    n_iter + count,
                )
            yield (iterate := self._judged(context, judge, flows, settings.tol, n_iter))
            found = iterate.certificate
            excess = found.reducible_gap / (settings.tol * found.robust_objective + 1e-300)
            due = int(n_iter * min(max(excess ** (1 / _DECAY), 1.2), 3))

    def _judged(
        self, context: Context, judge: Judge, flows: Floats, tol: float, n_iter: int
    ) -> GroupIterate:
        problem, parts, zeros = self._problem, [], []
        A = problem.X.copy()
        triples = zip(problem.parts, self._slots, judge.capacities, strict=True)
        for part, (nodes, numbers, scales), capacity in triples:
            F = (
                flows[numbers, :, nodes + self._chunk]
                * (self._mass / np.where(scales, scales, np.inf))[:, None]
            )
            A -= part.operator.adjoint(F) / self._mass
            parts.append(part.grouped(F))
            zeros.append(part.norm.sizes(parts[-1], dual=True) < _SLACK * capacity)
        return context.iterate(judge, (A, Dual(parts), zeros), tol, n_iter, strict=True)


def _anchors(part: Part) -> Indices | None:
    """The node at which each group's rows start, if they are differences of one scale that do."""
    term, (ends, scales) = part.term, part.operator.pairs
    is_round = part.norm.exponent == 2 or (part.norm.exponent and part.shape[1] == 1)
    if not is_round or term.on != "rows" or term.across or term.fixed or part.offset is not None:
        return None
    sizes, used = np.abs(scales).reshape(part.shape[0], -1), scales != 0
    nodes = np.where(used, ends[:, 0], -1).reshape(sizes.shape)
    anchors, scale = nodes.max(axis=1), sizes.max(axis=1, keepdims=True)
    is_alike = (sizes == 0) | ((sizes == scale) & (nodes == anchors[:, None]))
    return anchors[anchors >= 0] if is_alike.all() and (part.operator.lengths != 1).all() else None


@kernel
def _advance(
    grid: tuple[Floats, tuple[int, ...], Floats, Floats],
    bounds: tuple[float, float],
    state: tuple[Floats, Floats, Floats],
    age: int,
    count: int,
    chunk: int,
    unroll: tuple[int, ...],
) -> int:
    """So many steps with Nesterov's momentum, each a chunk behind the one before.

    Tables lie flat, a stride and a column after another. The state has the flows, the same after
    momentum, and the positions of those. Returns the steps
    since the last restart, which comes when a batch has pushed against its momentum.
    """
    (points, strides, steps, capacity), (low, high), (flows, ahead, positions) = grid, bounds, state
    size, agreement = len(capacity), 0.0
    p = len(unroll) if len(unroll) else len(points) // size
    wanted = np.empty(_WIDTH * len(strides) * p)
    for front in range(0, size + (count - 1) * chunk, chunk):
        for turn in range(count):
            first, momentum = front - turn * chunk, (age + turn) / (age + turn + 3)
            if first < 0 or first + chunk >= size:
                continue
            # The next chunk's positions, which this one's edges reach.
            for node in starts(first + chunk, first + 2 * chunk, _TILE):
                for k in range(p):
                    a = get(points, _at(k * size + node), 0)
                    for s in range(len(strides)):
                        e = (s * p + k) * size + node
                        a += get(ahead, _at(e - strides[s]), 0) - get(ahead, _at(e), 0)
                    put(positions, _at(k * size + node), 0, min(max(a, low), high))
            for node in starts(first, first + chunk, _TILE):
                square = 1e-300
                for s in range(len(strides)):
                    for k in range(p):
                        i, e = k * size + node, (s * p + k) * size + node
                        z = get(positions, _at(i), 0) - get(positions, _at(i + strides[s]), 0)
                        w = get(ahead, _at(e), 0) + get(steps, _at(s * size + node), 0) * z
                        square += w * put(wanted, _at(_WIDTH * (s * p + k)), 0, w)
                shrink = min(get(capacity, _at(node), 0) / math.sqrt(square), 1.0)
                for plane in range(len(strides) * p):
                    own, new = (
                        _at(plane * size + node),
                        shrink * get(wanted, _at(_WIDTH * plane), 0),
                    )
                    change = new - get(flows, own, 0)
                    agreement += (new - get(ahead, own, 0)) * change
                    put(ahead, own, 0, put(flows, own, 0, new) + momentum * change)
    return age + count if total(agreement) >= 0 else 0


@inline_kernel
def _at(place: int) -> int:
    return block(place, place + _WIDTH, _TILE)
