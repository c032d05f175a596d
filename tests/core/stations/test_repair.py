import datetime as dt

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tapatlas.core.exceptions import InputError
from tapatlas.core.flows import validate_flows
from tapatlas.core.simulation.city import make_city
from tapatlas.core.simulation.counts import simulate_flows
from tapatlas.core.simulation.days import make_calendar
from tapatlas.core.stations.calendar import Calendar, parse_dates
from tapatlas.core.stations.flow_array import build_flow_array
from tapatlas.core.stations.repair import repair_flows
from tapatlas.tests.support.stations import (
    aggregate_days,
    aggregate_periods,
    convert_to_percentages,
    load_real_flows,
    make_flows,
)

FLOWS = make_flows({"home": 5, "work": 5}, days=28)
COUNTS = ["entries", "exits"]
WEDNESDAY = "2024-01-10"


def select_rows(flows, station=None, date=None):
    return (flows["station"] == station if station else True) & (flows["date"] == date if date else True)


def scale_flows(where, factor):
    flows = FLOWS.copy()
    flows.loc[where, COUNTS] = (flows.loc[where, COUNTS] * factor).round()
    return flows


def get_findings(result):
    return {
        (row.station if pd.notna(row.station) else None, f"{row.date:%Y-%m-%d}", row.finding)
        for row in result.findings.itertuples()
    }


def assert_unchanged(result, flows):
    expected = flows.sort_values(["station", "date", "time"], ignore_index=True)
    pd.testing.assert_frame_equal(result.flows, validate_flows(expected))


def test_repair_flows_keeps_valid_flows():
    result = repair_flows(FLOWS)
    assert result.findings.empty
    assert_unchanged(result, FLOWS)


@pytest.mark.parametrize("finding", ["silent", "cut off", "missing"])
def test_repair_flows_imputes_weekday_mean(finding):
    day = select_rows(FLOWS, "home 1", WEDNESDAY)
    damaged = {
        "silent": scale_flows(day, 0),
        "cut off": scale_flows(day & (FLOWS["time"].astype(str) > "12"), 0),
        "missing": FLOWS[~day],
    }
    result = repair_flows(damaged[finding])
    assert get_findings(result) == {("home 1", WEDNESDAY, finding)}
    others = FLOWS[select_rows(FLOWS, "home 1") & (FLOWS["date"].dt.day_of_week == 2) & ~day]
    expected = others.groupby("time", observed=True)[COUNTS].mean()
    np.testing.assert_allclose(
        result.flows.loc[select_rows(result.flows, "home 1", WEDNESDAY), COUNTS], expected, atol=0.006
    )


def test_repair_flows_filters_period():
    flows = scale_flows(select_rows(FLOWS, "work 1", WEDNESDAY), 0)
    within = flows["date"].between("2024-01-03", "2024-01-24")
    flows = flows[~(within & select_rows(flows, "home 0"))]
    result = repair_flows(flows, calendar=Calendar(dt.date(2024, 1, 3), dt.date(2024, 1, 24)))
    assert get_findings(result) == {("work 1", WEDNESDAY, "silent")}
    pd.testing.assert_frame_equal(
        validate_flows(result.flows), repair_flows(flows[within[flows.index]]).flows
    )


def test_repair_flows_falls_back_to_day_type():
    week = FLOWS[FLOWS["date"] < "2024-01-08"]
    result = repair_flows(week[~select_rows(week, "home 1", "2024-01-03")])
    donors = week[
        select_rows(week, "home 1")
        & week["date"].isin(pd.to_datetime(["2024-01-01", "2024-01-02", "2024-01-04", "2024-01-05"]))
    ]
    repaired = result.flows.loc[select_rows(result.flows, "home 1", "2024-01-03"), "entries"].sum()
    assert repaired == pytest.approx(donors["entries"].sum() / 4, abs=0.1)


def test_repair_flows_imputes_only_short_gaps():
    assert len(repair_flows(FLOWS[~select_rows(FLOWS, date=WEDNESDAY)]).flows) == len(FLOWS)
    gapped = FLOWS[~FLOWS["date"].between("2024-01-09", "2024-01-15")]
    result = repair_flows(gapped)
    assert get_findings(result) == {(None, "2024-01-09", "not in the file")}
    assert_unchanged(result, gapped)


def test_repair_flows_adds_no_weekends():
    weekdays = FLOWS[FLOWS["date"].dt.day_of_week < 5]
    assert_unchanged(repair_flows(weekdays), weekdays)


def test_repair_flows_drops_partial_last_day():
    result = repair_flows(
        FLOWS[~(select_rows(FLOWS, date="2024-01-28") & (FLOWS["time"].astype(str) > "12"))]
    )
    assert get_findings(result) == {(None, "2024-01-28", "only partly in the file")}
    assert result.flows["date"].max() == pd.Timestamp("2024-01-27")


def test_repair_flows_keeps_unusual_days():
    flows = scale_flows(
        select_rows(FLOWS, date=WEDNESDAY) & FLOWS["time"].isin(["07:00", "08:00", "09:00"]), 0.5
    )
    result = repair_flows(flows)
    assert get_findings(result) == {(None, WEDNESDAY, "unusual across the network")}
    assert_unchanged(result, flows)
    assert get_findings(repair_flows(flows, calendar=Calendar(holidays=[dt.date(2024, 1, 10)]))) == {
        (None, WEDNESDAY, "holiday")
    }


def test_repair_flows_imputes_listed_days():
    result = repair_flows(
        scale_flows(select_rows(FLOWS, date=WEDNESDAY), 0.5),
        calendar=Calendar(damaged=[dt.date(2024, 1, 10)]),
    )
    assert set(result.findings["finding"]) == {"listed as damaged"}
    assert result.flows["entries"].sum() == pytest.approx(FLOWS["entries"].sum(), rel=0.002)


def test_repair_flows_keeps_surges_and_weekly_closures():
    flows = scale_flows(select_rows(FLOWS, "work 0") & (FLOWS["date"].dt.day_of_week == 0), 0)
    flows.loc[select_rows(flows, "home 1", WEDNESDAY), COUNTS] *= 3
    result = repair_flows(flows)
    assert {(station, finding) for station, _, finding in get_findings(result)} == {
        ("home 1", "surge"),
        ("work 0", "quiet every week"),
    }
    assert_unchanged(result, flows)


def test_repair_flows_blanks_days_before_opening():
    before = select_rows(FLOWS, "home 1") & (FLOWS["date"] < "2024-01-20")
    result = repair_flows(scale_flows(before, 0.002))
    assert get_findings(result) == {("home 1", "2024-01-01", "not open")}
    assert result.flows["entries"].isna().sum() == before.sum()


def test_repair_flows_blanks_long_closures():
    closed = select_rows(FLOWS, "home 1") & FLOWS["date"].between("2024-01-08", "2024-01-19")
    assert repair_flows(scale_flows(closed, 0)).flows["entries"].isna().sum() == closed.sum()


@pytest.mark.parametrize(("seed", "slot_minutes"), [(1, 60), (2, 15), (3, 60)])
def test_repair_flows_detects_simulated_damage(seed, slot_minutes):
    city = make_city(40, seed=seed)
    calendar = make_calendar(city, holidays=2, damaged=8)
    result = repair_flows(simulate_flows(city, calendar, slot_minutes))
    findings = result.findings
    repaired = findings[findings["action"] == "repaired"]
    assert set(zip(repaired["station"], repaired["date"], strict=True)) == set(
        zip(calendar.damage["station"], calendar.damage["date"], strict=True)
    )
    assert list(findings.loc[findings["station"].isna(), "date"]) == list(calendar.holidays)
    assert set(result.flows["minutes"]) == {slot_minutes}


def test_repair_flows_lists_bengaluru_anomalies(data):
    findings = repair_flows(load_real_flows(data, "bengaluru")).findings.set_index("finding")
    assert list(findings.loc["unusual across the network", "date"].astype(str)) == [
        "2025-08-08",
        "2025-08-15",
        "2025-09-05",
    ]
    assert findings.loc["not open", "station"].nunique() == 15
    assert set(findings.loc["not open", "last_date"].astype(str)) == {"2025-08-10"}
    assert {"Lalbagh", "Yeshwantpur"} <= set(findings.loc["surge", "station"])


@given(st.sampled_from([10, 15, 30, 45, 90, 120]), st.integers(0, 100))
def test_build_flow_array_conserves_riders(minutes, seed):
    starts = np.arange(300, 1400, minutes)
    counts = np.random.default_rng(seed).integers(1, 500, len(starts))
    times = [f"{start // 60:02d}:{start % 60:02d}" for start in starts]
    table = {
        "station": "a",
        "date": None,
        "day_type": "all",
        "time": times,
        "minutes": minutes,
        "entries": counts,
        "exits": None,
    }
    assert build_flow_array(validate_flows(pd.DataFrame(table))).counts.sum() == pytest.approx(
        counts.sum(), rel=1e-5
    )


def test_build_flow_array_rejects_duplicates():
    with pytest.raises(InputError, match=r"“home 0” more than once for 2024-01-10"):
        repair_flows(pd.concat([FLOWS, FLOWS[select_rows(FLOWS, date=WEDNESDAY)]]))
    stacked = validate_flows(pd.concat([FLOWS.assign(entries=np.nan), FLOWS.assign(exits=np.nan)]))
    np.testing.assert_array_equal(build_flow_array(stacked).counts, build_flow_array(FLOWS).counts)


def test_parse_dates_requires_year_first():
    assert parse_dates("2024-01-05; 2024/2/28 .. 2024-03-01", "holidays") == [
        dt.date(2024, 1, 5), dt.date(2024, 2, 28), dt.date(2024, 2, 29), dt.date(2024, 3, 1),
    ]  # fmt: skip
    with pytest.raises(InputError, match=r"`holidays` has “01/02/2024”"):
        parse_dates("01/02/2024", "holidays")


def test_repair_flows_keeps_unequal_slots():
    periods = aggregate_periods(FLOWS)
    is_removed = select_rows(periods, "home 1", WEDNESDAY)
    repaired = repair_flows(periods[~is_removed]).flows
    keys = ["station", "date", "time", "minutes", "days"]
    pd.testing.assert_frame_equal(validate_flows(repaired)[keys], periods[keys])
    donors = periods[select_rows(periods, "home 1") & (periods["date"].dt.day_of_week == 2) & ~is_removed]
    expected = donors.groupby("time", observed=True)[COUNTS].mean()
    np.testing.assert_allclose(repaired.loc[is_removed, COUNTS], expected, atol=0.006)


@pytest.mark.parametrize("convert", [aggregate_days, convert_to_percentages])
def test_repair_flows_returns_undated_flows_unchanged(convert):
    flows = convert(FLOWS)
    with pytest.warns(UserWarning, match="no days to repair"):
        result = repair_flows(flows)
    pd.testing.assert_frame_equal(result.flows, flows)
    assert result.findings.empty


@pytest.mark.parametrize("options", [{"weekend": range(7)}, {"weekend": [7]}, {"holidays": ["2024-01-01"]}])
def test_calendar_rejects_invalid_values(options):
    with pytest.raises(InputError, match=f"`calendar.{next(iter(options))}`"):
        Calendar(**options)
