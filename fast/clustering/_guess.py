"""Guesses at the centroids, and a quick estimate of where their gap lies.

The estimate only steers the solver. `Network.certify` decides.
"""

import math
from typing import NamedTuple

import numpy as np

from proxcert.fast.clustering._ascent import Ascent
from proxcert.model.arrays import EPS, Floats, Indices, Mask
from proxcert.model.jit import kernel, unroll, vector_kernel
from proxcert.model.partition import means, totals

_BINS = 64
_DAMPING = 1.3  # both ends of an edge move at once


class Guess(NamedTuple):
    """Centroids that are constant on clusters."""

    labels: Indices
    centers: Floats

    @classmethod
    def of(cls, ascent: Ascent, labels: Indices) -> "Guess":
        """The means of A(F). That itself has no fused edge, so its gap closes far more slowly."""
        return cls(labels, means(ascent.positions, ascent.wiring.masses, labels))

    @property
    def centroids(self) -> Floats:
        """One row for each node."""
        return self.centers.take(self.labels, axis=0)


class Estimate(NamedTuple):
    """A guess, its gap, each node's share of that, and its penalty with distances capped."""

    guess: Guess
    gap: float
    shares: Floats
    penalty: float


def estimate(ascent: Ascent, guess: Guess, longest: float = math.inf) -> Estimate:
    """``½ Σ m_i ‖a_i − a_i(F)‖² + Σ (c_e ‖z_e‖ − ⟨f_e, z_e⟩)``, less its rounding."""
    wiring, shares = ascent.wiring, distances(ascent.positions, ascent.wiring.masses, guess)
    ascent.meter.work += 0.3 * ascent.n_edges
    rule, columns = (wiring.l1, longest), unroll(ascent.n_columns)
    penalties = wiring.over_edges(
        lambda e: _add_edge_terms(
            (wiring.edges[e], wiring.capacity[e], ascent.flows[e]), guess, rule, shares, columns
        )
    )
    return Estimate(guess, float(shares.sum()), shares, sum(penalties))


def polished(ascent: Ascent, guess: Guess) -> Guess:
    """One of Weiszfeld's steps from the clusters' means, for ℓ2 balls. It about halves the gap.

    A cluster moves by its net force, over its mass plus its edges' curvature ``c_e/‖z_e‖``.
    """
    wiring, columns = ascent.wiring, unroll(ascent.n_columns)
    ascent.meter.work += 0.4 * ascent.n_edges
    stiffness = totals(wiring.masses, guess.labels)
    force = (Guess.of(ascent, guess.labels).centers - guess.centers) * stiffness[:, None]
    _add_forces((wiring.edges, wiring.capacity, ascent.flows), guess, force, stiffness, columns)
    return Guess(guess.labels, guess.centers + force / stiffness[:, None])


def distances(points: Floats, masses: Floats, guess: Guess) -> Floats:
    """``½ m_i ‖a_i − point_i‖²`` for each node."""
    return _distances(points, masses, guess, unroll(points.shape[1]))


@vector_kernel
def _distances(points: Floats, masses: Floats, guess: Guess, unroll: tuple[int, ...]) -> Floats:
    p = len(unroll) if len(unroll) else points.shape[1]
    (labels, centers), shares = guess, np.empty(len(points))
    for i in range(len(points)):
        label, square = np.uint64(labels[i]), 0.0
        for k in range(p):
            square += (centers[label, k] - points[i, k]) ** 2
        shares[i] = masses[i] * square / 2
    return shares


@vector_kernel
def _add_edge_terms(
    links: tuple[Indices, Floats, Floats],
    guess: Guess,
    rule: tuple[bool, float],
    shares: Floats,
    unroll: tuple[int, ...],
) -> float:
    (edges, capacity, flows), (labels, centers), (l1, longest) = links, guess, rule
    p = len(unroll) if len(unroll) else flows.shape[1]
    penalty = 0.0
    for e in range(len(edges)):
        i, j = edges[e, 0], edges[e, 1]
        s, t = np.uint64(labels[i]), np.uint64(labels[j])
        if s != t:
            square = inner = top = 0.0
            for k in range(p):
                z = centers[s, k] - centers[t, k]
                square, inner = square + z * z, inner + z * flows[e, k]
            for k in range(p if l1 else 0):
                top = max(top, abs(centers[s, k] - centers[t, k]))
            length = top if l1 else math.sqrt(square)
            half = max((1 - (8 + p) * EPS) * capacity[e] * length - inner, 0.0) / 2
            shares[i] += half
            shares[j] += half
            penalty += capacity[e] * min(length, longest)
    return penalty


@vector_kernel
def _add_forces(
    links: tuple[Indices, Floats, Floats],
    guess: Guess,
    force: Floats,
    stiffness: Floats,
    unroll: tuple[int, ...],
) -> None:
    (edges, capacity, flows), (labels, centers) = links, guess
    p = len(unroll) if len(unroll) else flows.shape[1]
    for e in range(len(edges)):
        s, t = np.uint64(labels[edges[e, 0]]), np.uint64(labels[edges[e, 1]])
        if s != t:
            square = 1e-300
            for k in range(p):
                square += (centers[s, k] - centers[t, k]) ** 2
            curvature = min(capacity[e] / math.sqrt(square), 1e300)
            stiffness[s] += _DAMPING * curvature
            stiffness[t] += _DAMPING * curvature
            for k in range(p):
                excess = curvature * (centers[s, k] - centers[t, k]) - flows[e, k]
                force[s, k] -= excess
                force[t, k] += excess


@kernel
def negligible(density: Floats, shares: Floats, allowance: float) -> Mask:
    """The items of lowest density, as many as keep the sum of their shares within the allowance."""
    bins, sums = np.empty(len(shares), np.uint8), np.zeros(_BINS)
    scale = len(shares) / allowance
    for i in range(len(shares)):
        level = density[i] * scale  # NaN, from 0 · ∞, must not become an index
        bins[i] = min(2 * math.log2(level) + 16, _BINS - 1.0) if level > 2**-8 else 0
        sums[bins[i]] += shares[i]
    first = 0
    while first < _BINS and allowance >= sums[first]:
        allowance, first = allowance - sums[first], first + 1
    return bins < first
