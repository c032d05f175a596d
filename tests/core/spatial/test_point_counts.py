import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from tapatlas.core.feedback import NULL_FEEDBACK
from tapatlas.core.spatial.geodesy import to_ecef
from tapatlas.core.spatial.point_counts import count_points
from tapatlas.tests.support.spatial import generate_xy, offset_to_lonlat


@given(
    st.integers(0, 1000),
    st.integers(1, 30),
    st.floats(5, 50_000),
    st.sampled_from([3e3, 1e5, 9e6]),
    st.booleans(),
)
def test_count_points_matches_brute_force(seed, station_count, radius, extent, nearest_only):
    rng = np.random.default_rng(seed)
    xy = generate_xy(station_count, seed, extent)
    stations = to_ecef(offset_to_lonlat(xy))
    points = to_ecef(
        offset_to_lonlat(xy[rng.integers(station_count, size=900)] + rng.normal(0, radius, (900, 2)))
    )
    labels = rng.integers(3, size=900)
    distances = cdist(stations, points)
    in_range = distances <= radius
    if nearest_only:
        in_range &= distances == distances.min(axis=0)
    counts, matched_count = count_points(stations, points, labels, radius, nearest_only, NULL_FEEDBACK)
    assert (counts == in_range @ np.eye(3)[labels]).all()
    assert matched_count == in_range.any(axis=0).sum()
