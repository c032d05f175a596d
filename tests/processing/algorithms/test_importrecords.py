import pytest
from qgis.core import QgsProcessingException

from tapatlas.core.flows import validate_flows
from tapatlas.tests.support.fare_tables import (
    make_taps,
    make_trips,
    split_trips,
    sum_flows,
    sum_taps,
    write_csv,
)
from tapatlas.tests.support.qgis_helpers import (
    LoggingFeedback,
    create_memory_layer,
    create_profile,
    load_frame,
    run_algorithm,
    run_qgis_process,
)

pytestmark = pytest.mark.usefixtures("qgis")
TAPS = make_taps()


def stored(flows):
    return sum_flows(validate_flows(load_frame(flows)))


def outputs(directory):
    return {
        "FLOWS": directory / "flows.gpkg",
        "TAPS": directory / "taps.parquet",
        "REPORT": directory / "report.html",
    }


def test_every_output_and_no_card_id_in_the_log_or_report(tmp_path):
    source = write_csv(tmp_path / "a.csv", TAPS, footer="90000001,Dock,in,never\n90000001,Dock\n")
    files, feedback = outputs(tmp_path), LoggingFeedback()
    run_algorithm("importrecords", feedback, INPUT=source, **files)
    assert stored(files["FLOWS"]) == sum_taps(TAPS)
    assert "602 rows read: 600 used and 2 set aside" in feedback.text
    displayed = feedback.text + files["REPORT"].read_text(encoding="utf-8")
    assert not any(card in displayed for card in TAPS["card"])
    again = run_algorithm("importrecords", INPUT=files["TAPS"], SLOT_MINUTES=30, FLOWS="memory:")
    assert stored(again["FLOWS"]) == sum_taps(TAPS, 30)


def test_trips_in_a_layer_with_the_columns_named():
    trips = make_trips()
    layer = create_memory_layer(trips.astype(str).set_axis(list("abcde"), axis=1))
    roles = ("CARD", "STATION", "DESTINATION", "TIME", "EXIT_TIME")
    columns = {f"{role}_COLUMN": name for role, name in zip(roles, "abcde", strict=True)}
    assert stored(
        run_algorithm("importrecords", INPUT=layer, FLOWS="memory:", **columns)["FLOWS"]
    ) == sum_taps(split_trips(trips))


def test_cancel_leaves_every_earlier_output_whole(tmp_path):
    files = outputs(tmp_path / "out")
    run_algorithm("importrecords", INPUT=write_csv(tmp_path / "a.csv", TAPS[:300]), **files)
    before = {path.name: path.read_bytes() for path in (tmp_path / "out").iterdir()}
    for percent in (10, 80):
        with pytest.raises(QgsProcessingException, match="Cancelled"):
            run_algorithm(
                "importrecords", LoggingFeedback(percent), INPUT=write_csv(tmp_path / "b.csv", TAPS), **files
            )
        assert {path.name: path.read_bytes() for path in (tmp_path / "out").iterdir()} == before


def test_importrecords_reads_directory_in_qgis_process(tmp_path):
    create_profile(tmp_path)
    for number in (0, 1):
        write_csv(tmp_path / f"in/{number}.csv", TAPS[number::2])
    done = run_qgis_process(
        tmp_path, "tapatlas:importrecords", INPUT=tmp_path / "in", FLOWS=tmp_path / "flows.gpkg"
    )
    assert done.returncode == 0, done.stderr
    assert stored(tmp_path / "flows.gpkg") == sum_taps(TAPS)
