"""How a solver fared: its gap, and what it screened."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from proxcert.fast import ClusteringPath
from proxcert.model import Solution
from proxcert.plot._inputs import require
from proxcert.plot._style import axes

_MOST_MARKERS = 60


def gap(solution: Solution, *, label: str | None = None, ax: Axes | None = None) -> Axes:
    """Draw the absolute duality gap against the iterations, on a logarithmic axis.

    A gap of exactly 0 has no place on that axis, and is left out.

    Parameters
    ----------
    solution : Solution
        From `fast.solve`, which records its ``history``.
    label : str, optional
        The curve's name in a legend, for comparing solves on the same axes.
    ax : matplotlib.axes.Axes, optional
    """
    require(solution, "solution", Solution)
    if not len(solution.history):
        raise ValueError("solution has no history of its gap; fast.solve records one")
    iterations, gaps = solution.history.T
    ax = axes(ax)
    ax.set(xlabel="iterations", ylabel="duality gap", yscale="log")
    marker = "o" if len(gaps) <= _MOST_MARKERS else ""
    ax.plot(iterations[gaps > 0], gaps[gaps > 0], marker=marker, markersize=3.5, label=label)
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
    if label:
        ax.legend(loc="best")
    return ax


def rejection(path: ClusteringPath, *, label: str | None = None, ax: Axes | None = None) -> Axes:
    """Draw the rejection ratio against λ: the screened edges over the fused edges.

    The curve has a break where nothing is fused, at λ = 0, and where the start already met the
    tolerance, since a λ that needs no step screens nothing. It is 0 where a rule proved too few
    edges to be worth contracting. Edges contracted on a guess do not count, so solve with
    ``method="admm"`` and a ``screening`` rule to see that rule's work.

    Parameters
    ----------
    path : ClusteringPath
    label : str, optional
        The curve's name in a legend, for comparing rules on the same axes.
    ax : matplotlib.axes.Axes, optional
    """
    require(path, "path", ClusteringPath)
    lambdas, order = np.unique(path.lambdas, return_index=True)
    lambdas, order = lambdas[lambdas > 0], order[lambdas > 0]
    ends = path.problem.graph.edges[path.problem.graph.weights > 0].T
    fused = np.array([np.count_nonzero(np.equal(*path.labels(i)[ends])) for i in order])
    ratios = path.n_screened[order] / np.where(
        (fused > 0) & (path.n_iter[order] > 0), fused, np.nan
    )
    ax = axes(ax)
    ax.set(xlabel="λ", xscale="log", ylabel="screened edges / fused edges", ylim=(-0.03, 1.03))
    ax.plot(lambdas, ratios, marker="o", markersize=3.5, label=label)
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    if label:
        ax.legend(loc="best")
    return ax
