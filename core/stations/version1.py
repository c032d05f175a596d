"""The distance and the outlier rule of version 1 profiles. Frozen, so stored baselines keep their types."""

from __future__ import annotations

import numpy as np

from .classification import compute_squared_residuals
from .profiles import HOURS, Profiles, compute_features, impute_missing_profiles
from .sampling import StationSample

MIN_IMBALANCE = 0.25
MIN_PEAK_RATIO = 1.3  # of both peaks to the middle of the day
MAX_FLAT_PEAK_RATIO = 0.75  # of a station's peak ratio to its type's
FLAT_THRESHOLD_FACTOR = 0.5  # for a station without peaks whose nearest type is residential or employment
EPSILON = 1e-12


def estimate_noise(sample: StationSample, compare: str) -> np.ndarray:
    """Return the squared sampling error of each station's features, from a split into alternate days."""
    days = sample.days
    is_used = days.mask.any(axis=(0, 1))
    ordinals = np.zeros(len(is_used), int)
    for day_type in set(days.array.day_types):
        mask = is_used & (days.array.day_types == day_type)
        ordinals[mask] = np.arange(mask.sum())
    halves = []
    for parity in (0, 1):
        # The small offset keeps a day type that has only one day in both halves.
        profiles = days.compute_profiles((ordinals % 2 == parity) + 1e-6)
        halves.append(compute_features(profiles.take(sample.mask).reindex_like(sample.profiles), compare))
    return ((halves[0] - halves[1]) ** 2).sum(axis=1) / 4


def compute_residuals(
    profiles: Profiles, centroids: Profiles, nearest: np.ndarray, compare: str, noise: np.ndarray
) -> np.ndarray:
    """Return the residuals to compare with the stored outlier threshold. `nearest` indexes `centroids`."""
    points = compute_features(profiles, compare)
    squared_residuals = compute_squared_residuals(
        points, compute_features(centroids, compare), extremes=False
    )
    residuals = np.sqrt((squared_residuals - noise).clip(0)) / np.linalg.norm(points, axis=1)
    is_directional, peak_ratios = _describe_profiles(profiles, profiles)
    is_directional_type, type_peak_ratios = _describe_profiles(centroids, profiles)
    is_flat = peak_ratios < np.minimum(MIN_PEAK_RATIO, MAX_FLAT_PEAK_RATIO * type_peak_ratios[nearest])
    is_mismatched = is_flat & ~is_directional & is_directional_type[nearest]
    return residuals / np.where(is_mismatched, FLAT_THRESHOLD_FACTOR, 1)


def _describe_profiles(profiles: Profiles, network: Profiles) -> tuple[np.ndarray, np.ndarray]:
    """Return whether each profile is residential or employment, and its peak ratio."""
    bands = _find_time_bands(network)
    imbalances, peak_ratios = _measure_riders(impute_missing_profiles(profiles), profiles.directions, bands)
    if len(profiles.directions) == 1:
        network_riders = np.nansum(network.riders, axis=0, keepdims=True)
        imbalances -= _measure_riders(network_riders, network.directions, bands)[0]
    return np.abs(imbalances) >= np.where(peak_ratios >= 1, MIN_IMBALANCE, 2 * MIN_IMBALANCE), peak_ratios


def _find_time_bands(network: Profiles) -> list[np.ndarray]:
    """Return the clock hours of the morning peak, the middle of the day and the evening peak."""
    hours = network.hours
    riders = network.network_riders[0][hours]
    active = np.flatnonzero(riders >= 0.1 * riders.max())
    middle = int(np.clip((active[0] + active[-1]) // 2, 3, HOURS - 4))
    first = max(int(riders[: middle - 1].argmax()), 1)
    second = min(middle + 1 + int(riders[middle + 1 :].argmax()), HOURS - 2)
    return np.split(hours, [first - 1, first + 2, max(second - 1, first + 2), second + 2])[1:4]


def _measure_riders(
    riders: np.ndarray, directions: tuple[str, ...], bands: list[np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    shares = riders[:, 0] / np.maximum(riders[:, 0].sum(axis=2, keepdims=True), EPSILON)
    morning, midday, evening = (shares[..., hours].sum(axis=2) for hours in bands)
    signs = np.array([1 if direction == "entries" else -1 for direction in directions])
    imbalances = (morning - evening) @ signs / np.maximum((morning + evening).sum(axis=1), EPSILON)
    morning_rate, midday_rate, evening_rate = (
        band.mean(axis=1) / max(len(hours), 1)
        for band, hours in zip((morning, midday, evening), bands, strict=True)
    )
    return imbalances, np.minimum(morning_rate, evening_rate) / np.maximum(midday_rate, EPSILON)
