import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tapatlas.core.stations.classification import (
    compute_outlier_threshold,
    compute_squared_residuals,
    format_votes,
    tabulate_votes,
)

TYPES = pd.DataFrame({"number": [1, 2], "resolved": [1, 2]})


def get_status(position=0.0, vote_count=100):
    votes = (np.arange(100) >= vote_count).astype(int)[:, None]
    table = tabulate_votes(
        TYPES, np.array([[position]]), np.array([[0.0], [1]]), np.zeros(1, int), np.zeros(1, bool), votes
    )
    return table["status"].iloc[0]


@pytest.mark.parametrize(("vote_count", "expected"), [(80, "core"), (79, "between")])
def test_core_status_needs_80_percent_of_votes(vote_count, expected):
    assert get_status(vote_count=vote_count) == expected


@pytest.mark.parametrize(("position", "expected"), [(0.44, "core"), (0.46, "between")])
def test_station_near_boundary_is_between(position, expected):
    assert get_status(position) == expected


@given(st.integers(0, 1000))
def test_residuals_match_brute_force(seed):
    rng = np.random.default_rng(seed)
    points = 2 * rng.normal(size=(6, 4))
    centroids = rng.normal(size=(3, 4))
    middle = centroids.mean(axis=0)
    blends = [a + np.linspace(-0.25, 1.25, 3001)[:, None] * (b - a) for a in centroids for b in centroids]
    extremes = [middle + np.linspace(1, 2.5, 3001)[:, None] * (centroid - middle) for centroid in centroids]
    expected = ((points[:, None] - np.vstack(blends + extremes)) ** 2).sum(axis=2).min(axis=1)
    np.testing.assert_allclose(compute_squared_residuals(points, centroids), expected, atol=1e-4)


@pytest.mark.parametrize(("median", "expected"), [(0.05, 0.33), (0.2, 0.6)])
def test_outlier_threshold_grows_with_median_residual(median, expected):
    assert compute_outlier_threshold(np.array([0, median, 5])) == pytest.approx(expected)


def test_format_votes_lists_largest_first():
    assert format_votes(np.array([[1, 2], [3, 2], [3, 2]])) == ["2 for 3, 1 for 1", "3 for 2"]
