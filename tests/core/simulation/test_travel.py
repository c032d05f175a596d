import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score

from tapatlas.core.simulation.cards import Riders
from tapatlas.core.simulation.city import make_city
from tapatlas.core.simulation.days import make_calendar
from tapatlas.core.simulation.travel import Travel
from tapatlas.tests.support.simulation import make_travel, sort_taps


@settings(max_examples=8)
@given(st.integers(1, 400), st.integers(1, 7), st.floats(-3, 3), st.integers(0, 2**31 - 1))
def test_taps_cover_every_card_and_pair_entries_with_exits(count, patterns, shift, seed):
    city = make_city(15, 3, special=2, peak_shift=shift, seed=seed)
    travel = make_travel(Riders(count, patterns), 4, city)
    taps = sort_taps(travel.all_taps())
    entries, exits = (taps.iloc[start::2].reset_index(drop=True) for start in (0, 1))
    assert entries["entry"].all()
    assert not exits["entry"].any()
    assert entries["card"].equals(exits["card"])
    assert (entries["station"] != exits["station"]).all()
    assert (exits["time"] - entries["time"]).dt.total_seconds().between(120, 6000).all()
    assert set(taps["card"]) == set(travel.get_cards()["card"])
    assert (taps["time"] - pd.Timedelta(hours=4)).dt.normalize().isin(travel.calendar.dates).all()


def test_taps_reveal_true_station_types():
    city = make_city(60, 5)
    taps = make_travel(Riders(30_000), city=city).all_taps()
    keys = [taps["station"], taps["entry"], taps["time"].dt.day_of_week > 4, taps["time"].dt.hour]
    counts = (
        taps.groupby(keys, observed=True)
        .size()
        .unstack([1, 2, 3], fill_value=0)
        .loc[city.stations["station"]]
    )
    labels = KMeans(5, n_init=10, random_state=0).fit_predict(
        np.sqrt(counts.div(counts.sum(axis=1), axis=0)).to_numpy()
    )
    assert adjusted_rand_score(city.stations["true_type"], labels) > 0.9


def test_visits_per_card_are_lowest_at_hubs():
    travel = make_travel(Riders(20_000), 28)
    visits = travel.all_taps().groupby(["station", "card"], observed=True).size()
    types = travel.city.stations.set_index("station")["true_type"]
    means = visits.groupby("station", observed=True).mean().groupby(types).mean()
    assert means["hub"] < means["employment"] < means["residential"]
    by_station = visits.groupby("station", observed=True).mean().groupby(types)
    assert by_station.max()["hub"] < by_station.min()["residential"]
    assert visits.max() > 10 * visits.median()


def test_fault_removes_only_later_taps_of_station():
    damaged = make_travel(Riders(3000), damaged=6)
    baseline = make_travel(Riders(3000)).all_taps()
    is_missing = pd.Series(False, baseline.index)
    for fault in damaged.calendar.damage.itertuples():
        minutes = (baseline["time"] - fault.date).dt.total_seconds() / 60
        is_missing |= (baseline["station"] == fault.station) & minutes.between(fault.minute, 28 * 60)
    assert is_missing.any()
    assert sort_taps(damaged.all_taps()).equals(sort_taps(baseline[~is_missing]))


def test_of_about_matches_requested_tap_count():
    city = make_city(30)
    assert len(Travel.of_about(300_000, city, make_calendar(city, 7)).all_taps()) == pytest.approx(
        300_000, rel=0.03
    )
