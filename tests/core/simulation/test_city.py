import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components
from sklearn.metrics import pairwise_distances

from tapatlas.core.exceptions import InputError
from tapatlas.core.simulation import demand, limits
from tapatlas.core.simulation.city import change_types, make_city
from tapatlas.tests.support.simulation import compute_profiles, compute_type_distances


@given(st.integers(10, 300), st.integers(1, 7), st.integers(0, 2**31 - 1))
def test_make_city_is_connected_with_unique_stations_and_all_types(count, types, seed):
    city = make_city(count, types, seed=seed)
    names = pd.Index(city.stations["station"])
    assert names.nunique() == len(names) == count
    assert city.stations["true_type"].nunique() == types
    ends = names.get_indexer(city.links["station_a"]), names.get_indexer(city.links["station_b"])
    assert connected_components(coo_matrix((np.ones(len(city.links)), ends), (count, count)))[0] == 1
    assert np.sort(pairwise_distances(city.positions), axis=1)[:, 1].min() > 400


def test_limits_match_demand_model():
    maxima = limits.TYPE_RANGE[1], limits.SPECIAL_RANGE[1], limits.PATTERN_RANGE[1]
    assert maxima == (len(demand.STATION_TYPES), len(demand.SPECIAL_TOURS), len(demand.PATTERNS))
    assert make_city(limits.STATION_RANGE[1]).stations["station"].nunique() == limits.STATION_RANGE[1]
    with pytest.raises(InputError, match="`stations` must be from 10 to 5,000"):
        make_city(5001)


def test_special_stations_are_far_from_types_and_each_other():
    city = make_city(100, 7, special=6)
    profiles = compute_profiles(city)
    special = (city.stations["true_kind"] == "special").to_numpy()
    nearest = compute_type_distances(city, profiles).min(axis=1)
    between = pairwise_distances(profiles[special])[np.triu_indices(6, 1)]
    assert min(nearest[special].min(), between.min()) > 2 * nearest[~special].max()


def test_borderline_stations_lie_between_two_types():
    city = make_city(borderline=10)
    distances = compute_type_distances(city, compute_profiles(city))
    borderline = city.stations[city.stations["true_kind"] == "borderline"]
    ratios = [
        distances.at[row.Index, row.true_type] / distances.at[row.Index, row.true_blend]
        for row in borderline.itertuples()
    ]
    assert len(ratios) == 10
    assert 0.6 < np.median(ratios) < 1.5


def test_change_types_changes_station_profiles():
    before = make_city()
    after = change_types(before, 6)
    is_changed = (
        compute_type_distances(after, compute_profiles(after)).idxmin(axis=1) != before.stations["true_type"]
    )
    assert is_changed.sum() == 6
    assert list(is_changed) == list(after.stations["true_was"].notna())
