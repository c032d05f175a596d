import numpy as np
import pandas as pd
import pytest

from tapatlas.core.stations.profiles import (
    Profiles,
    build_typical_days,
    compute_features,
    impute_missing_profiles,
)
from tapatlas.tests.support.stations import make_flows

FLOWS = make_flows({"home": 6, "work": 6})


def test_compute_features_gives_hellinger_distance_of_weighted_week():
    profiles = build_typical_days(FLOWS).profiles
    week = profiles.riders[:, [0, 0, 0, 0, 0, 1, 2]]
    shares = week / week.sum(axis=(1, 3), keepdims=True) / 2
    for compare, values in (("shape", shares), ("volume", week)):
        points = compute_features(profiles, compare)
        expected = np.linalg.norm(np.sqrt(values[0]) - np.sqrt(values[-1]))
        assert np.linalg.norm(points[0] - points[-1]) == pytest.approx(expected)


def test_impute_missing_profiles_averages_five_nearest_stations():
    riders = np.ones((8, 2, 1, 24))
    riders[:, 0, 0, 0] += np.arange(8)
    riders[:, 1] = (riders[:, 0].sum(axis=2) * np.arange(8)[:, None])[..., None]
    riders[0, 1] = np.nan
    profiles = Profiles(riders, pd.RangeIndex(8), ("weekday", "sunday"), ("entries",), np.array([5, 1]))
    np.testing.assert_allclose(impute_missing_profiles(profiles)[0, 1], 24 * np.mean([1, 2, 3, 4, 5]))


def test_typical_days_exclude_surges():
    is_surge = (FLOWS["station"] == "home 0") & (FLOWS["date"] == "2024-01-10")
    flows = FLOWS.assign(entries=FLOWS["entries"].mask(is_surge, 4 * FLOWS["entries"]))
    ordinary = FLOWS[(FLOWS["station"] == "home 0") & (FLOWS["day_type"] == "weekday") & ~is_surge]
    actual = build_typical_days(flows).profiles.riders[0, 0, 0].sum()
    assert actual == pytest.approx(ordinary["entries"].sum() / 14)
