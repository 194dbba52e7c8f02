"""The parts that `parts` measures, and how each is switched off.

A switch replaces private names of the package, so it has to follow when those change.
"""

import math
from typing import NamedTuple

import parts_workloads as work
from parts_stand_ins import KDTreeBallSearch, QdldlFactor

from proxcert._numerics.compiled.lanes import SCALAR

CLUSTERING = "proxcert.fast._clustering"
MULTILEVEL = f"{CLUSTERING}.methods.multilevel"
PATHS = f"{CLUSTERING}.paths"
ROUTES = "proxcert.fast._general.routes"
WORKING_SET = f"{ROUTES}.working_set"
EVIDENCE = "proxcert.clustering._cut.evidence"
FACTORS = "proxcert._numerics.linear.factors"


class Part(NamedTuple):
    """A part of the solvers that can be switched off.

    Attributes
    ----------
    instead : str
        What does the work without it.
    switch : dict
        The replacement for each dotted name.
    probes : list of str
        The dotted names of functions that run only when the part is used.
    """

    name: str
    instead: str
    switch: dict[str, object]
    probes: list[str]
    workloads: list[work.Workload]


def always(value):
    """A function that returns this value, whatever it is given."""
    return lambda *arguments, **options: value


def route(name, class_name, instead, workload):
    """A structured route. Its switch removes every route, or another could take the problem."""
    return Part(
        name=f"the route for {name}",
        instead=instead,
        switch={f"{ROUTES}.choice.ROUTES": ()},
        probes=[f"{ROUTES}.choice.{class_name}.__call__"],
        workloads=[workload],
    )


def unmended_flows(span, network, lam):
    """The mixed flows of a span, as they are."""
    return span._mixture.predict(lam).dual


USERS_OF_TILES = (
    f"{MULTILEVEL}.ascent",
    f"{MULTILEVEL}.polish",
    f"{MULTILEVEL}.primal",
    "proxcert.fast._network.network",
    "proxcert.model.clustering.gap",
)

PARTS = [
    Part(
        name="tree DP",
        instead="minimum cuts",
        switch={f"{CLUSTERING}.solver.TreeDP.supports": always(False)},
        probes=[f"{CLUSTERING}.solver.TreeDP.solve"],
        workloads=[work.CHAIN],
    ),
    Part(
        name="minimum cuts",
        instead="the multilevel method",
        switch={f"{CLUSTERING}.solver.is_separable": always(False)},
        probes=[f"{CLUSTERING}.methods.min_cuts.min_cuts"],
        workloads=[work.GRID],
    ),
    Part(
        name="the polish",
        instead="more sweeps",
        switch={f"{MULTILEVEL}.graph_driver.GraphDriver._polish": lambda self, estimate: estimate},
        probes=[f"{MULTILEVEL}.graph_driver.polished"],
        workloads=[work.GEOMETRIC_PATH, work.LARGE_PATH],
    ),
    Part(
        name="the repair",
        instead="more sweeps",
        switch={f"{MULTILEVEL}.graph_driver.GraphDriver._repair": always(None)},
        probes=[f"{MULTILEVEL}.graph_driver.region_to_repair"],
        workloads=[work.COLD_MOONS, work.LARGE_PATH],
    ),
    Part(
        name="stars in the balance",
        instead="more sweeps",
        switch={f"{MULTILEVEL}.balance._correct_on_stars": always(None)},
        probes=[f"{MULTILEVEL}.balance.tree_labels"],
        workloads=[work.GEOMETRIC_PATH, work.L1_PATH],
    ),
    Part(
        name="local sweeps",
        instead="sweeps of whole clusters",
        switch={f"{MULTILEVEL}.balance.sweep_locally": always(False)},
        probes=[f"{MULTILEVEL}.local_sweeps.Subgraph"],
        workloads=[work.LARGE_PATH],
    ),
    Part(
        name="vector lanes",
        instead="one number at a time",
        switch={f"{module}.tile_for": always(SCALAR) for module in USERS_OF_TILES},
        probes=["proxcert._numerics.compiled.lanes.tile_of"],
        workloads=[work.GEOMETRIC_PATH, work.DIGITS_PATH],
    ),
    Part(
        name="leaps",
        instead="a full solve at each λ",
        switch={f"{PATHS}.leaps.supports_leaps": always(False)},
        probes=[f"{PATHS}.leaps.Leaps._up_to"],
        workloads=[work.EVEN_PATH],
    ),
    Part(
        name="lasting proofs",
        instead="leaps",
        switch={f"{PATHS}.certified._allows_proofs": always(False)},
        probes=[f"{PATHS}.certified._on_remainder"],
        workloads=[work.WHOLE_EVEN_PATH],
    ),
    Part(
        name="mended borders",
        instead="chords alone",
        switch={f"{PATHS}.span.Span._mended_flows": unmended_flows},
        probes=[f"{PATHS}.span.Subgraph"],
        workloads=[work.EVEN_PATH],
    ),
    route("plain clustering", "AsClustering", "ADMM", work.PLAIN_SUM_OF_NORMS),
    route("another loss", "ProximalGradient", "ADMM", work.HUBER),
    route("a graph on each side", "Checkerboard", "ADMM", work.BICLUSTERING),
    route("a grid", "Lattice", "the interior-point method", work.IMAGE),
    route("a wide design", "ProximalPoint", "the interior-point method", work.FUSED_LASSO),
    Part(
        name="the working sets",
        instead="the interior-point method",
        switch={f"{WORKING_SET}.WorkingSets.of": always(None)},
        probes=[f"{WORKING_SET}.WorkingSets.__call__"],
        workloads=[work.LASSO],
    ),
    Part(
        name="Newton's method on a working set",
        instead="coordinate descent alone",
        switch={f"{WORKING_SET}.subproblem.newton_cost": always(math.inf)},
        probes=[f"{WORKING_SET}.subproblem.newton_points"],
        workloads=[work.DENSE_LASSO],
    ),
    Part(
        name="the Gram matrix of a working set",
        instead="descent by rows alone",
        switch={
            f"{WORKING_SET}.subproblem.gram_cost": always(math.inf),
            f"{WORKING_SET}.subproblem.newton_cost": always(math.inf),
        },
        probes=[f"{WORKING_SET}.hessian.Gram.of"],
        workloads=[work.TALL_LASSO_PATH],
    ),
    Part(
        name="the skeleton of a table",
        instead="the whole table",
        switch={f"{ROUTES}.checkerboard.Skeleton.supports": always(False)},
        probes=[f"{ROUTES}.checkerboard.Skeleton.solve"],
        workloads=[work.TABLE_PATH],
    ),
    Part(
        name="Givens rotations",
        instead="our Cholesky factor",
        switch={f"{FACTORS}.factor.banded_factor": always(None)},
        probes=[f"{FACTORS}.banded.BandedFactor.inverse"],
        workloads=[work.TREND],
    ),
    Part(
        name="our Cholesky factor",
        instead="QDLDL",
        switch={f"{FACTORS}.factor.SparseCholesky": QdldlFactor},
        probes=[f"{FACTORS}.cholesky.SparseCholesky.inverse"],
        workloads=[work.NETWORK_LASSO, work.PLANAR_HUBER],
    ),
    Part(
        name="the outline",
        instead="a plain uncertified path",
        switch={f"{PATHS}.outline._FEW": math.inf},
        probes=[f"{PATHS}.outline._rough_levels"],
        workloads=[work.MOONS_FIT],
    ),
    Part(
        name="dense neighbour search",
        instead="SciPy's k-d tree",
        switch={"proxcert._neighbors.search.queries._MOST_TREE_WORK": math.inf},
        probes=["proxcert._neighbors.search.cells.Cells.search"],
        workloads=[work.NEIGHBORS],
    ),
    Part(
        name="our ball tree",
        instead="SciPy's k-d tree",
        switch={f"{EVIDENCE}.valley_in_space.BallSearch": KDTreeBallSearch},
        probes=[f"{EVIDENCE}.balls.BallSearch.nearest"],
        workloads=[work.MOONS_FIT],
    ),
]
