import numpy as np
import pandas as pd
import pytest
from helpers import blobs
from scipy import sparse

import proxcert as pc

POINTS, TRUTH = blobs()
NOISE = np.random.default_rng(0).normal(size=len(POINTS))
FRAME = pd.DataFrame({"noise": NOISE, "x": POINTS[:, 0], "same": 0.1, "y": POINTS[:, 1]})


def table_of(model, *arguments):
    return pd.DataFrame(model.explain(*arguments).columns)


def assert_cohens_d(model, frame):
    table = table_of(model)
    assert len(table) == 3 * 3
    for cluster, name, effect, mean, other in table.itertuples(index=False):
        inside, outside = (frame[name][(model.labels_ == cluster) == side] for side in (1, 0))
        spread = np.sqrt((inside.var(ddof=0) + outside.var(ddof=0)) / 2)
        assert effect == pytest.approx((inside.mean() - outside.mean()) / spread, abs=0.006)
        assert (mean, other) == pytest.approx((inside.mean(), outside.mean()))
    assert table.effect.abs().groupby(table.cluster).is_monotonic_decreasing.all()


@pytest.mark.parametrize("offset", [0, 1e8])
@pytest.mark.parametrize("options", [{}, {"n_components": 2}, {"loss": "huber"}])
def test_effects_are_cohens_d_under_the_tables_names(offset, options):
    assert_cohens_d(pc.ConvexClustering(3, **options).fit(FRAME + offset), FRAME + offset)


def test_missing_values_are_left_out_and_not_filled_in():
    frame = FRAME.assign(noise=FRAME.noise.mask(NOISE > 0.5))
    assert_cohens_d(pc.ConvexClustering(3, allow_missing=True).fit(frame), frame)


def test_sparse_rows():
    model = pc.ConvexClustering(3, n_components=2).fit(sparse.csr_array(FRAME))
    assert_cohens_d(model, FRAME.set_axis([f"feature {k}" for k in range(4)], axis=1))


def test_weights_are_copies_and_a_far_outlier_does_not_count():
    weights = 1 + np.arange(len(FRAME)) % 2
    copies = pd.concat([FRAME.loc[FRAME.index.repeat(weights)], FRAME[:1] * 1e6])
    model = pc.ConvexClustering(3)
    expected = table_of(model.fit(FRAME, sample_weight=weights))
    pd.testing.assert_frame_equal(table_of(model.fit(copies)), expected)


def test_a_feature_without_overlap_leads():
    model = pc.ConvexClustering(3).fit(FRAME.assign(flag=0.3 * (TRUTH == TRUTH[0])))
    assert table_of(model, 1).iloc[0, :3].tolist() == [0, "flag", np.inf]


def test_one_cluster_has_nothing_to_explain():
    explanation = pc.ConvexClustering(1).fit(FRAME).explain()
    assert not len(explanation.columns["feature"])
    assert "One cluster" in repr(explanation)
