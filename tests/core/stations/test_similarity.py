import numpy as np
import pandas as pd
import pytest

from tapatlas.core.exceptions import InputError
from tapatlas.core.simulation.city import make_city
from tapatlas.core.simulation.counts import simulate_flows
from tapatlas.core.simulation.days import make_calendar
from tapatlas.core.stations.similarity import find_similar_stations
from tapatlas.tests.support.stations import (
    aggregate_days,
    aggregate_periods,
    convert_to_percentages,
    make_flows,
    make_station_layer,
)

LAYER = pd.DataFrame(
    {"code": ["007", "7", "NA", "12", "99"], "name": ["Ash", "Birch", "Cedar", "Elm", "Fir"]}
)
PAIRS = pd.DataFrame(
    [
        ("007", "7", 3.0),
        ("NA", "007", 0.5),
        ("007", "12", 3.0),
        ("7", "NA", 2.5),
        ("7", "12", 1),
        ("12", "NA", 2.5),
    ],
    columns=["station_a", "station_b", "distance"],
)


def rank_stations(station="007", pairs=PAIRS):
    return find_similar_stations(LAYER, station, "code", distances=pairs).features


@pytest.mark.parametrize("station", ["007", "ash", [0]])
def test_similarity_ranks_pairs_with_ties(station):
    rows = rank_stations(station)
    assert list(rows["rank"][:4]) == [0, 2, 1, 2]
    assert list(rows["distance"][:4]) == [0, 3, 0.5, 3]
    assert list(rows["likeness"][[0, 2, 4]]) == ["chosen", "most alike", "no data"]
    assert list(rows["note"].notna()) == [False] * 4 + [True]


def test_similarity_accepts_mirrored_pairs():
    mirrored = PAIRS.rename(columns={"station_a": "station_b", "station_b": "station_a"})
    pd.testing.assert_frame_equal(
        rank_stations(pairs=pd.concat([PAIRS, mirrored], ignore_index=True).astype(str)), rank_stations()
    )


def test_similarity_accepts_decimal_commas():
    pairs = PAIRS.assign(distance=PAIRS["distance"].astype(str).str.replace(".", ","))
    pairs.columns = ["Station A", "Station B", " DISTANCE"]
    pd.testing.assert_frame_equal(rank_stations(pairs=pairs), rank_stations())


@pytest.mark.parametrize(
    ("station", "pairs", "message"),
    [
        ("Birk", PAIRS, "nearest names are “Birch”"),
        ("Fir", PAIRS, "no data for it"),
        ([], PAIRS, "No station is picked"),
        ([0, 1], PAIRS, "That is 2 stations"),
        ("007", PAIRS.drop(columns="distance"), "lacks “distance”"),
        ("007", PAIRS.replace({"distance": {0.5: "far"}}), "“far”"),
        ("007", PAIRS.replace({"NA": "Caf\ufffd"}), "Save it as UTF-8"),
        ("007", PAIRS.assign(station_a=None), "names two stations"),
        ("007", PAIRS.assign(distance=-1), "“-1”"),
        ("007", pd.concat([PAIRS, PAIRS.assign(distance=9)], ignore_index=True), "two different distances"),
    ],
)
def test_similarity_names_invalid_input(station, pairs, message):
    with pytest.raises(InputError, match=message):
        rank_stations(station, pairs)


def test_similarity_by_flows_ignores_volume():
    city = make_city(30, 3, seed=1)
    flows, stations = simulate_flows(city, make_calendar(city, 7)), city.stations
    chosen = stations[stations["true_type"] == "employment"]["station"].iloc[0]
    twin = flows[flows["station"] == chosen].assign(station="Twin")
    twin[["entries", "exits"]] *= 20
    layer = pd.concat(
        [stations, pd.DataFrame({"station": ["Twin"], "true_type": "employment"})], ignore_index=True
    )
    rows = find_similar_stations(
        layer, chosen, "station", flows=pd.concat([flows, twin], ignore_index=True)
    ).features
    is_same_type = (layer["true_type"] == "employment").to_numpy()
    assert rows["rank"].iloc[-1] == 1
    assert np.max(rows["rank"][is_same_type]) < np.min(rows["rank"][~is_same_type])


@pytest.mark.parametrize("convert", [aggregate_periods, aggregate_days, convert_to_percentages])
def test_similarity_ranks_aggregated_flows(convert):
    flows = convert(make_flows({"home": 4, "work": 4}, days=7))
    ranking = find_similar_stations(make_station_layer(flows), "work 0", flows=flows).ranking
    assert set(ranking.table.index[1:4]) == {"work 1", "work 2", "work 3"}


def test_similarity_by_volume_is_per_day():
    flows = make_flows({"home": 4, "work": 4}, days=14)
    dated, summed = (
        find_similar_stations(make_station_layer(flows), "work 0", flows=table, compare="volume").features
        for table in (flows, aggregate_days(flows))
    )
    pd.testing.assert_frame_equal(summed, dated, rtol=1e-4)
