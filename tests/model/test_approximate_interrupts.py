import numpy as np
import pytest
from usearch.index import Index

from proxcert.model.neighbors import nearest


@pytest.mark.parametrize("stage", ["add", "search"])
def test_ctrl_c_stops_the_approximate_search(ctrl_c, stage):
    X = np.random.default_rng(0).normal(size=(2000, 100))
    ctrl_c(Index, stage)
    with pytest.raises(KeyboardInterrupt):
        nearest(X, np.tile(X, (10, 1)), 60, approximate=True)
