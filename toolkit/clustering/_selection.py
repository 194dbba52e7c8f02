"""Choose clusters from the tree of a path, when their number is not given."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from proxcert.clustering._cuts import Pick
from proxcert.clustering._density import Density
from proxcert.model.arrays import Floats, Indices
from proxcert.model.partition import first_members

_DEEP = 0.3  # a valley, in log density, that chance seldom leaves
_LASTING = 3.0  # a lifetime, in log λ, that chance seldom gives in many dimensions
_CHANCE_LIFETIME = 2.0  # in few dimensions
_LIFETIME_AS_DEPTH = 0.1


@dataclass(eq=False)
class _Branch:
    """A cluster, from where it forms to where it meets another."""

    children: list["_Branch"]
    level: int = 0
    label: int = 0
    size: float = 0.0
    stability: float = 0.0  # ∫ size d(log λ)
    clear: bool = False  # surely a cluster
    plausible: bool = True

    @property
    def lifetime(self) -> float:
        return self.stability / self.size


@dataclass
class _Choice:
    """Disjoint clusters, and whether they are clearly apart."""

    branches: list[_Branch] = field(default_factory=list)
    firm: bool = False

    @property
    def stability(self) -> float:
        return sum(branch.stability for branch in self.branches)


def select(
    levels: Sequence[Indices],
    lambdas: Floats,
    masses: Floats,
    least: float,
    density: Density | None,
) -> list[Pick]:
    """The finest clusters that are clearly apart; failing those, the most stable plausible ones.

    A cluster of the nested ``levels`` counts if its ``masses`` add up to ``least``.
    """
    ends = _grow(levels, lambdas, masses, least)
    if not ends:
        return [Pick(len(levels) - 1, np.flatnonzero(masses))]
    root = ends[0] if len(ends) == 1 else _Branch(ends)
    below = list(_descend(root))[1:]
    _weigh(below, levels, density)
    if len(ends) > 1:
        for end in ends:  # these never merge
            end.clear = True

    # Inside a clear cluster, a merely plausible part is taken for chance.
    strict = set()
    for branch in below:
        if branch.clear or branch in strict:
            strict |= {branch, *branch.children}
    choices: dict[_Branch, _Choice] = {}
    for branch in [*reversed(below), root]:
        parts = _combine(branch.children, choices, branch in strict)
        better = parts.firm or branch is root or parts.stability > branch.stability
        choices[branch] = parts if len(parts.branches) > 1 and better else _Choice([branch])
    return [
        Pick(b.level, np.flatnonzero(levels[b.level] == b.label)) for b in choices[root].branches
    ]


def _grow(
    levels: Sequence[Indices], lambdas: Floats, masses: Floats, least: float
) -> list[_Branch]:
    """The branches of the last level."""
    # A level lasts until the next. Nothing has formed in the first, and the last never ends.
    spans = np.zeros(len(levels))
    spans[1:-1] = np.diff(np.log(lambdas[1:]))
    branches: dict[int, _Branch] = {}  # by a point of the cluster
    for level, labels in enumerate(levels):
        sizes, points = np.bincount(labels, masses), first_members(labels)
        parts: dict[int, list[_Branch]] = {
            label: [] for label in np.flatnonzero(sizes >= least).tolist()
        }
        for point, branch in branches.items():
            parts[labels[point]].append(branch)
        branches = {}
        for label, below in parts.items():
            branch = below[0] if len(below) == 1 else _Branch(below)
            branch.level, branch.label, branch.size = level, label, sizes[label]
            branch.stability += sizes[label] * spans[level]
            branches[points[label]] = branch
    return list(branches.values())


def _descend(root: _Branch) -> Iterator[_Branch]:
    """Parents before their children."""
    waiting = [root]
    while waiting:
        yield (branch := waiting.pop())
        waiting += branch.children


def _weigh(branches: list[_Branch], levels: Sequence[Indices], density: Density | None) -> None:
    """Mark the branches that are clear, and those that are plausible."""
    if density is None:
        for branch in branches:
            branch.clear = branch.lifetime > _LASTING
        return
    used = sorted({branch.level for branch in branches})
    passes = dict(zip(used, density.passes([levels[level] for level in used]), strict=True))
    for branch in branches:
        members = np.flatnonzero(levels[branch.level] == branch.label)
        depth = np.median(density.heights[members]) - passes[branch.level][branch.label]
        branch.clear = depth > _DEEP + np.median(density.thinness[members])
        branch.plausible = depth + _LIFETIME_AS_DEPTH * (branch.lifetime - _CHANCE_LIFETIME) > 0


def _combine(children: list[_Branch], choices: dict[_Branch, _Choice], strict: bool) -> _Choice:
    """The children's choices together, less those that look like chance."""
    combined, n_clear = _Choice(), 0
    for child in children:
        choice = choices[child]
        clear = choice.firm or child.clear
        if clear or (not strict and (len(choice.branches) > 1 or child.plausible)):
            combined.branches += choice.branches
        n_clear += clear
        combined.firm |= choice.firm or n_clear > 1
    return combined
