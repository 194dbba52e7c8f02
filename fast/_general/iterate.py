"""What a method for a `SumOfNorms` yields."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from proxcert.fast._run import Iterate
from proxcert.model.arrays import Floats, Mask


@dataclass(frozen=True)
class GroupIterate(Iterate):
    """An `Iterate` with all flows end to end, and each term's groups that are zero."""

    zeros: Sequence[Mask] = field(kw_only=True)


def zero_rows(tables: Iterable[Floats]) -> list[Mask]:
    """For each term's table, the groups that are exactly zero."""
    return [np.logical_not(table.any(axis=1)) for table in tables]
