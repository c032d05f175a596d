import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from libpysal.weights import W
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

from tapatlas.core.exceptions import TapAtlasWarning
from tapatlas.core.feedback import NULL_FEEDBACK
from tapatlas.core.spatial.global_moran import compute_global_moran
from tapatlas.core.spatial.join_counts import compute_join_counts
from tapatlas.core.spatial.local_moran import compute_local_moran
from tapatlas.core.spatial.regression import fit_spatial_regression
from tapatlas.tests.support.spatial import (
    NOISE,
    TREND,
    XY,
    ZONES,
    create_points,
)


def test_island_is_excluded_and_the_warning_gives_the_threshold():
    xy = [*((800 * stop, 0) for stop in range(20)), (15_200 + 30_000, 0)]
    with pytest.warns(TapAtlasWarning) as records:
        result = compute_local_moran(
            create_points(xy, v=NOISE[:21]), "v", weights="distance_band", distance=1000
        )
    assert result.features.at[20, "class"] == "no neighbours"
    assert result.features["p"].isna().tolist() == [False] * 20 + [True]
    assert "`distance` of 30,000 m" in str(records[0].message)


def test_islands_of_asymmetric_weights_are_removed_recursively():
    neighbors = {0: [], 1: [0]} | {row: [2 + (row - 1) % 8] for row in range(2, 10)}
    weights = W(neighbors, silence_warnings=True)
    result = compute_local_moran(
        create_points(XY[:10], v=NOISE[:10]), "v", weights=weights, feedback=NULL_FEEDBACK
    )
    assert result.features["class"].eq("no neighbours").tolist() == [True] * 2 + [False] * 8


def test_neighbors_are_found_among_sites_with_values():
    frame = create_points(XY, v=np.r_[TREND[:60], np.full(30, np.nan)])
    features = compute_local_moran(frame, "v", feedback=NULL_FEEDBACK).features
    assert_allclose(features["local_i"][:60], compute_local_moran(frame[:60], "v").features["local_i"])
    assert set(features["class"][60:]) == {"no data"}


def test_coincident_features_count_once():
    frame = create_points([*XY, *[(9000, 9000)] * 5], v=[*NOISE, *[9.0] * 5])
    features = compute_local_moran(frame, "v", n_neighbors=4, correction="none").features
    expected = compute_local_moran(frame[:91], "v", n_neighbors=4, correction="none").features
    assert_frame_equal(features[:91], expected)
    assert features[90:].drop_duplicates()["class"].tolist() == ["not significant"]


@settings(max_examples=6)
@given(st.permutations(range(93)), st.sampled_from(["knn", "distance_band", "contiguity"]))
def test_results_are_invariant_to_row_order(order, weights):
    def compute_tables(frame):
        return [
            compute_local_moran(frame, "v", weights=weights).features.sort_index(),
            fit_spatial_regression(frame, "v", ["x"], weights=weights).features.sort_index(),
            compute_global_moran(frame, ["v"], weights=weights).table,
            compute_join_counts(frame, "cluster", weights=weights).table,
        ]

    frame = create_points([*XY, *XY[:3]], v=[*TREND, 1, 2, 3], x=[*NOISE, 0, 0, 0], cluster=[*ZONES, 0, 1, 2])
    for expected, actual in zip(compute_tables(frame), compute_tables(frame.iloc[order]), strict=True):
        assert_frame_equal(actual, expected)


def test_rate_requires_half_of_the_catchment_covered():
    residents, coverage = np.r_[3.0, np.full(89, 9000)], np.r_[0.01, np.ones(89)]
    frame = create_points(XY, c_shops=np.round(100 + 10 * TREND), c_pop=residents, c_cover=coverage)
    features = compute_local_moran(frame, "c_shops", base_field="c_pop", feedback=NULL_FEEDBACK).features
    assert features.at[0, "class"] == "no data"
    assert "less than half" in features.at[0, "note"]
    assert (features["class"] == "high-high").sum() > 10
