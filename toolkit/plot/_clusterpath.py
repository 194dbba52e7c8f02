"""The way that each point's centroid travels as λ grows."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from numpy.typing import ArrayLike

from proxcert.plot._inputs import sample
from proxcert.plot._plane import Plane
from proxcert.plot._style import INK, axes, badge, colors, dot_area
from proxcert.plot._tree import Source, Tree, branch_styles


def clusterpath(
    source: Source, *, labels: ArrayLike | None = None, max_rows: int = 1500, ax: Axes | None = None
) -> Axes:
    """Draw the points, and the lines along which their centroids move and fuse as λ grows.

    Lines are straight between the path's levels, and thicken with the points that they carry. A
    model's clusters are numbered, and rows attached after the cut are hollow.

    More than two features are projected on two principal components, and a single one is drawn
    against λ. Missing values are filled in from the lowest level. Up to five far outliers are left
    out, with a note.

    Parameters
    ----------
    source : fitted ConvexClustering, ClusteringPath or SumOfNormsPath
    labels : array_like of shape (n,), optional
        Integers to colour by, with −1 for grey. By default, a model's own clusters.
    max_rows : int
        Past this many rows, draw a fixed sample that takes from every cluster.
    ax : matplotlib.axes.Axes, optional
    """
    tree = Tree(source, labels)
    X = tree.points()
    plane = Plane(X, getattr(source, "feature_names_in_", None))
    near = np.flatnonzero(plane.near)
    rows = near[sample(tree.core[near], max_rows)]
    core, ax = tree.core[rows], axes(ax)

    partitions = [np.arange(len(rows)), *tree.partitions(rows)]
    stops = np.array(
        [plane(X[rows]), *(plane(tree.centroids(k, rows)) for k in range(len(tree.heights)))]
    )
    if X.shape[1] == 1:
        stops[:, :, 1] = np.append(tree.heights[0] / 2, tree.heights)[:, None]
        ax.set(yscale="log", ylabel="λ")

    steps = []
    for k, parts in enumerate(partitions[:-1]):
        # Points that are together at both ends of a step share one segment.
        movers = np.unique(parts * len(rows) + partitions[k + 1], return_index=True)[1]
        color, width = (style[parts[movers]] for style in branch_styles(parts, core))
        steps.append((stops[k : k + 2, movers].swapaxes(0, 1), color, width))
    segments, color, width = map(np.concatenate, zip(*steps, strict=True))
    ax.add_collection(
        LineCollection(list(segments), colors=color, linewidths=width, capstyle="round", zorder=2)
    )

    edge, attached = colors(tree.labels[rows]), tree.labels[rows] != core
    face = np.where(attached[:, None], 1.0, edge)
    x, y = stops[0].T
    ax.scatter(x, y, dot_area(len(rows)), fc=face, ec=edge, lw=0.8, alpha=0.6, zorder=1)
    # Clusters are about to meet where they are cut, so each is numbered where most of it has fused.
    for label in tree.cuts:
        members = np.flatnonzero(core == label)
        for parts, stop in zip(partitions, stops, strict=True):
            trunk = members[parts[members] == np.bincount(parts[members], minlength=1).argmax()]
            if len(trunk) > 0.75 * len(members):
                badge(ax, stop[trunk[0], 0], stop[trunk[0], 1], label)
                break
    if attached.any():
        ring = ax.scatter([], [], 20, fc="white", ec=INK, lw=0.8)
        ax.legend([ring], ["attached after the cut"], loc="best", fontsize="small", handlelength=1)
    plane.label(ax, [f"{len(rows):,} of {len(X):,} rows shown"] * (len(rows) < len(near)))
    return ax
