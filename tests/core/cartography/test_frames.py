import numpy as np
import pyproj
import pytest

from tapatlas.core.cartography import frames


@pytest.mark.parametrize("lonlat", [[(-0.5, 51.4), (0.2, 51.7)], [(179.9, -17.0), (-179.8, -16.8)]])
def test_project_points_preserves_distance(lonlat):
    xy, _ = frames.project_points(np.array(lonlat))
    *_, expected_meters = pyproj.Geod(ellps="WGS84").inv(*lonlat[0], *lonlat[1])
    assert np.linalg.norm(xy[0] - xy[1]) == pytest.approx(expected_meters / 1000, rel=0.01)


def test_project_points_rejects_invalid_coordinates():
    xy, _ = frames.project_points(np.array([(127, 37.5), (37.5, 127), (0, 0), (np.nan, 1), (0, 51)]))
    assert np.isnan(xy[:, 0]).tolist() == [False, True, True, True, False]


@pytest.mark.parametrize("strays", [[(5000, 0)], [(60, 0)], [(90, 0), (0, 4000), (0, 4001)]])
@pytest.mark.parametrize("count", [12, 300])
def test_find_stray_points_finds_remote_points(count, strays):
    xy = np.vstack([np.random.default_rng(0).uniform(-10, 10, (count, 2)), strays])
    assert frames.find_stray_points(xy).tolist() == [False] * count + [True] * len(strays)


def test_find_stray_points_keeps_long_branch_and_second_town():
    city = np.random.default_rng(0).uniform(-10, 10, (200, 2))
    branch = [(distance, 0) for distance in range(15, 90, 10)]
    assert not frames.find_stray_points(np.vstack([city, branch])).any()
    assert not frames.find_stray_points(np.vstack([city, city[:30] + 200])).any()


@pytest.mark.parametrize("xy", [[(3, 4)], [(0, 0), (0, 50)], [(0, 0), (50, 1)]])
def test_fit_frame_contains_every_point(xy):
    xy = np.array(xy, float)
    assert frames.fit_frame(xy, (200, 100)).contains(xy, margin_mm=4).all()
