import numpy as np
import pytest

from proxcert.model.merges import FOREVER, Merges
from proxcert.model.partition import renumbered


@pytest.mark.parametrize("seed", range(20))
def test_any_partitions_come_back(seed):
    rng = np.random.default_rng(seed)
    n = rng.integers(1, 30)
    drawn = [rng.integers(rng.integers(1, n + 1), size=n) for _ in range(12)]
    partitions = [renumbered(labels, np.arange(n))[0] for labels in drawn]
    partitions.insert(5, partitions[4])
    merges = Merges.of(n, partitions)
    for level, labels in enumerate(partitions):
        np.testing.assert_array_equal(merges.labels(level), labels)


def test_nested_partitions_take_one_link_a_node():
    merges = Merges.of(64, (np.arange(64) >> shift for shift in range(7)))
    assert len(merges.links) == 63
    assert (merges.ends == FOREVER).all()
