import duckdb
import pandas as pd
import pytest

from tapatlas.core.database import open_database
from tapatlas.core.exceptions import Cancelled
from tapatlas.core.simulation import cards, export
from tapatlas.core.simulation.cards import Riders
from tapatlas.core.simulation.city import make_city
from tapatlas.core.taps.tap_file import open_tap_file
from tapatlas.tests.support.clustering import CancellingFeedback
from tapatlas.tests.support.simulation import make_travel, sort_taps

WRITERS = [export.write_tap_csv, export.write_trip_csv, export.write_taps, export.write_partitioned]


def test_writers_produce_same_taps(tmp_path):
    travel = make_travel(Riders(500), 3, periods=2)
    expected = sort_taps(travel.all_taps())
    tap_csv, trip_csv, tap_file, directory = paths = [
        tmp_path / name for name in ("a.csv", "b.csv", "c.parquet", "d")
    ]
    rows = [write(travel, path) for write, path in zip(WRITERS, paths, strict=True)]
    assert rows == [len(expected), len(expected) / 2, len(expected), len(expected)]

    trips = pd.read_csv(trip_csv)
    ends = [
        pd.DataFrame({"card": trips["card"], "station": trips[station], "entry": entry, "time": trips[time]})
        for station, entry, time in (("origin", True, "entry_time"), ("destination", False, "exit_time"))
    ]
    parts = duckdb.sql(f"FROM read_parquet('{directory}/*/*.parquet', hive_partitioning = true)").df()
    assert (parts["time"].dt.normalize() == parts["date"]).all()
    with open_database() as database:
        stored = database.query(f"FROM {open_tap_file(database, tap_file).relation}")
    exports = [table.assign(entry=table["direction"] == "in") for table in (pd.read_csv(tap_csv), parts)]
    for taps in (*exports, pd.concat(ends), stored):
        pd.testing.assert_frame_equal(sort_taps(taps), expected)


def test_tap_csv_is_independent_of_thread_count(tmp_path, monkeypatch):
    monkeypatch.setattr(cards, "CARDS_PER_BATCH", 400)
    for threads in (1, 5):
        monkeypatch.setattr(export, "THREAD_COUNT", threads)
        export.write_tap_csv(make_travel(Riders(1000), 3), tmp_path / f"{threads}.csv")
    export.write_tap_csv(make_travel(Riders(1000), 3, make_city(30, 3, seed=2)), tmp_path / "other.csv")
    assert (
        (tmp_path / "1.csv").read_bytes()
        == (tmp_path / "5.csv").read_bytes()
        != (tmp_path / "other.csv").read_bytes()
    )


def test_tap_csv_adds_invalid_rows(tmp_path):
    rows = export.write_tap_csv(make_travel(Riders(100)), tmp_path / "taps.csv", bad_rows=10)
    table = pd.read_csv(tmp_path / "taps.csv")
    is_valid = (
        pd.to_datetime(table["time"], format="ISO8601", errors="coerce").notna() & table["station"].notna()
    )
    assert (is_valid.sum(), (~is_valid).sum()) == (rows, 10)


@pytest.mark.parametrize("write", WRITERS)
def test_writers_leave_no_file_on_cancel(tmp_path, write):
    with pytest.raises(Cancelled):
        write(make_travel(Riders(100)), tmp_path / "out", feedback=CancellingFeedback(0.2))
    assert not list(tmp_path.iterdir())
