import pandas as pd
import pytest

from tapatlas.core.database import open_database
from tapatlas.core.exceptions import InputError
from tapatlas.core.feedback import NULL_FEEDBACK
from tapatlas.core.passengers.periods import load_periods
from tapatlas.core.taps.tap_file import open_tap_file
from tapatlas.tests.support.passengers import create_entries, write_test_taps


def load_test_periods(taps, directory, unit):
    with open_database() as database:
        return load_periods(
            database,
            open_tap_file(database, write_test_taps(taps, directory / "t.parquet")),
            unit,
            NULL_FEEDBACK,
        )


@pytest.mark.parametrize(
    ("unit", "labels", "lengths"),
    [
        ("all", ["all"], [10]),
        ("automatic", ["all"], [10]),
        ("year", ["2024", "2025"], [4, 6]),
        ("month", ["2024-12", "2025-01"], [4, 6]),
        ("week", ["2024-W52", "2025-W01", "2025-W02"], [2, 7, 1]),
    ],
)
def test_load_periods_handles_new_year(tmp_path, unit, labels, lengths):
    # The export starts at midnight, with the last hours of a service day that it otherwise lacks.
    times = pd.date_range("2024-12-28", "2025-01-06 23:00", freq="h")
    periods = load_test_periods(create_entries(times), tmp_path, unit)
    assert (periods.labels, list(periods.day_counts)) == (labels, lengths)


@pytest.mark.parametrize(("days", "unit"), [(31, "all"), (61, "month"), (366, "month"), (500, "year")])
def test_load_periods_infers_unit_from_span(tmp_path, days, unit):
    assert (
        load_test_periods(
            create_entries(pd.date_range("2024-07-01 12:00", periods=days)), tmp_path, "automatic"
        ).unit
        == unit
    )


def test_load_periods_infers_years_across_long_gap(tmp_path):
    entries = create_entries(["2024-11-04 12:00", "2025-09-01 12:00"])
    assert load_test_periods(entries, tmp_path, "automatic").unit == "year"


@pytest.mark.parametrize(("entry_count", "expected_days"), [(9, 2), (10, 3)])
def test_load_periods_drops_days_below_one_percent(tmp_path, entry_count, expected_days):
    times = ["2024-03-04 12:00", "2024-03-05 12:00"] * 1000 + ["2024-03-06 12:00"] * entry_count
    assert len(load_test_periods(create_entries(times), tmp_path, "all").days) == expected_days


def test_load_periods_rejects_over_600_periods(tmp_path):
    entries = create_entries(pd.date_range("2010-01-04 12:00", periods=601, freq="7D"))
    with pytest.raises(InputError, match="601 weeks, and the limit is 600"):
        load_test_periods(entries, tmp_path, "week")
