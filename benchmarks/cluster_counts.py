"""Whether the default finds one cluster in one group, and as many after rounding or repeating."""

import itertools

import numpy as np
from common import finish, report, row
from sklearn.datasets import make_blobs

import proxcert as pc

SEEDS = range(1000, 1020)
SHAPES = {  # each of standard deviation 1
    "normal": lambda rng, size: rng.normal(size=size),
    "uniform": lambda rng, size: rng.uniform(0, 12**0.5, size),
    "exponential": lambda rng, size: rng.exponential(size=size),
    "lognormal": lambda rng, size: rng.lognormal(0, 0.7, size),
}


def fit(X, k=None):
    """The default estimator."""
    return pc.ConvexClustering(k, progress=False).fit(X)


def lone_groups():
    """The worst share of seeds that give one cluster."""
    row("One group", "Rows", *(f"p = {p}{how}" for p in (1, 2, 10) for how in ("", ", rounded")))
    counts = []
    for (name, draw), n in itertools.product(SHAPES.items(), (200, 1000)):
        counts += [
            sum(
                fit(how(draw(np.random.default_rng(seed), (n, p)))).n_clusters_ == 1
                for seed in SEEDS
            )
            for p in (1, 2, 10)
            for how in (np.array, np.rint)
        ]
        row(name, str(n), *map(str, counts[-6:]))
    return 100 * min(counts) / len(SEEDS)


def three_groups(p, seed):
    """In a row, 8 standard deviations apart."""
    return make_blobs(600, centers=np.outer([0, 8, 16], np.eye(p)[0]), random_state=seed)[0]


def separated_groups():
    """The worst share of seeds that give three clusters."""
    changes = {"as drawn": np.array, "rounded": np.rint, "repeated": lambda X: X.repeat(6, axis=0)}
    row("Three groups", "p = 1", "p = 2", "p = 10")
    counts = []
    for name, change in changes.items():
        counts += [
            sum(fit(change(three_groups(p, seed))).n_clusters_ == 3 for seed in SEEDS)
            for p in (1, 2, 10)
        ]
        row(name, *map(str, counts[-3:]))
    return 100 * min(counts) / len(SEEDS)


def agreements():
    """Over the seeds, the worst agreements of forced clusters and of real ones."""
    normal = (np.random.default_rng(seed).normal(size=(600, 2)) for seed in SEEDS)
    forced = max(fit(X, 3).agreement().min() for X in normal)
    return forced, min(fit(three_groups(2, seed)).agreement().min() for seed in SEEDS)


if __name__ == "__main__":
    one, three, (forced, real) = lone_groups(), separated_groups(), agreements()
    finish(
        [
            report("One cluster, in the worst setting", one, "%", at_least=90),
            report("Three clusters, in the worst setting", three, "%", at_least=90),
            report("Lowest agreement of three forced clusters, at worst", forced, "", at_most=0.8),
            report("Lowest agreement of three real clusters, at worst", real, "", at_least=0.95),
        ]
    )
