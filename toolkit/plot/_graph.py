"""A problem's graph, with the state of each edge."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from proxcert.fast import PartitionProof
from proxcert.model import ClusteringProblem, ClusteringSolution
from proxcert.plot._inputs import require, sample
from proxcert.plot._plane import Plane
from proxcert.plot._style import INK, axes, dot_area

_COLORS = {"fused": "#56b4e9", "active": "#d55e00", "undecided": "black"}


def graph(
    problem: ClusteringProblem,
    result: PartitionProof | ClusteringSolution,
    *,
    max_edges: int = 20_000,
    ax: Axes | None = None,
) -> Axes:
    """Draw the graph's fused, active and undecided edges at one λ.

    Points are placed as in `clusterpath`; a single feature is drawn against the row number.

    Parameters
    ----------
    problem : ClusteringProblem
    result : PartitionProof or ClusteringSolution
        Of that problem. A solution decides every edge, but only to its tolerance.
    max_edges : int
        Past this many edges of one state, draw a fixed sample of them, and as many points. The
        legend counts all edges.
    ax : matplotlib.axes.Axes, optional
    """
    require(problem, "problem", ClusteringProblem)
    require(result, "result", PartitionProof, ClusteringSolution)
    solution = result.solution if isinstance(result, PartitionProof) else result
    edges, (n, p) = problem.graph.edges, problem.X.shape
    if (len(solution.labels), len(solution.flows)) != (n, len(edges)):
        raise ValueError(
            f"result has {len(solution.labels)} points and {len(solution.flows)} edges, "
            f"but problem has {n} and {len(edges)}"
        )
    if isinstance(result, PartitionProof):
        states = {"fused": result.fused, "active": result.active, "undecided": result.undecided}
        basis = "by proof"
    else:
        same, present = np.equal(*solution.labels[edges.T]), problem.graph.weights > 0
        states, basis = {"fused": same & present, "active": ~same & present}, "to tolerance"

    plane = Plane(problem.X)
    points, ax = plane(problem.X), axes(ax)
    if p == 1:
        points[:, 1] = np.arange(n)
        ax.set_ylabel("row")
    notes, width = [], float(np.clip(25 / np.sqrt(len(edges) or 1), 0.6, 2))
    for name, state in states.items():
        chosen = edges[state & plane.near[edges].all(axis=1)]
        if len(chosen) > max_edges:
            notes.append(f"{max_edges:,} of the {name} edges shown")
            chosen = chosen[sample(np.zeros(len(chosen), int), max_edges, "max_edges")]
        label = f"{name} ({state.sum():,})"
        ax.add_collection(
            LineCollection(list(points[chosen]), color=_COLORS[name], lw=width, label=label)
        )
    near = points[plane.near]
    x, y = near[sample(np.zeros(len(near), int), max_edges, "max_edges")].T
    ax.scatter(x, y, min(1000 / len(x), dot_area(len(x))), color=INK, lw=0, zorder=3)
    legend = ax.legend(loc="best", title=f"λ = {solution.lam:.3g}, {basis}", fontsize="small")
    for line in legend.get_lines():
        line.set_linewidth(2)
    plane.label(ax, notes)
    return ax
