"""Replace the job in a file by pycut-pursuit's answers. It needs only NumPy 1 and that package."""

import sys
import time

import numpy as np
from pycut_pursuit.cp_prox_tv import cp_prox_tv

if __name__ == "__main__":
    with np.load(sys.argv[1]) as file:
        job = dict(file)
    X, (tails, heads) = job["X"], job["edges"].T
    first_edges = np.searchsorted(tails, np.arange(len(X) + 1)).astype(np.uint32)
    centroids, seconds = [], []
    for lam in [job["lambdas"][-1], *job["lambdas"]]:  # the first is a warm-up
        start = time.perf_counter()
        labels, centers = cp_prox_tv(
            np.asfortranarray(X.T),
            first_edges,
            heads.astype(np.uint32),
            edge_weights=lam * job["weights"],
            d1p=int(job["norm"]),
            cp_dif_tol=float(job["tol"]),
            cp_it_max=int(job["rounds"]),
            balance_parallel_split=False,  # with it, objectives were up to 46% too high
            verbose=0,
        )
        seconds.append(time.perf_counter() - start)
        centroids.append(centers.reshape(X.shape[1], -1).T[labels])
    np.savez(sys.argv[1], centroids=centroids[1:], seconds=sum(seconds[1:]))
