"""The parameter widgets in the QGIS desktop: algorithm dialog, batch mode and modeler."""

from pathlib import Path

import pytest

from tapatlas.tests.support.qgis_host import QgisHost
from tapatlas.tests.support.stations import make_flows

MODEL_PATH = Path(__file__).parents[1] / "data" / "ui" / "monthlyrefresh_0.2.0.model3"


@pytest.fixture(scope="module")
def flows():
    return make_flows({"home": 2}, days=7)


@pytest.fixture(scope="module")
def results(flows, tmp_path_factory):
    directory = tmp_path_factory.mktemp("pickers")
    flows.to_csv(directory / "flows.csv", index=False)
    scenario = Path(__file__).parent / "scenarios" / "result_picker.py"
    host = QgisHost(directory).create_profile()
    return host.run_desktop_scenario(scenario, SAVED_MODEL_PATH=str(MODEL_PATH))


def test_batch_rows_show_file_names(results):
    assert [Path(text).name for text in results["batch_files"]] == ["may.csv", "june.csv"]


def test_model_saved_with_version_0_2_opens_with_pickers(results):
    assert results["saved_model"] == ["TablePicker", "ColumnPicker", "ResultPicker"]


def test_registered_factories_edit_static_values_in_modeler(results):
    assert results["static_values"] == ["counts.csv", "Day"]


def test_result_picker_preselects_matching_table_or_none(results, flows):
    assert results["without_tables"] == [None, None]
    assert results["flows"] == ["Newer"] * 3
    assert results["baseline"] == ["Profiles", None]  # an optional input is never preselected
    assert results["given"] == results["active"] == "Older"
    assert results["batch"] in ("Older", "Newer")
    assert results["rows"] == len(flows)
