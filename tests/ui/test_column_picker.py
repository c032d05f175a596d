"""The importers' dialogs in the real QGIS window."""

from pathlib import Path

from tapatlas.tests.support.fare_tables import make_counts, make_taps, write_csv
from tapatlas.tests.support.qgis_host import QgisHost


def test_table_picker_shows_roles_and_takes_all_answers_in_one_round(tmp_path):
    taps = make_taps()
    counts = make_counts()
    taps["status"] = ["Declined" if index % 9 == 0 else "OK" for index in taps.index]
    coded = taps.assign(direction=taps["direction"].map({"in": 21, "out": 22}))
    write_csv(tmp_path / "taps/february.csv", coded.rename(columns={"station": "Pysäkki"}))
    entry_count = len(taps.query("direction == 'in' and status == 'OK'"))
    write_csv(tmp_path / "counts.csv", counts, sep=";")
    scenario = Path(__file__).parent / "scenarios" / "column_picker.py"
    results = QgisHost(tmp_path).create_profile().run_desktop_scenario(scenario)

    assert results["initial_value"] is None
    assert len(results["questions"]) == 3
    assert results["summary"].startswith(f"{entry_count} entries")
    assert results["column_items"] == ["", "card", "Pysäkki", "direction", "time", "status"]
    assert results["has_none_item"]
    assert results["taps"]["TIME_COLUMN"] == "time (recognised)"
    assert results["tap_entries"] == entry_count
    assert results["counts"] == {f"{name.upper()}_COLUMN": f"{name} (recognised)" for name in counts}
    assert results["count_entries"] == counts["entries"].sum()
