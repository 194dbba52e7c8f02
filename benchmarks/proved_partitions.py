"""How often the partition is proved: half-moons, n = 1,000, 10 neighbours, 30 geometric λ."""

import numpy as np
from common import finish, half_moons, report, timed

import proxcert as pc


def share_proved(name, problem):
    """Print and return the share of λ, from 1e-3 to just past λ_max, with a proved partition."""
    lambdas = np.geomspace(1e-3, 1.1 * pc.fast.lambda_max(problem, progress=False), 30)
    solutions = [pc.fast.solve(problem, lam, progress=False) for lam in lambdas]
    pc.fast.prove_partition(problem, solutions[10], progress=False)
    runs = [timed(pc.fast.prove_partition, problem, s, progress=False) for s in solutions]
    proved = sum(proof.proved for proof, _ in runs)
    print(f"{name}: {proved} of {len(runs)} proved, in {sum(spent for _, spent in runs):.1f} s")
    return proved / len(runs)


if __name__ == "__main__":
    standard = half_moons(1000, 10)
    X = standard.X
    shares = [
        share_proved("q = 2, w = exp(−2d²)", standard),
        share_proved("q = 2, default weights", pc.ClusteringProblem(X, pc.knn_graph(X, 10))),
    ]
    share_proved("q = 1, default weights", pc.ClusteringProblem(X, pc.knn_graph(X, 10), 1))
    plane = share_proved(
        "q = ∞, default weights", pc.ClusteringProblem(X, pc.knn_graph(X, 10), np.inf)
    )
    share_proved("q = ∞, spanning tree", pc.ClusteringProblem(X, pc.mst_graph(X), np.inf))
    finish(
        [
            report("Proved at q = 2", 100 * min(shares), "%", at_least=90),
            report("Proved at q = ∞", 100 * plane, "%", at_least=80),
        ]
    )
