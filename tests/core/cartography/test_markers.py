import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tapatlas.core.cartography import markers


def test_compute_clearances_gives_touching_diameter():
    xy = np.array([(0, 0), (3, 0), (3, 4), (3, 4)], float)
    clearances = markers.compute_clearances(xy, np.array([1, 0.5, 0.5, 0.25]))
    # Radii of 2 and 1 fill the first gap. The fourth point coincides with the third, and takes its value.
    assert clearances == pytest.approx([4, 4, 20 / 3, 20 / 3])


def test_marker_scale_follows_zoom_between_limits():
    scale = markers.fit_marker_scale(np.full(300, 0.5), np.ones(300), 7)
    assert [scale.get_diameter(mm_per_km) for mm_per_km in (1, 10, 100)] == pytest.approx([3.5, 5, 7])


def test_fit_marker_scale_lowers_limit_for_many_markers():
    assert markers.fit_marker_scale(np.ones(20_000), np.ones(20_000), 7).min_mm < 2


def test_compute_relative_diameters_makes_area_linear():
    low, middle, high, missing = markers.compute_relative_diameters(np.array([0, 50, 100, np.nan]), 100)
    assert middle**2 == pytest.approx((low**2 + high**2) / 2)
    assert missing < low < high == 1


@given(st.floats(1e-3, 1e9))
def test_build_size_key_matches_markers(max_value):
    key = markers.build_size_key(max_value)
    values = np.array([float(label.replace(",", "")) for label in key])
    assert len(values) == 3
    assert 0.6 * max_value < values[-1] <= max_value * (1 + 1e-9)
    assert list(key.values()) == pytest.approx(markers.compute_relative_diameters(values, max_value))
