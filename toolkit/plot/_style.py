"""What the pictures share: axes, colours and marks."""

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba, to_rgba_array

from proxcert.model.arrays import Floats, Indices

INK, PALE = to_rgba("0.25"), to_rgba("0.72")
# Strong colours first, and no grey, which stands for no cluster.
_PALETTE = to_rgba_array([colormaps["tab20"](i) for i in [*range(0, 20, 2), *range(1, 20, 2)]])
_PALETTE = np.delete(_PALETTE, [7, 17], axis=0)
MOST_BADGES = len(_PALETTE)


def axes(ax: Axes | None) -> Axes:
    """``ax``, or the axes of a new pyplot figure."""
    if ax is None:
        from matplotlib import pyplot  # picks a backend, which a bare Figure does not need

        return pyplot.figure(layout="constrained").add_subplot()
    if not isinstance(ax, Axes):
        raise TypeError(f"ax must be one matplotlib Axes, not {type(ax).__name__}")
    return ax


def colors(labels: Indices) -> Floats:
    """An RGBA row for each label; −1 is grey."""
    return np.where(labels[:, None] < 0, PALE, _PALETTE[labels % len(_PALETTE)])


def badge(ax: Axes, x: float, y: float, label: int) -> None:
    """A cluster's number in a ring of its colour."""
    ring = {"boxstyle": "circle,pad=0.25", "fc": "white", "ec": _PALETTE[label], "lw": 1.5}
    ax.text(x, y, str(label), ha="center", va="center", size=8, color=INK, bbox=ring, zorder=5)


def dot_area(n_points: int) -> float:
    """A marker size that shrinks as the picture fills."""
    return float(np.clip(250 / np.sqrt(n_points), 3, 30))


def share(shown: int, total: int, things: str) -> str:
    """A count for a label, which owns up to a sample."""
    return f"{things} ({shown:,} of {total:,} shown)" if shown < total else things
