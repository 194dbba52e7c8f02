"""Which solver on graphs suits a `SumOfNorms`, if any."""

from proxcert.fast._general.graphs.checkerboard import Checkerboard
from proxcert.fast._general.graphs.clustering import AsClustering
from proxcert.fast._general.graphs.proximal_gradient import ProximalGradient
from proxcert.fast._general.graphs.structure import sides_of
from proxcert.model import SumOfNorms

Route = AsClustering | ProximalGradient | Checkerboard

NEEDS = (
    "terms that form one graph, with a smooth built-in loss, or ℓ2 terms on both sides, with a "
    "squared loss of equal weights; and no design, bounds, offsets or fixed weights"
)


def route_of(problem: SumOfNorms) -> Route | None:
    """The first that supports the problem."""
    match sides := sides_of(problem):
        case [side] if not side.is_grounded:
            kinds = (AsClustering, ProximalGradient)
            return next(
                (kind(problem, side) for kind in kinds if kind.supports(problem, side)), None
            )
        case [_, _] if Checkerboard.supports(problem, sides):
            return Checkerboard(problem, sides)
    return None
