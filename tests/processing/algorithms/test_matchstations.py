import pandas as pd
import pytest

from tapatlas.core.simulation import sample
from tapatlas.processing import matching_events
from tapatlas.tests.support.qgis_helpers import (
    LoggingFeedback,
    create_memory_layer,
    get_legend_labels,
    load_frame,
    load_layer,
    run_algorithm,
)

pytestmark = pytest.mark.usefixtures("qgis")
TEMPORARY = "TEMPORARY_OUTPUT"


@pytest.fixture(scope="module")
def directory(qgis, tmp_path_factory):
    directory = tmp_path_factory.mktemp("sample")
    sample.write_counts_sample(directory)
    run_algorithm("importcounts", INPUT=directory / sample.MARCH_COUNTS_FILE, FLOWS=directory / "flows.gpkg")
    return directory


@pytest.fixture(scope="module")
def stations(directory):
    """The fare data's name in `station`, and the layer's in `name`. The first station has been renamed."""
    layer = load_layer(directory / sample.STATIONS_FILE)
    points = [feature.geometry().asPoint() for feature in layer.getFeatures()]
    frame = load_frame(layer)[["station"]].assign(lon=[p.x() for p in points], lat=[p.y() for p in points])
    frame["name"] = frame["station"] + " Halt"
    frame.loc[0, "name"] = "<b>Zyx</b> Halt"
    return frame


@pytest.fixture
def layer(stations):
    return create_memory_layer(stations.drop(columns="station"))


@pytest.fixture
def published_runs(monkeypatch):
    runs = []
    monkeypatch.setattr(matching_events, "listeners", [runs.append])
    return runs


def test_matchstations_writes_table_and_report(directory, stations, layer, tmp_path):
    log = LoggingFeedback()
    outputs = {"OUTPUT": tmp_path / "matches.csv", "REPORT": tmp_path / "report.html"}
    run_algorithm("matchstations", log, STATIONS=layer, FLOWS=directory / "flows.gpkg", **outputs)
    table = pd.read_csv(outputs["OUTPUT"]).set_index("station")
    assert list(table) == ["match", "method", "score", "riders", "suggestion"]
    assert table["match"][stations["station"][1:]].tolist() == stations["name"][1:].tolist()
    assert (table.index[0], table["method"].iloc[0]) == (stations["station"][0], "unmatched")
    assert f"prefix or suffix {len(stations) - 1}" in log.text
    report = outputs["REPORT"].read_text(encoding="utf-8")
    assert "Left to decide: 1 name" in report and "&lt;b&gt;Zyx" in report


def test_matchstations_reads_tap_file(tmp_path):
    path = tmp_path / "taps.csv"
    rows = [
        f"c{index},{name},2024-03-04 08:0{index}:00,entry" for index, name in enumerate(["007", "007", "12"])
    ]
    path.write_text("\n".join(["card_id,station,time,direction", *rows, "c0,12,2024-03-04 08:30:00,exit"]))
    run_algorithm("importrecords", INPUT=path, FLOWS=TEMPORARY, TAPS=tmp_path / "taps.parquet")
    layer = create_memory_layer(pd.DataFrame({"code": [7, 12], "lon": 10.0, "lat": [50, 50.1]}))
    output = run_algorithm("matchstations", STATIONS=layer, TAPS=tmp_path / "taps.parquet", OUTPUT=TEMPORARY)
    table = load_frame(output["OUTPUT"])
    assert table[["station", "match", "riders"]].to_numpy().tolist() == [["007", "7", 2], ["12", "12", 2]]


@pytest.mark.parametrize("suffix", ["gpkg", "csv"])
def test_refresh_uses_matches_saved_in_baseline(directory, stations, layer, tmp_path, suffix, published_runs):
    aliases = create_memory_layer(stations[["station", "name"]].head(1))
    baseline = tmp_path / f"profiles.{suffix}"
    inputs = {"STATIONS": layer, "station_types": TEMPORARY}
    counts = directory / sample.MARCH_COUNTS_FILE
    run_algorithm(
        "typesfromcounts", INPUT=counts, ALIASES=aliases, CLUSTERS=3, type_profiles=baseline, **inputs
    )
    refreshed = run_algorithm("monthlyrefresh", INPUT=counts, BASELINE=baseline, **inputs)
    row = load_frame(refreshed["station_types"]).iloc[0]
    assert row["status"] != "no data" and row["change"] != "new"
    assert [run.algorithm_id for run in published_runs] == [
        "tapatlas:typesfromcounts",
        "tapatlas:monthlyrefresh",
    ]
    assert published_runs[1].matching.method_counts["alias"] == 1


def test_legend_counts_interchange_once_and_namesakes_as_no_data(directory, stations):
    copies = stations.iloc[[1, 2]].assign(lat=stations["lat"].iloc[[1, 2]] + [0.001, 0.5])
    layer = create_memory_layer(pd.concat([stations, copies]).drop(columns="name"))
    flows = directory / "flows.gpkg"
    output = run_algorithm("clusterstations", STATIONS=layer, FLOWS=flows, CLUSTERS=3, OUTPUT=TEMPORARY)[
        "OUTPUT"
    ]
    assert list((load_frame(output)["status"] == "no data").iloc[[1, 2, -2, -1]]) == [
        False,
        True,
        False,
        True,
    ]
    counts = {
        label: int(label.rpartition("(")[2][:-1]) for label in get_legend_labels(output) if "(" in label
    }
    assert counts["No data (2)"] and sum(counts.values()) == len(stations) + 1


def test_failed_run_publishes_matching(directory, published_runs):
    layer = create_memory_layer(pd.DataFrame({"name": ["甲", "乙"], "lon": 10.0, "lat": [50, 50.1]}))
    with pytest.raises(Exception, match="No field of the layer"):
        run_algorithm("clusterstations", STATIONS=layer, FLOWS=directory / "flows.gpkg", OUTPUT=TEMPORARY)
    assert list(published_runs[0].matching.candidates.index) == ["乙", "甲"]


def test_every_joining_tool_takes_aliases():
    from qgis.core import QgsApplication

    provider = QgsApplication.processingRegistry().providerById("tapatlas")
    joining = [
        algorithm
        for algorithm in provider.algorithms()
        if algorithm.parameterDefinition("STATION_FIELD")
        and not algorithm.parameterDefinition("POINTS")
        and algorithm.parameterDefinition("STATIONS")
    ]
    assert len(joining) >= 11
    assert [algorithm.name() for algorithm in joining if not algorithm.parameterDefinition("ALIASES")] == []


def test_explorer_edit_keeps_matches_and_namesakes(directory, stations, tmp_path):
    from tapatlas.ui.explorer.station_layers import StationLayers

    namesake = stations.iloc[[1]].assign(lat=stations["lat"][1] + 0.5)
    layer = create_memory_layer(pd.concat([stations, namesake]).drop(columns="station"))
    label = f"{stations['name'][1]} @ {stations['lat'][1]:.4f}, {stations['lon'][1]:.4f}"
    aliases = create_memory_layer(pd.DataFrame({"station": [stations["station"][1]], "match": [label]}))
    outputs = {"OUTPUT": tmp_path / "types.gpkg", "PROFILES": tmp_path / "profiles.gpkg"}
    flows = directory / "flows.gpkg"
    run_algorithm("clusterstations", STATIONS=layer, FLOWS=flows, ALIASES=aliases, CLUSTERS=3, **outputs)
    explored = StationLayers(*map(load_layer, outputs.values()))
    explored.apply_edit(lambda model: model.pin_station(label, 2))
    assert list(load_frame(explored.layer)["cluster"].iloc[[1, -1]].fillna(0)) == [2, 0]
    assert len(explored.model.matches) == len(stations) - 1
