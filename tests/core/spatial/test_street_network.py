import numpy as np
import pytest
import shapely
from numpy.testing import assert_allclose

from tapatlas.core.exceptions import InputError
from tapatlas.core.feedback import NULL_FEEDBACK
from tapatlas.core.spatial.catchments import describe_catchments
from tapatlas.core.spatial.street_network import build_street_network
from tapatlas.tests.support.spatial import create_geometries, create_points

TICKS = range(-1000, 1001, 100)
LONG_LINES = [shapely.LineString([(tick, -1000), (tick, 1000)]) for tick in TICKS]
LONG_LINES += [shapely.LineString([(-1000, tick), (1000, tick)]) for tick in TICKS]
GRIDS = {
    "no vertices at crossings": np.array(LONG_LINES),
    "shared vertices": shapely.segmentize(LONG_LINES, 100),
    "split at junctions": shapely.get_parts(shapely.union_all(LONG_LINES)),
}


def compute_distances(lines, xy, origin=(0, 0)):
    network = build_street_network(np.array(lines), np.array([origin], float), 1000)
    return network.compute_distances(np.array([0]), np.array(xy, float), 1000, nearest_only=False)


@pytest.mark.parametrize("name", GRIDS)
def test_distances_on_a_grid_are_manhattan(name):
    distances = compute_distances(GRIDS[name], [(300, 400), (-200, 150), (900, 900)])
    assert_allclose(distances, [700, 350, np.inf], atol=0.1)


@pytest.mark.parametrize("name", ["shared vertices", "split at junctions"])
def test_bridge_without_a_shared_vertex_is_no_junction(name):
    viaduct = shapely.LineString([(55, -955), (55, 955)])
    assert compute_distances([*GRIDS[name], viaduct], [(55, 50)]) == [np.inf]


@pytest.mark.parametrize(("gap", "expected"), [(0.5, 500), (5, np.inf)])
def test_dead_end_joins_a_street_within_the_tolerance(gap, expected):
    lines = [shapely.LineString([(0, 0), (600, 0)]), shapely.LineString([(203, gap), (203, 400)])]
    assert_allclose(compute_distances(lines, [(203, 297)]), expected, atol=10)


def test_station_ignores_a_short_isolated_line():
    lines = [shapely.LineString([(-20, 0), (20, 0)]), shapely.LineString([(0, 30), (0, 900)])]
    assert_allclose(compute_distances(lines, [(0, 330)]), 330, atol=10)


def test_river_cuts_a_catchment():
    banks = [shapely.LineString([(-2000, y), (2000, y)]) for y in (0, 200)]
    streets = create_geometries([*banks, shapely.LineString([(2000, 0), (2000, 200)])])
    stations, points = create_points([(0, 0), (1900, 0)]), create_points([(0, 190), (300, 10), (1950, 190)])
    assert list(describe_catchments(stations, points=points).features["c_total"]) == [2, 1]
    assert list(describe_catchments(stations, points=points, streets=streets).features["c_total"]) == [1, 1]


@pytest.mark.parametrize(("overlap", "area"), [("shared", 2 * 500**2), ("split", 2 * 500**2 - 250**2)])
def test_catchment_on_a_fine_grid_is_a_diamond(overlap, area):
    ticks = range(-600, 1101, 20)
    lines = [shapely.LineString([(tick, -600), (tick, 1100)]) for tick in ticks]
    lines += [shapely.LineString([(-600, tick), (1100, tick)]) for tick in ticks]
    features = describe_catchments(
        create_points([(0, 0), (500, 0)]),
        areas=create_geometries([shapely.box(-2000, -2000, 2000, 2000)], people=[16_000]),
        value_field="people",
        streets=create_geometries(lines),
        overlap=overlap,
    ).features
    assert_allclose(features["c_people"], area / 1000, 0.04)
    assert_allclose(features["c_overlap"], 0.25 if overlap == "shared" else 0, atol=0.03)


def test_station_far_from_every_street_has_no_values():
    stations = create_points([(0, 0), (5000, 0)])
    streets = create_geometries(LONG_LINES)
    features = describe_catchments(
        stations, points=stations, streets=streets, feedback=NULL_FEEDBACK
    ).features
    assert features["c_total"].isna().tolist() == [False, True]
    assert "No street" in features.at[1, "c_note"]
    with pytest.raises(InputError, match="same city"):
        describe_catchments(stations[1:], points=stations, streets=streets)
