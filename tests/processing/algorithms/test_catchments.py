from pathlib import Path

import geopandas
import numpy as np
import pytest
import shapely
from pyproj import Transformer
from qgis.core import QgsProcessingException

from tapatlas.tests.support.qgis_helpers import (
    get_legend_labels,
    load_layer,
    run_algorithm,
)
from tapatlas.tests.support.spatial import XY, create_geometries, create_points
from tapatlas.tests.support.spatial_algorithms import (
    create_layer,
    load_csv_points,
    run_to_frame,
)

pytestmark = pytest.mark.usefixtures("qgis")
LAYERS = Path(__file__).parents[2] / "data" / "spatial" / "simulated_layers"


def test_catchments_accepts_its_categories_output_as_land_uses(tmp_path):
    parameters = {
        "STATIONS": create_layer(n=1),
        "POINTS": create_layer(category=["cafe", "school"] * 20),
        "CATEGORY_FIELD": "category",
    }
    before = run_to_frame("catchments", CATEGORIES=tmp_path / "uses.csv", **parameters)
    (tmp_path / "own.csv").write_text((tmp_path / "uses.csv").read_text().replace("Food and drink", "Coffee"))
    assert run_to_frame("catchments", LAND_USES=tmp_path / "own.csv", **parameters)["c_coffee"].equals(
        before["c_food"]
    )


def test_catchments_escapes_names_in_report_and_map_tip(tmp_path):
    markup = "<b>[% 1 %]"
    stations = create_layer(name=[f"{markup}{n}" for n in range(40)], category=[markup, "b"] * 20)
    outputs = {"OUTPUT": tmp_path / "out.gpkg", "REPORT": tmp_path / "out.html"}
    run_algorithm(
        "catchments",
        STATIONS=stations,
        TYPE_FIELD="category",
        POINTS=stations,
        CATEGORY_FIELD="category",
        **outputs,
    )
    assert markup not in outputs["REPORT"].read_text() + load_layer(outputs["OUTPUT"]).mapTipTemplate()
    assert "&lt;b&gt;" in outputs["REPORT"].read_text()


def test_catchments_matches_direct_overlay_on_london(data, tmp_path):
    stations = load_csv_points(data / "london" / "nodes.csv", "longitude", "latitude")
    areas = data / "london" / "lsoa_2011.zip"
    outputs = {"OUTLINES": tmp_path / "outlines.gpkg", "REPORT": tmp_path / "report.html"}
    features = run_to_frame("catchments", STATIONS=stations, AREAS=areas, VALUE_FIELD="USUALRES", **outputs)

    polygons = geopandas.read_file(areas)
    geometries = shapely.make_valid(np.array(polygons.geometry))
    for station in features[features["c_cover"] > 0.5][::12].itertuples():
        center = Transformer.from_crs(4326, polygons.crs, always_xy=True).transform(
            station.longitude, station.latitude
        )
        fractions = shapely.area(
            shapely.intersection(geometries, shapely.Point(center).buffer(500, 32))
        ) / shapely.area(geometries)
        assert station.c_usualres == pytest.approx(fractions @ polygons["USUALRES"], rel=0.01)
    assert np.isnan(features.set_index("name").at["Amersham", "c_usualres"])
    assert len(get_legend_labels(outputs["OUTLINES"])) == 6


@pytest.mark.parametrize("value_field", ["population", ["population", "percent_no_car"]])
def test_catchments_takes_one_value_field_or_several(value_field):
    parameters = {"STATIONS": LAYERS / "stations.geojson", "AREAS": LAYERS / "areas.geojson"}
    features = run_to_frame("catchments", VALUE_FIELD=value_field, AVERAGE_FIELDS="coded", **parameters)
    assert list(features["c_populati"]) == pytest.approx([1000 * np.pi] * len(features), rel=0.002)
    assert list(features["c_coded"]) == pytest.approx([1000] * len(features))
    assert features["c_cover"].min() < 0.9  # the tile with a no-data code
    if "percent_no_car" in value_field:
        assert list(features["c_percent"]) == pytest.approx([40] * len(features))


def test_catchments_counts_multipoints_and_unites_entrances():
    features = run_to_frame(
        "catchments", STATIONS=LAYERS / "stations.geojson", POINTS=LAYERS / "multipoints.geojson"
    )
    assert set(features["c_total"]) == {2}
    parameters = {"STATIONS": LAYERS / "entrances.geojson", "POINTS": LAYERS / "shops-east.geojson"}
    features = run_to_frame("catchments", STATION_FIELD="name", **parameters)
    assert list(features["c_total"][:2]) == [30, 30]


def test_catchments_follows_streets_and_writes_outlines_and_report(tmp_path):
    create_geometries([shapely.LineString([(-900, 0), (2900, 0)])]).to_file(tmp_path / "streets.gpkg")
    stations = create_points([(0, 0), (2000, 0), (0, 3000)], name=["Hub", "Hub", "Island"])
    stations.to_file(tmp_path / "stations.gpkg")
    create_points([(250, 0), (300, 300)]).to_file(tmp_path / "points.gpkg")
    features = run_to_frame(
        "catchments",
        **{name.upper(): tmp_path / f"{name}.gpkg" for name in ("stations", "points", "streets")},
        STATION_FIELD="name",
        DECAY=1,
        OUTLINES=tmp_path / "outlines.gpkg",
        REPORT=tmp_path / "report.html",
    )
    assert list(features["c_total"]) == pytest.approx([0.5, 0.5, np.nan], abs=0.03, nan_ok=True)
    outlines = geopandas.read_file(tmp_path / "outlines.gpkg", layer="outlines").set_index("station").geometry
    assert len(outlines["Hub"].geoms) == 2
    assert not outlines["Island"]
    assert "within a walk of 500 m, weighted by distance" in (tmp_path / "report.html").read_text("utf-8")


def test_catchments_rejects_degrees_in_a_projected_crs(tmp_path):
    create_points(XY).set_crs(3857, allow_override=True).to_file(tmp_path / "stops.gpkg")
    with pytest.raises(QgsProcessingException, match="look like degrees"):
        run_to_frame("catchments", STATIONS=tmp_path / "stops.gpkg", POINTS=tmp_path / "stops.gpkg")
