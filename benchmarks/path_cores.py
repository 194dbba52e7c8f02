"""What a second thread, and a second Dask worker, save on one connected graph."""

from functools import partial

import joblib
import numba
import numpy as np
from common import finish, on_one_thread, report, row, table_header
from distributed import Client
from path_workloads import LARGE, SMALL, geometric, timed_path

SEEDS = range(11, 16)


def start_cluster():
    """Two workers in processes of their own, which each have one core, as on separate machines."""
    client = Client(n_workers=2, threads_per_worker=1, dashboard_address="127.0.0.1:0")
    client.run(use_one_thread)
    return client


def use_one_thread():
    """A worker imports numba before it sets its environment, so a variable would come too late."""
    numba.config.NUMBA_NUM_THREADS = 1


def on_one_worker(client, problem, lambdas):
    """Time a whole path on one worker. Given a cluster of one, joblib would run it here instead."""
    return client.submit(timed_path, problem, lambdas, pure=False).result()


def on_two_workers(problem, lambdas):
    """Time a path whose segments go to the cluster, with the time to send them and their levels."""
    with joblib.parallel_config(backend="dask"):
        return timed_path(problem, lambdas, n_jobs=2)


def one_draw(client, problem, lambdas):
    """The time on one and two threads, and on one and two workers. All give the same path."""
    runs = [
        on_one_thread(timed_path, problem, lambdas),
        timed_path(problem, lambdas),
        on_one_worker(client, problem, lambdas),
        on_two_workers(problem, lambdas),
    ]
    for path, _ in runs:
        np.testing.assert_array_equal(path.gaps, runs[0][0].gaps)
    return [seconds for _, seconds in runs]


def machine_gain(client):
    """How many times one worker's work the machine does in the same time, with two workers busy.

    It is 2 on two idle cores, and much less if they are two threads of one core, or are shared.
    """
    problem, lambdas = geometric(2 * SMALL, 99)

    def run_at_once(n_paths):
        workers = list(client.nthreads())[:n_paths]
        submit = partial(client.submit, seconds_of_path, problem, lambdas, pure=False)
        return np.mean(client.gather([submit(workers=worker) for worker in workers]))

    return 2 * run_at_once(1) / run_at_once(2)


def seconds_of_path(problem, lambdas):
    """The time of a path, for a worker to return."""
    return timed_path(problem, lambdas)[1]


def main():
    """Print the table, and return the verdicts."""
    with start_cluster() as client:
        one_draw(client, *geometric(2 * SMALL, 99))  # a warm-up
        sides = ("One thread", "Two threads", "One worker", "Two workers")
        table_header("Draw", *sides, "The machine's own gain")
        draws = []
        for seed in SEEDS:
            draws.append(one_draw(client, *geometric(LARGE, seed)))
            times = (f"{seconds:.1f} s" for seconds in draws[-1])
            row(str(seed), *times, f"{machine_gain(client):.2f}×")
    one_thread, two_threads, one_worker, two_workers = np.transpose(draws)
    threads_gain = np.median(one_thread / two_threads)
    return [
        report("Two threads over one", threads_gain, "×", at_least=1.6, recorded=1.47),
        report("Two workers over one", np.median(one_worker / two_workers), "×", at_least=1.4),
    ]


if __name__ == "__main__":
    finish(main())
