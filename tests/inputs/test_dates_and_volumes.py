"""Dates mean the same in any unit, and a volume is not taken for a picture."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import proxcert as pc
from proxcert import formulations

RNG = np.random.default_rng(0)
DAYS = np.cumsum(RNG.integers(1, 5, 30))
DATES = np.datetime64("2020-01-01") + DAYS
Y = RNG.normal(size=30)


@pytest.mark.parametrize(
    "positions",
    [
        DATES,
        DATES.astype("datetime64[ns]"),
        DATES.tolist(),
        list(DATES),
        DATES - DATES[0],
        pd.Series(DATES).dt.as_unit("ms"),
        pd.Series(DATES).astype("timestamp[us][pyarrow]"),
        pd.DatetimeIndex(DATES).tz_localize("+09:00"),
        pd.DatetimeIndex(DATES).to_period("D"),
    ],
)
def test_the_dates_of_a_trend_count_in_days(positions):
    found = formulations.trend_filtering_1d(Y, positions).terms[0].operator
    wanted = formulations.trend_filtering_1d(Y, DAYS).terms[0].operator
    np.testing.assert_array_equal(found.toarray(), wanted.toarray())


@pytest.mark.parametrize("form", [np.array, pd.Series, lambda dates: list(pd.Series(dates))])
def test_a_missing_date_is_refused(form):
    dates = DATES.copy()
    dates[4] = "NaT"
    with pytest.raises(ValueError, match=r"positions\[4\] is NaT"):
        formulations.trend_filtering_1d(Y, form(dates))


@pytest.mark.parametrize(
    "table",
    [
        DATES[:, None],
        list(zip(DATES, Y, strict=True)),
        pd.DataFrame({"when": DATES, "y": Y}),
        pd.DataFrame({"when": pd.DatetimeIndex(DATES).to_period("D")}),
        pa.table({"when": DATES, "y": Y}),
    ],
)
@pytest.mark.parametrize(
    "call",
    [
        pc.knn_graph,
        lambda X: pc.ConvexClustering().fit(X),
        lambda X: pc.GeneralizedLasso().fit(X, Y),
        lambda X: pc.pml.audit(X, Y > 0),
    ],
)
def test_dates_are_no_features(call, table):
    with pytest.raises(ValueError, match="holds dates or durations"):
        call(table)


def test_a_missing_date_is_no_class():
    classes = DATES[np.arange(30) % 2]
    classes[4] = "NaT"
    with pytest.raises(ValueError, match="missing values"):
        pc.PartialMultiLabelClassifier().fit(Y[:, None], classes)


def penalty(image, channel_axis, isotropic):
    """Total variation, written out."""
    axes = [axis for axis in range(image.ndim) if axis != channel_axis]
    steps = np.array([np.diff(image, axis=k, append=image.take([-1], k)) for k in axes])
    if not isotropic:
        return np.abs(steps).sum()
    within = 0 if channel_axis is None else (0, channel_axis + 1)
    return np.sqrt((steps**2).sum(axis=within)).sum()


@pytest.mark.parametrize("isotropic", [True, False])
@pytest.mark.parametrize(
    ("shape", "channel_axis"),
    [((4, 5, 6), None), ((4, 5, 6), 0), ((4, 5, 6), 1), ((4, 5, 6), 2), ((3, 4, 5, 2), 3)],
)
def test_total_variation_along_all_axes_but_the_channels(shape, channel_axis, isotropic):
    image = np.random.default_rng(1).normal(size=shape)
    problem = formulations.total_variation(image, isotropic, channel_axis=channel_axis)
    solution = pc.fast.solve(problem, 0.2)
    clean = solution.primal.reshape(shape)
    objective = ((clean - image) ** 2).sum() / 2 + 0.2 * penalty(clean, channel_axis, isotropic)
    assert solution.objective == pytest.approx(objective, rel=1e-10)


@pytest.mark.parametrize("shape", [(16, 16, 16), (3, 16, 16), (3, 3, 3), (8, 8, 8, 3)])
def test_a_shape_that_could_be_a_volume_is_refused(shape):
    with pytest.raises(ValueError, match="channel_axis=None for a volume"):
        formulations.total_variation(np.zeros(shape))


def test_a_colour_picture_needs_no_axis():
    assert formulations.total_variation(np.zeros((8, 9, 3))).shape == (72, 3)


def test_a_masked_pixel_is_inpainted():
    image = np.ma.masked_equal([[1, 1], [1, -9999]], -9999)
    solution = pc.fast.solve(formulations.total_variation(image), 0.1)
    np.testing.assert_allclose(solution.primal, 1)
