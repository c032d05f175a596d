import numpy as np
import pytest
from numpy.testing import assert_allclose

from tapatlas.core.spatial.geodesy import LocalProjection, build_geodesic_buffers, to_ecef
from tapatlas.tests.support.spatial import (
    ELLIPSOID,
    generate_xy,
    offset_to_lonlat,
)


@pytest.mark.parametrize("origin", [(0, 0.5), (25, 70), (180, -17)])
def test_local_projection_preserves_meters_and_inverts(origin):
    lonlat = offset_to_lonlat(generate_xy(20) - 10_000, origin)
    projection = LocalProjection.from_points(lonlat)
    xy = projection.project(lonlat)
    expected = ELLIPSOID.inv(*lonlat[:-1].T, *lonlat[1:].T)[2]
    assert_allclose(np.hypot(*np.diff(xy, axis=0).T), expected, 1e-5)
    assert_allclose(projection.unproject(xy), lonlat, atol=1e-7)


def test_geodesic_buffer_has_the_area_of_the_circle():
    ring = build_geodesic_buffers(np.array([(25.0, 70.0)]), 500, 12)[0]
    assert ELLIPSOID.polygon_area_perimeter(*ring.T)[0] == pytest.approx(np.pi * 500**2)


def test_to_ecef_gives_the_axes_and_propagates_nan():
    expected = [(6_378_137, 0, 0), (0, 0, 6_356_752.314), (np.nan,) * 3]
    assert_allclose(to_ecef(np.array([(0, 0), (0, 90), (np.nan, np.nan)])), expected, atol=0.001)
