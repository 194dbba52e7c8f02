"""A solve is a guest in its process."""

import os
import platform
import subprocess
import sys

import pytest

MOONS = """
import numpy as np
import proxcert as pc

def solve(n, norm):
    X = np.random.default_rng(0).normal(size=(n, 2))
    return pc.fast.solve(pc.ClusteringProblem(X, pc.knn_graph(X), norm), 0.01).status
"""


def output_of(code):
    environment = os.environ | {"NUMBA_NUM_THREADS": "2"}
    run = subprocess.run([sys.executable, "-c", MOONS + code], capture_output=True, env=environment)
    assert not run.stderr
    return run.stdout.decode().split()


@pytest.mark.parametrize("beforehand", ["pc.fast", "solve(20_000, 2)"])
def test_a_thread_that_outlives_the_main_one(beforehand):
    code = f"""
import threading

def late():
    threading.main_thread().join()
    print(solve(20_000, 2), solve(20_000, 1))

{beforehand}
threading.Thread(target=late).start()
"""
    assert output_of(code) == ["solved"] * 2


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="reads glibc's statistics")
def test_the_allocator_still_maps_large_blocks():
    code = """
import ctypes

class Statistics(ctypes.Structure):
    _fields_ = [("counts", ctypes.c_int * 10)]

mallinfo = ctypes.CDLL(None).mallinfo
mallinfo.restype = Statistics
solve(50, 2)
before = mallinfo().counts[3]
block = np.empty(31_000_000, np.uint8)
print(mallinfo().counts[3] - before)
"""
    assert output_of(code) == ["1"]
