import numpy as np
import pytest
from cases import CASES, CIGAR, SPLIT, problem_of

import proxcert as pc


def assert_known(solve):
    for case in CASES:
        for known in case["solutions"]:
            solution = solve(problem_of(case), known["lam"])
            assert solution.objective == pytest.approx(known["objective"], abs=1e-6)
            radius = np.sqrt(2 * solution.gap) + 5e-6  # the cases are rounded to five places
            np.testing.assert_allclose(solution.centroids, known["centroids"], atol=radius)
            assert solution.n_clusters == len(np.unique(known["centroids"], axis=0))


def test_fast_solve():
    assert_known(lambda problem, lam: pc.fast.solve(problem, lam, tol=1e-12))


def test_reference_primal(solver):
    assert_known(lambda problem, lam: pc.reference.solve(problem, lam, solver))


def test_reference_dual(solver):
    assert_known(lambda problem, lam: pc.reference.solve_dual(problem, lam, solver))


def test_lambda_max(solver):
    expected = pytest.approx(CIGAR["lambda_max"], abs=1e-6)
    assert pc.fast.lambda_max(problem_of(CIGAR)) == expected
    assert pc.reference.lambda_max(problem_of(CIGAR), solver) == expected


def test_a_cluster_splits_along_the_path():
    path = pc.fast.path(problem_of(SPLIT), [0.5, 1, 2])
    assert [path.labels(i).tolist() for i in range(3)] == [[0, 0, 1], [0, 0, 1], [0, 1, 1]]
    np.testing.assert_allclose(path.objectives, [s["objective"] for s in SPLIT["solutions"]])
