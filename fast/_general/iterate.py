"""What a method for a `SumOfNorms` yields."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from proxcert.fast._run import Iterate
from proxcert.model.arrays import Mask


@dataclass(frozen=True)
class GroupIterate(Iterate):
    """An `Iterate` with all flows end to end, and each term's groups that are zero."""

    zeros: Sequence[Mask] = field(kw_only=True)
