"""The tree of merges, with λ as its height."""

from collections.abc import Iterable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from numpy.typing import ArrayLike

from proxcert.clustering._hierarchy import nested
from proxcert.model.partition import first_members
from proxcert.plot._inputs import as_names, sample
from proxcert.plot._style import axes, badge, colors, share
from proxcert.plot._tree import Source, Tree, branch_styles

_MOST_ROWS, _MOST_NAMED_ROWS, _LONGEST_NAME = 200, 50, 24


def dendrogram(
    source: Source,
    *,
    names: Iterable[object] | None = None,
    labels: ArrayLike | None = None,
    max_rows: int | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw which rows merge at which λ, on a logarithmic axis.

    As in ``linkage_``, two rows join at the λ after which they never part. Branches that never
    join run to the top. A model's clusters are numbered where they were cut. Rows attached after
    the cut have pale branches, and the strip at the foot shows every row's label.

    Parameters
    ----------
    source : fitted ConvexClustering, ClusteringPath or SumOfNormsPath
    names : iterable of length n, optional
        The rows' names, drawn as plain text and shortened to 24 characters.
    labels : array_like of shape (n,), optional
        Integers to colour by, with −1 for grey. By default, a model's own clusters.
    max_rows : int, optional
        Past this many rows, draw the tree of a fixed sample that takes from every cluster. The
        default is 200, or 50 with names.
    ax : matplotlib.axes.Axes, optional
    """
    tree = Tree(source, labels)
    n = len(tree.labels)
    texts = None if names is None else as_names(names, n, "row")
    if max_rows is None:
        max_rows = _MOST_NAMED_ROWS if texts else _MOST_ROWS
    rows = sample(tree.core, max_rows)
    levels, ax = nested(tree.partitions(rows)), axes(ax)

    # Siblings stand side by side, the largest first.
    order = np.lexsort([key for parts in levels for key in (parts, -np.bincount(parts)[parts])])
    rows, levels = rows[order], [parts[order] for parts in levels]
    core, leaves = tree.core[rows], np.arange(len(rows))
    levels = [leaves, *levels]
    places = [(np.bincount(parts, leaves) / np.bincount(parts))[parts] for parts in levels]
    merges = tree.heights[np.diff([parts.max() for parts in levels]) < 0]
    lowest = min([*merges[:1], *tree.heights[list(tree.cuts.values())]], default=tree.heights[0])
    margin = max(tree.heights[-1] / lowest, 10) ** 0.06
    foot, top = lowest / margin, tree.heights[-1] * margin

    # A branch rises from where it formed to where it grows, and then turns to its parent.
    branches, formed = [], np.full(len(rows), foot)
    for k, height in enumerate([*tree.heights, top]):
        parts, above = levels[k], min(k + 1, len(levels) - 1)
        grown = np.bincount(levels[above])[levels[above]] > np.bincount(parts)[parts]
        ends, first = grown | (above == k), first_members(parts)
        for row, color, width in zip(first, *branch_styles(parts, core), strict=True):
            if ends[row]:
                x, parent = places[k][row], places[above][row]
                branches.append(([(x, formed[row]), (x, height), (parent, height)], color, width))
        formed[ends] = height
    lines, line_colors, widths = zip(*sorted(branches, key=lambda each: each[2]), strict=True)
    ax.set(yscale="log", ylabel="λ", xlabel=share(len(rows), n, "rows"))
    ax.add_collection(LineCollection(lines, colors=line_colors, linewidths=widths))

    base = foot / margin**0.5
    ax.bar(leaves, foot - base, 1, base, color=colors(tree.labels[rows]), linewidth=0)
    for label, level in tree.cuts.items():
        for row in np.flatnonzero(core == label)[:1]:
            badge(ax, places[level + 1][row], tree.heights[level], label)
    ax.set(ylim=(base, top), xticks=[], xmargin=0.02)
    if texts:
        shown = [_shortened(texts[row]) for row in rows]
        size = np.clip(ax.bbox.width * 72 / ax.figure.dpi / len(rows), 4, 9)
        ax.set_xticks(leaves, shown, rotation=90, size=size, parse_math=False, usetex=False)
    return ax


def _shortened(name: str) -> str:
    name = " ".join(name.split())
    return name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 1] + "…"
