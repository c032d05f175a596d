import pytest

from tapatlas.tests.support.qgis_helpers import (
    get_legend_labels,
    load_frame,
    run_algorithm,
)
from tapatlas.tests.support.spatial_algorithms import MEMORY, load_csv_points

pytestmark = pytest.mark.usefixtures("qgis")


def test_spatial_workflow_runs_on_bengaluru(data, tmp_path):
    def run_step(algorithm, name, **parameters):
        outputs = {"OUTPUT": tmp_path / f"{name}.gpkg", "REPORT": tmp_path / f"{name}.html"}
        run_algorithm(algorithm, **parameters, **outputs)
        return outputs["OUTPUT"], outputs["REPORT"].read_text()

    directory = data / "bengaluru"
    counts = {
        "INPUT": directory / "station-hourly.parquet",
        "EXITS_INPUT": directory / "station-hourly-exits.parquet",
    }
    flows = run_algorithm("importcounts", FLOWS=tmp_path / "flows.gpkg", **counts)["FLOWS"]
    types = run_algorithm(
        "clusterstations", STATIONS=directory / "stations.geojson", FLOWS=flows, OUTPUT=MEMORY
    )["OUTPUT"]
    catchment_parameters = {
        "POINTS": load_csv_points(directory / "poi.csv", "lon", "lat"),
        "CATEGORY_FIELD": "value",
    }
    catchment_parameters |= {"AREAS": directory / "wards.geojson", "VALUE_FIELD": "POP_TOTAL"}
    stations, report = run_step("catchments", "stations", STATIONS=types, **catchment_parameters)
    assert "What surrounds each type" in report
    assert (load_frame(stations)["c_cover"] > 0.5).sum() == 75

    moran, report = run_step("globalmoran", "moran", INPUT=stations, BASE_FIELD="c_pop")
    assert load_frame(moran).set_index("field").at["c_pop", "pattern"] == "clustered"
    assert "Food and drink per POP_TOTAL" in report
    joins, _ = run_step("joincounts", "joins", INPUT=stations, FIELD="cluster")
    assert "clustered" in set(load_frame(joins)["pattern"])
    hot_spots, _ = run_step("localmoran", "spots", INPUT=stations, FIELD="c_pop")
    assert get_legend_labels(hot_spots)[-1] == "No data (5)"
    _, report = run_step("spatialregression", "membership", INPUT=stations, FIELD="cluster")
    assert "linear probability model" in report
    fits, report = run_step(
        "spatialregression", "riders", INPUT=stations, FIELD="wd_entries", TYPE_FIELD="cluster"
    )
    assert "Do the types help?" in report
    assert len(load_frame(fits)) == 83
