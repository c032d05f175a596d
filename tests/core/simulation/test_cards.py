import pandas as pd
import pytest

from tapatlas.core.exceptions import InputError
from tapatlas.core.simulation import cards
from tapatlas.core.simulation.cards import Riders
from tapatlas.tests.support.simulation import make_travel


def test_cards_follow_pattern_hours_and_rider_frequency():
    travel = make_travel(Riders(10_000, 7), 28)
    entries = travel.all_taps().query("entry").merge(travel.get_cards(), on="card")
    mornings = entries[entries["time"].dt.hour < 12]
    hours = mornings["time"].dt.hour.groupby(mornings["pattern"], observed=True).median()
    assert list(hours[["early shift", "commuter", "student"]]) == pytest.approx([5.5, 8, 9], abs=0.5)
    assert (entries.loc[entries["pattern"] == "weekend", "time"].dt.day_of_week > 4).mean() > 0.8
    days = (entries["time"] - pd.Timedelta(hours=4)).dt.normalize()
    means = (
        days.groupby([entries["rider"], entries["card"]], observed=True)
        .nunique()
        .groupby("rider", observed=True)
        .mean()
    )
    assert means["visitor"] == 1
    assert means["regular"] > 3 * means["occasional"] > 9


def test_cards_turn_over_and_switch_patterns_at_given_rates(monkeypatch):
    monkeypatch.setattr(cards, "CARDS_PER_BATCH", 3000)
    riders = Riders(10_000, 3, occasional=0, visitors=0, turnover=0.25, switching=0.2)
    truth = make_travel(riders, periods=3).get_cards()
    assert not truth.duplicated(["card", "period"]).any()
    _, second, third = (table for _, table in truth.groupby("period"))
    retained = second.merge(third, on="card")
    steps = (retained["pattern_y"].cat.codes - retained["pattern_x"].cat.codes) % 3
    assert len(retained) / 10_000 == pytest.approx(0.75, abs=0.02)
    assert steps.value_counts(normalize=True).to_dict() == pytest.approx({0: 0.8, 1: 0.2}, abs=0.02)
    assert retained["home_x"].equals(retained["home_y"])


def test_riders_rejects_fractions_above_one():
    with pytest.raises(InputError, match="`occasional` and `visitors` must sum"):
        Riders(occasional=0.7, visitors=0.7)


def test_default_rider_mix_and_turnover_match_manual():
    cards_by_period = make_travel(Riders(20_000), periods=2).get_cards().groupby("period")
    first, second = (table for _, table in cards_by_period)
    rider_fractions = first["rider"].value_counts(normalize=True).to_dict()
    assert rider_fractions == pytest.approx({"regular": 0.3, "occasional": 0.35, "visitor": 0.35}, abs=0.02)
    is_replaced = ~first["card"].isin(second["card"])
    replaced_fractions = is_replaced.groupby(first["rider"], observed=True).mean().to_dict()
    assert replaced_fractions == pytest.approx({"regular": 0.3, "occasional": 0.3, "visitor": 1}, abs=0.02)
