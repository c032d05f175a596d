import geopandas
import numpy as np
import pandas as pd
import pytest
import shapely
from pandas.testing import assert_frame_equal
from qgis.core import QgsProcessingFeatureSourceDefinition, QgsProject

from tapatlas.processing import geopackage
from tapatlas.tests.support.qgis_helpers import (
    LoggingFeedback,
    create_memory_layer,
)
from tapatlas.tests.support.spatial import generate_xy, offset_to_lonlat
from tapatlas.tests.support.spatial_algorithms import (
    HELSINKI,
    VALUES,
    XY,
    create_layer,
    run_to_frame,
)

pytestmark = pytest.mark.usefixtures("qgis")


@pytest.mark.parametrize(
    ("algorithm", "column", "extra_parameters"),
    [("localmoran", "local_i", {}), ("spatialregression", "residual", {"PREDICTORS": ["x"]})],
)
def test_algorithms_exclude_null_and_infinity_but_use_zero(algorithm, column, extra_parameters):
    feedback, values = LoggingFeedback(), np.r_[np.nan, 0, np.inf, VALUES[3:]]
    features = run_to_frame(
        algorithm, feedback, INPUT=create_layer(v=values, x=XY[:, 1]), FIELD="v", **extra_parameters
    )
    assert features[column].isna().tolist() == [True, False, True] + [False] * 37
    assert "no usable value" in features.at[2, "note"]
    assert "40 features read: 38 used, 2 excluded" in feedback.text


@pytest.mark.parametrize(
    "crs", ["EPSG:3857", "EPSG:32635", "PROJ:+proj=utm +zone=35 +datum=WGS84 +units=us-ft"]
)
def test_distances_are_metric_in_any_crs(crs):
    point_xy = generate_xy(2000, 2, 4000)
    parameters = {"FIELD": "v", "WEIGHTS": 1, "DISTANCE": 1000}
    features = run_to_frame("localmoran", INPUT=create_layer(XY, crs, v=VALUES), **parameters)
    assert_frame_equal(features, run_to_frame("localmoran", INPUT=create_layer(v=VALUES), **parameters))
    assert list(features["neighbors"]) == [
        (np.hypot(*(XY - station_xy).T) <= 1000).sum() - 1 for station_xy in XY
    ]
    counts = run_to_frame(
        "catchments",
        STATIONS=create_layer(XY, crs, v=VALUES),
        POINTS=create_layer(point_xy, n=1),
        RADIUS=1000,
    )
    assert list(counts["c_total"]) == [
        (np.hypot(*(point_xy - station_xy).T) <= 1000).sum() for station_xy in XY
    ]


def test_station_at_the_origin_is_reported():
    table = pd.DataFrame(np.vstack([(0, 0), offset_to_lonlat(XY, HELSINKI)]), columns=["lon", "lat"])
    stations = create_memory_layer(table.assign(name=["Lost", *map(str, range(40))], v=[1, *VALUES]))
    feedback = LoggingFeedback()
    assert "0,0" in run_to_frame("localmoran", feedback, INPUT=stations, FIELD="v").at[0, "note"]
    assert "“Lost”" in feedback.text
    assert "0,0" in run_to_frame("catchments", STATIONS=stations, POINTS=create_layer(n=1)).at[0, "c_note"]


def test_selection_is_tested_in_isolation():
    stations = create_layer(v=VALUES)
    QgsProject.instance().addMapLayer(stations)
    stations.selectByIds(list(range(1, 13)))
    features = run_to_frame(
        "localmoran", INPUT=QgsProcessingFeatureSourceDefinition(stations.id(), True), FIELD="v"
    )
    QgsProject.instance().removeMapLayer(stations)
    assert_frame_equal(
        features.sort_values("v", ignore_index=True),
        run_to_frame("localmoran", INPUT=create_layer(XY[:12], v=VALUES[:12]), FIELD="v").sort_values(
            "v", ignore_index=True
        ),
    )


@pytest.mark.parametrize("geometry_type", ["points", "with gaps", "with heights", "polygons"])
def test_geopackage_bulk_read_matches_feature_iteration(tmp_path, monkeypatch, geometry_type):
    point_xy = offset_to_lonlat(generate_xy(600, 3, 4000), HELSINKI)
    geometries = shapely.points(
        np.column_stack([point_xy, np.ones(600)]) if geometry_type == "with heights" else point_xy
    )
    categories = np.array(
        ["cafe", "school", "community_centre", "community_garden", "食堂", ""] * 100, object
    )
    if geometry_type == "with gaps":
        geometries[7], geometries[8], categories[9] = None, shapely.Point(), None
    geometries = shapely.buffer(geometries, 1e-5) if geometry_type == "polygons" else geometries
    geopandas.GeoDataFrame({"category": categories}, geometry=geometries, crs=4326).to_file(
        tmp_path / "places.gpkg"
    )
    parameters = {
        "STATIONS": create_layer(n=1),
        "POINTS": tmp_path / "places.gpkg",
        "CATEGORY_FIELD": "category",
    }
    expected = run_to_frame("catchments", **parameters)
    monkeypatch.setattr(geopackage, "MIN_ROWS", 100)
    assert_frame_equal(run_to_frame("catchments", **parameters), expected)
    assert expected["c_total"].sum() > 600
