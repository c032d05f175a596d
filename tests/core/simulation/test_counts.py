import pandas as pd
import pytest
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score

from tapatlas.core.flows import get_start_minutes, validate_flows
from tapatlas.core.simulation.city import make_city
from tapatlas.core.simulation.counts import simulate_flows
from tapatlas.core.simulation.days import make_calendar
from tapatlas.tests.support.simulation import compute_profiles


@pytest.mark.parametrize("types", [3, 5, 7])
def test_flows_reveal_true_types(types):
    city = make_city(types=types, seed=types)
    labels = KMeans(types, n_init=10, random_state=0).fit_predict(compute_profiles(city))
    assert adjusted_rand_score(city.stations["true_type"], labels) > 0.95


def test_flows_are_valid_and_depend_only_on_date():
    city = make_city(12)
    week = simulate_flows(city, make_calendar(city, 7), slot_minutes=30)
    pd.testing.assert_frame_equal(week, validate_flows(week))
    assert len(week) == 12 * 7 * 48
    day = simulate_flows(city, make_calendar(city, 1, start="2025-03-05"), slot_minutes=30)
    assert list(day["entries"]) == list(week.loc[week["date"] == "2025-03-05", "entries"])


@pytest.mark.parametrize("shift", [-1, 0, 2])
def test_flows_peak_in_morning_by_station_type(shift):
    city = make_city(peak_shift=shift)
    flows = simulate_flows(city, slot_minutes=15).merge(city.stations, on="station")
    by_time = flows.groupby(["true_type", get_start_minutes(flows)])[["entries", "exits"]].sum()
    assert by_time.loc["residential", "entries"].idxmax() / 60 == pytest.approx(8 + shift, abs=0.3)
    assert by_time.loc["employment", "exits"].idxmax() / 60 == pytest.approx(8.3 + shift, abs=0.3)


def test_flows_follow_calendar_faults_and_holidays():
    city = make_city(20)
    calendar = make_calendar(city, holidays=2, damaged=6)
    flows = simulate_flows(city, calendar)
    baseline = simulate_flows(city)
    faults = flows.astype({"station": object}).merge(calendar.damage, "left", on=["station", "date"])
    is_missing = get_start_minutes(flows) >= faults["minute"]
    holiday = flows["date"].isin(calendar.holidays)
    assert set(calendar.damage["fault"]) == {"silent", "cut off"}
    assert flows.loc[is_missing, "entries"].sum() == 0 < baseline.loc[is_missing, "entries"].sum()
    assert flows[~is_missing & ~holiday].equals(baseline[~is_missing & ~holiday])
    peak = holiday & (flows["time"] == "08:00")
    assert 0.3 < flows.loc[peak, "entries"].sum() / baseline.loc[peak, "entries"].sum() < 0.6
