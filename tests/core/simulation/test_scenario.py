import pandas as pd
import pytest

from tapatlas.core.exceptions import InputError
from tapatlas.core.simulation.scenario import simulate_city

SMALL_CITY = {"stations": 20, "cards": 400, "days": 7}


def test_simulate_city_reproduces_released_output(tmp_path):
    path = tmp_path / "taps.csv"
    result = simulate_city(str(path), **SMALL_CITY, periods=2, holidays=1, damaged=2, random_state=3)
    taps = pd.read_csv(path)
    # The expected values are the output of release 0.2.0.
    assert len(taps) == result.tap_count == 6493
    assert taps.iloc[0].tolist() == [10000104, "Craneford", "in", "2025-03-03 04:45:14"]
    assert taps.iloc[-1].tolist() == [10000719, "Flintmere", "out", "2026-03-09 01:52:52"]
    assert repr(result) == "Simulation(n_stations=20, n_taps=6493)"


def test_simulate_city_switches_pattern_of_one_retained_card_in_ten(tmp_path):
    simulate_city(None, tmp_path / "cards.csv", cards=10_000, days=1, special=0, periods=2)
    patterns = pd.read_csv(tmp_path / "cards.csv").pivot(index="card", columns="period", values="pattern")
    assert (patterns.dropna().nunique(axis=1) == 2).mean() == pytest.approx(0.1, abs=0.02)


@pytest.mark.parametrize(
    ("options", "parameter"),
    [
        ({"stations": 9}, "stations"),
        ({"cards": 0}, "cards"),
        ({"days": 3661}, "days"),
        ({"days": 365, "periods": 2}, "days"),
        ({"periods": 31}, "periods"),
        ({"types": 8}, "types"),
        ({"special": 7}, "special"),
        ({"patterns": 8}, "patterns"),
        ({"holidays": 6}, "holidays"),
        ({"damaged": 101}, "damaged"),
        ({"random_state": -1}, "random_state"),
        ({"cards": 10**9, "days": 3660}, "cards"),
    ],
)
def test_simulate_city_error_names_argument(tmp_path, options, parameter):
    with pytest.raises(InputError) as error:
        simulate_city(tmp_path / "taps.csv", **SMALL_CITY | options)
    assert error.value.parameters[0] == parameter
    assert not list(tmp_path.iterdir())
