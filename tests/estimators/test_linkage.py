import numpy as np
import pytest
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist

from proxcert.clustering._hierarchy import linkage

ROWS = np.arange(5000)


@pytest.mark.parametrize(
    "levels",
    [
        [ROWS % 3],
        [np.maximum(ROWS - 12 * k, 0) for k in range(400)],
        [np.minimum(ROWS, 4999 - 12 * k) for k in range(400)],
    ],
    ids=["ties", "first grows", "last grows"],
)
def test_scipy_can_draw_the_tree(levels):
    matrix = linkage(levels, np.arange(1.0, len(levels) + 1))
    assert sorted(hierarchy.dendrogram(matrix, no_plot=True)["leaves"]) == list(ROWS)


@pytest.mark.parametrize("n", [2, 3, 4, 9, 33, 200])
def test_rows_join_at_the_first_level_that_they_share(n):
    rng, levels = np.random.default_rng(n), [np.arange(n)]
    for count in (n, n // 3 + 1, 4, 3):
        levels.append(rng.integers(count, size=n + 4)[levels[-1]])
    matrix = linkage(levels, np.arange(1.0, 6))
    apart = sum(pdist(labels[:, None]) > 0 for labels in levels)
    assert (hierarchy.cophenet(matrix) == np.where(apart == 5, 10, apart + 1)).all()
    assert hierarchy.is_monotonic(matrix)
    assert hierarchy.to_tree(matrix).count == n  # it checks every row's size
