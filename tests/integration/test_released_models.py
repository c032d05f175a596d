"""Models saved with release 0.2.0: copies of its six workflows, and a chain like those that users build."""

import re

import pytest
from qgis.core import QgsProcessingModelAlgorithm

from tapatlas.core.simulation import sample
from tapatlas.tests.support.qgis_helpers import get_legend_labels, load_frame
from tapatlas.tools.headless import ROOT

MODELS_DIRECTORY = ROOT / "tests" / "data" / "release_0_2_0" / "models"
STATION_COUNT = 60


def load_model(name):
    model = QgsProcessingModelAlgorithm()
    assert model.fromFile(str(MODELS_DIRECTORY / f"{name}.model3"))
    return model


def run_model(name, output_directory, **inputs):
    """Run a model with every output saved to a file, and return the paths by output name."""
    import processing

    model = load_model(name)
    paths = {
        output.name(): output_directory / f"{output.name()}.{output.defaultFileExtension()}"
        for output in model.destinationParameterDefinitions()
    }
    processing.run(model, {key: str(value) for key, value in (inputs | paths).items()})
    assert [path.name for path in paths.values() if not path.exists()] == []
    return paths


def get_legend_counts(path):
    matches = [re.fullmatch(r"(.*) \((\d+)\)", label) for label in get_legend_labels(path)]
    return {match[1]: int(match[2]) for match in matches}


@pytest.fixture(scope="module")
def stations_path(qgis, sample_directory):
    return sample_directory / sample.STATIONS_FILE


@pytest.fixture(scope="module")
def march_outputs(stations_path, sample_directory, tmp_path_factory):
    inputs = {"STATIONS": stations_path, "INPUT": sample_directory / sample.MARCH_COUNTS_FILE}
    return run_model("typesfromcounts", tmp_path_factory.mktemp("march"), **inputs)


@pytest.mark.parametrize("name", sorted(path.stem for path in MODELS_DIRECTORY.glob("*.model3")))
def test_model_parameters_still_exist(qgis, name):
    # QGIS ignores a value for an unknown parameter, so a run alone would not detect a renamed one.
    model = load_model(name)
    assert model.validate() == (True, [])
    for child in model.childAlgorithms().values():
        parameter_names = {parameter.name() for parameter in child.algorithm().parameterDefinitions()}
        assert child.parameterSources().keys() <= parameter_names, child.childId()


def test_typesfromcounts_classifies_every_station(march_outputs):
    counts = get_legend_counts(march_outputs["station_types"])
    assert {"Residential", "Employment"} <= counts.keys()
    assert sum(counts.values()) == STATION_COUNT


def test_monthlyrefresh_finds_two_changed_stations(march_outputs, stations_path, sample_directory, tmp_path):
    outputs = run_model(
        "monthlyrefresh",
        tmp_path,
        STATIONS=stations_path,
        INPUT=sample_directory / sample.APRIL_COUNTS_FILE,
        BASELINE=march_outputs["type_profiles"],
    )
    assert get_legend_counts(outputs["station_types"])["Really changed"] == 2


def test_typesandlanduse_uses_point_categories(march_outputs, sample_directory, tmp_path):
    outputs = run_model(
        "typesandlanduse",
        tmp_path,
        STATIONS=march_outputs["station_types"],
        POINTS=sample_directory / sample.PLACES_FILE,
        TYPE_FIELD="cluster",
        CATEGORY_FIELD="category",
    )
    assert load_frame(outputs["coefficients"])["term"].str.contains("office").any()


@pytest.mark.parametrize(
    ("name", "output_name"),
    [
        ("typesfromrecords", "station_types"),
        ("visitorfamiliarity", "visitor_familiarity"),
        ("passengerpatterns", "passenger_patterns"),
    ],
)
def test_tap_model_maps_every_station(name, output_name, stations_path, sample_directory, tmp_path):
    taps_path = sample_directory / sample.TAPS_FILE
    outputs = run_model(name, tmp_path, STATIONS=stations_path, INPUT=taps_path, CLUSTERS=3)
    assert len(load_frame(outputs[output_name])) == STATION_COUNT


def test_user_chain_passes_results_between_algorithms(stations_path, sample_directory, tmp_path):
    counts_path = sample_directory / sample.MARCH_COUNTS_FILE
    outputs = run_model("user_chain", tmp_path, stations=stations_path, counts=counts_path)
    hot_spots = load_frame(outputs["hot_spots"])
    assert len(hot_spots) == STATION_COUNT
    assert set(hot_spots["neighbors"]) == {4}
    peak_groups = load_frame(outputs["peak_groups"])
    assert len(peak_groups) == (hot_spots["status"] == "core").sum()
    assert set(peak_groups["cluster"]) == {1, 2, 3, 4}
    assert set(peak_groups["tree"]) == {1, 2, 3}
