import pandas as pd
import pytest
from qgis.core import QgsProcessingException

from tapatlas.tests.support.qgis_helpers import (
    LoggingFeedback,
    get_legend_labels,
    load_frame,
    load_layer,
    run_algorithm,
)

pytestmark = pytest.mark.usefixtures("qgis")

SMALL_CITY = {"STATION_COUNT": 20, "CARD_COUNT": 400, "DAYS": 7}


def test_simulate_writes_taps_and_ground_truth(tmp_path):
    files = {name: tmp_path / f"{name}.csv" for name in ("OUTPUT", "TRUE_CARDS", "EVENTS")}
    layers = {name: tmp_path / f"{name}.gpkg" for name in ("STATIONS", "LINKS")}
    feedback = LoggingFeedback()
    run_algorithm(
        "simulate", feedback, **SMALL_CITY, YEARS=2, HOLIDAY_COUNT=1, DAMAGED_COUNT=2, **files, **layers
    )
    taps, cards, events = map(pd.read_csv, files.values())
    stations = load_frame(layers["STATIONS"])
    assert f"Simulated {len(taps):,} taps" in feedback.text
    assert set(taps["station"]) == set(stations["station"])
    assert set(taps["card"]) <= set(cards["card"])
    assert cards["period"].value_counts().to_dict() == {"2025-03-03": 400, "2026-03-02": 400}
    assert sorted(events["event"]) == ["cut off", "holiday", "silent"]
    residential = (stations["true_type"] == "residential").sum()
    assert {f"Residential ({residential})", "Night venue (1)"} <= set(get_legend_labels(layers["STATIONS"]))
    assert load_layer(layers["LINKS"]).extent() == load_layer(layers["STATIONS"]).extent()


def test_simulate_output_depends_on_seed(tmp_path):
    for name, seed in (("a", 3), ("b", 3), ("c", 4)):
        run_algorithm(
            "simulate", **SMALL_CITY, SEED=seed, OUTPUT=tmp_path / f"{name}.csv", EVENTS="TEMPORARY_OUTPUT"
        )
    a, b, c = ((tmp_path / f"{name}.csv").read_bytes() for name in "abc")
    assert a == b != c


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"HOLIDAY_COUNT": 6}, "HOLIDAY_COUNT. must be from 0 to 5"),
        ({"CARD_COUNT": 10**9, "DAYS": 3660}, "Reduce “Cards”.*“Days”"),
    ],
)
def test_simulate_rejects_invalid_settings(tmp_path, settings, message):
    with pytest.raises(QgsProcessingException, match=message):
        run_algorithm("simulate", **SMALL_CITY | settings, OUTPUT=tmp_path / "taps.csv")
    assert not list(tmp_path.iterdir())


def test_simulate_cancel_keeps_existing_file(tmp_path):
    path = tmp_path / "taps.csv"
    path.write_text("existing")
    with pytest.raises(QgsProcessingException, match="Cancelled"):
        run_algorithm("simulate", LoggingFeedback(cancel_at=30), **SMALL_CITY, OUTPUT=path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["existing"]
