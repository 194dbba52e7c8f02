"""The estimator on a million half-moon points, against CCMM's path on its graph and grid."""

import argparse

import peers
from common import finish, on_one_thread, peak_gigabytes, report, timed, worst_error
from sklearn.datasets import make_moons
from sklearn.metrics import adjusted_rand_score

import proxcert as pc


def fit(X):
    """The fitted estimator, and the time for its graph, its path and its cut."""
    return timed(pc.ConvexClustering(n_clusters=2, progress=False).fit, X)


def main(n):
    """Run all sides, and return the verdicts."""
    fit(make_moons(30_000, noise=0.1, random_state=0)[0])
    X, truth = make_moons(n, noise=0.1, random_state=0)
    model, seconds = fit(X)
    path, peak = model.path_, peak_gigabytes()
    score = adjusted_rand_score(truth, model.labels_)
    print(f"proxcert: {seconds:.0f} s, adjusted Rand index {score:.3f}, proved: {model.proved_}")
    print(model.graph_, path, sep="\n", flush=True)
    print(f"On one thread: {on_one_thread(fit, X)[1]:.0f} s", flush=True)
    verdicts = [
        report("Peak memory of the process", peak, " GB", at_most=6),
        report("Gap at the cut", path.relative_gaps[model.levels_].max(), "", at_most=1e-6),
    ]
    if peers.installed("ccmmpy"):
        peer = peers.ccmm(path.problem, path.lambdas)
        error = worst_error(peer.objectives, path.objectives - path.gaps)
        print(f"CCMM: {peer.seconds:.0f} s, objective error {error:.1e} at the cut")
        verdicts.append(report("Speed-up over CCMM", peer.seconds / seconds, "×", at_least=1))
    return verdicts


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-n", type=int, default=1_000_000, help="the number of points")
    finish(main(parser.parse_args().n))
