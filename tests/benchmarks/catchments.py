"""Catchments of simulated stations, from GeoPackage to GeoPackage in a QGIS that is already running."""

import numpy as np
import pandas as pd
import shapely

from tapatlas.tests.benchmarks.harness import Job, Peer
from tapatlas.tests.benchmarks.prepare import is_styled, read_table
from tapatlas.tools.headless import start_qgis

CATEGORIES = ["cafe", "school", "bank", "clinic", "supermarket", "company", "park", "bench"]
CENTER, UTM = (500_000, 1_430_000), "EPSG:32643"
METERS_PER_STATION = 1_100
# On its central meridian, this many of UTM's metres are 500 on the ground.
PROJECTED_RADIUS = 500 * 0.9996
SEGMENTS = 24  # for a quarter of a buffer


def prepare_layers(case):
    import geopandas

    stations, points = case.size
    rng, half_extent = np.random.default_rng(case.seed), np.sqrt(stations) * METERS_PER_STATION / 2
    tables = {
        "stations": pd.DataFrame({"number": np.arange(stations)}),
        "points": pd.DataFrame({"category": rng.choice(CATEGORIES, points)}),
    }
    for name, table in tables.items():
        geometries = shapely.points(CENTER + rng.uniform(-half_extent, half_extent, (len(table), 2)))
        geopandas.GeoDataFrame(table, geometry=geometries, crs=UTM).to_file(case.inputs / f"{name}.gpkg")


def build_parameters(case, output="result"):
    return {
        "STATIONS": str(case.inputs / "stations.gpkg"),
        "POINTS": str(case.inputs / "points.gpkg"),
        "CATEGORY_FIELD": "category",
        "OUTPUT": str(case.output / f"{output}.gpkg"),
    }


def read_totals(case, field):
    return read_table(case.output / "result.gpkg").sort_values("number")[field].to_numpy()


def time_after_warm_up(case, run_job):
    """Time `run_job` after a run on the stations alone, which loads the libraries of either side."""
    start_qgis()
    import processing

    stations = str(case.inputs / "stations.gpkg")
    run_job(processing.run, build_parameters(case, "warm") | {"POINTS": stations, "CATEGORY_FIELD": None})
    with case.measure():
        run_job(processing.run, build_parameters(case))


def run_catchments(case):
    time_after_warm_up(case, lambda run, values: run("tapatlas:catchments", values))
    case.add_note("through processing.run, by land use")
    return read_totals(case, "c_total")


def run_buffer_and_count(case):
    def run_job(run, values):
        buffer_parameters = {"INPUT": values["STATIONS"], "DISTANCE": PROJECTED_RADIUS, "SEGMENTS": SEGMENTS}
        buffers = run("native:buffer", buffer_parameters | {"OUTPUT": "TEMPORARY_OUTPUT"})["OUTPUT"]
        count_parameters = {"POLYGONS": buffers, "POINTS": values["POINTS"], "OUTPUT": values["OUTPUT"]}
        run("native:countpointsinpolygon", count_parameters)

    time_after_warm_up(case, run_job)
    case.add_note("the total only")
    return read_totals(case, "NUMPOINTS")


def compare_counts(actual, expected):
    """A buffer is a polygon inside the circle, so it misses a few points at the rim."""
    np.testing.assert_allclose(actual, expected, atol=5)
    assert abs(actual.sum() / expected.sum() - 1) < 0.002
    return f"the buffers hold {expected.sum() / actual.sum():.2%} of our count"


def check_output(case):
    assert is_styled(case.output / "result.gpkg")
    stations, points = case.size
    expected = points / stations * np.pi * (500 / METERS_PER_STATION) ** 2
    assert abs(np.median(read_totals(case, "c_total")) / expected - 1) < 0.05


JOBS = [
    Job(
        "catchments",
        {"small": (200, 100_000), "large": (2_000, 1_000_000)},
        prepare_layers,
        run_catchments,
        [Peer("QGIS buffer and count points", run_buffer_and_count, compare_counts)],
        lambda case: {"catchments": build_parameters(case)},
        check_output,
    )
]
