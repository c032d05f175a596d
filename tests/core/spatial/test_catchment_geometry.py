import geopandas
import numpy as np
import pytest
import shapely
from numpy.testing import assert_allclose

from tapatlas.core.feedback import NULL_FEEDBACK
from tapatlas.core.spatial.catchments import describe_catchments
from tapatlas.tests.support.spatial import create_geometries, create_points, generate_xy

CITY = create_geometries([shapely.box(-2000, -2000, 2000, 2000)], people=[16_000])  # 1 per 1,000 m²
CIRCLE_PEOPLE = np.pi * 500**2 / 1000
LENS_PEOPLE = 500**2 * (2 * np.pi / 3 - np.sqrt(3) / 2) / 1000  # of two circles one radius apart


def describe(stations, xy=((0, 0),), **options):
    return describe_catchments(
        stations,
        points=create_points(xy),
        areas=CITY,
        value_field="people",
        feedback=NULL_FEEDBACK,
        **options,
    )


@pytest.mark.parametrize("overlap", ["shared", "split"])
@pytest.mark.parametrize("is_multipoint", [False, True])
def test_catchment_is_the_union_of_the_entrances(overlap, is_multipoint):
    stations = create_points([(0, 0), (500, 0)], name="Hub")
    if is_multipoint:
        stations = create_geometries([shapely.MultiPoint([(0, 0), (500, 0)])], name="Hub")
    xy = [(-450, 0), (250, 0), (950, 0), (1050, 0)]
    features = describe(stations, xy, station_field="name", overlap=overlap).features
    assert set(features["c_total"]) == {3}
    assert_allclose(features["c_people"], 2 * CIRCLE_PEOPLE - LENS_PEOPLE, 1e-3)


@pytest.mark.parametrize(
    ("options", "point_weight", "mean_weight"),
    [
        ({"decay": "linear"}, 0.8, 1 / 3),
        ({"decay": "exponential"}, 0.5**0.4, 2 * (1 - (1 + np.log(4)) / 4) / np.log(4) ** 2),
        ({"decay": "exponential", "half_distance": 500}, 0.5**0.2, (1 - np.log(2)) / np.log(2) ** 2),
    ],
)
def test_decay_matches_its_integral(options, point_weight, mean_weight):
    features = describe(create_points([(0, 0)]), [(100, 0), (510, 0)], **options).features
    assert features.at[0, "c_total"] == pytest.approx(point_weight, 1e-5)
    assert features.at[0, "c_people"] == pytest.approx(mean_weight * CIRCLE_PEOPLE, 0.01)


def test_split_decay_weights_each_point_once_by_its_nearest_station():
    station_xy, xy = generate_xy(8, 1, 1500), generate_xy(300, 2, 1500)
    features = describe(create_points(station_xy), xy, decay="linear", overlap="split").features
    distances = np.linalg.norm(xy[:, None] - station_xy, axis=2)
    expected = np.bincount(distances.argmin(axis=1), (1 - distances.min(axis=1) / 500).clip(0))
    assert_allclose(features["c_total"], expected, 1e-4)


def test_outlines_stay_small_across_the_antimeridian():
    stations = geopandas.GeoDataFrame(geometry=shapely.points([179.999, -179.999], -16.8), crs=4326)
    result = describe_catchments(stations, points=stations)
    bounds = shapely.bounds(result.build_outlines())
    assert list(result.features["c_total"]) == [2, 2]
    assert_allclose(bounds[:, 2] - bounds[:, 0], 0.0094, atol=1e-4)
    assert shapely.contains_xy(result.build_outlines(), *result.sites.lonlat.T).all()
