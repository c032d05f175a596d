import numpy as np
import pandas as pd
import pytest

from tapatlas.core.stations.profiles import Profiles
from tapatlas.core.stations.scores import Scorer, find_time_bands


def make_profiles(shift=0):
    """One station with peaks at 07:00–10:00 and 16:00–19:00, and its mirror image."""
    entries = np.repeat([0, 10, 90, 10, 30, 10, 0], [4, 3, 3, 6, 3, 3, 2]) * 1e4
    exits = np.repeat([0, 10, 30, 10, 90, 10, 0], [4, 3, 3, 6, 3, 3, 2]) * 1e4
    days = np.roll([[entries, exits], [exits, entries]], shift, axis=2)
    riders = np.stack([days, days / 2], axis=1)
    return Profiles(riders, pd.RangeIndex(2), ("weekday", "weekend"), ("entries", "exits"), np.array([5, 2]))


@pytest.mark.parametrize("shift", [0, -3, 9])
def test_time_bands_follow_the_peaks(shift):
    bands = find_time_bands(make_profiles(shift))
    for band, start in ((bands.morning, 7), (bands.evening, 16)):
        np.testing.assert_allclose(band, np.roll(np.arange(24) < 3, start + shift), atol=0.01)


def test_scores_match_their_definitions():
    profiles = make_profiles()
    scores = Scorer.from_network(profiles).compute_scores(profiles.riders)
    np.testing.assert_allclose(scores[:, 0], [0.5, -0.5], atol=1e-3)
    midday = np.log((60 / 480 + 0.01) / (360 / 480 + 0.01))
    assert scores[0, 1] == pytest.approx((midday + np.log(0.52)) / 2, abs=1e-3)
    assert scores[0, 2] == pytest.approx(np.log((15 / 480 + 0.015) / (360 / 480 + 0.015)), abs=1e-3)


@pytest.mark.parametrize("direction", ["entries", "exits"])
def test_commute_needs_only_one_direction(direction):
    profiles = make_profiles().reindex(("weekday",), (direction,))
    np.testing.assert_allclose(
        Scorer.from_network(profiles).compute_scores(profiles.riders)[:, 0], [0.5, -0.5], atol=1e-3
    )
