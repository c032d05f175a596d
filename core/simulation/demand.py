"""The demand model: when people travel, and which stations they use.

All travel consists of tours: an outbound trip from the home end to the activity end, and a return trip. A
passenger pattern is a tour, and a station type is a mixture of the two ends of several tours.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from scipy.special import ndtr

# The indices of a tour's ends, which are also the origins of its outbound and return trips.
HOME_END = 0
ACTIVITY_END = 1
FIRST_HOUR = 4.5
LAST_HOUR = 26.5
OFF_PEAK_SHARE = 0.1
OFF_PEAK_MEAN_HOUR = 14.0
OFF_PEAK_STD_HOURS = 4.5


@dataclass(frozen=True)
class Tour:
    """The departure times and days of one passenger pattern."""

    name: str
    share: float  # of the cards
    outbound_time: tuple[float, float]  # the mean and standard deviation of the departure hour
    return_time: tuple[float, float]
    day_probabilities: tuple[float, ...]  # that a regular rider travels, from Monday to Sunday


def _build_week(weekday: float, saturday: float, sunday: float) -> tuple[float, ...]:
    return (weekday,) * 5 + (saturday, sunday)


PATTERNS = (
    Tour("commuter", 0.36, (8.1, 0.6), (18.1, 0.8), _build_week(0.9, 0.15, 0.06)),
    Tour("daytime", 0.16, (11.4, 1.2), (14.9, 1.3), _build_week(0.65, 0.5, 0.3)),
    Tour("evening", 0.12, (19.3, 0.8), (22.9, 0.7), (0.5, 0.5, 0.55, 0.6, 0.8, 0.8, 0.45)),
    Tour("weekend", 0.12, (11.5, 1.3), (17.5, 1.4), _build_week(0.05, 0.92, 0.88)),
    Tour("early shift", 0.1, (5.9, 0.45), (14.6, 0.5), _build_week(0.85, 0.5, 0.3)),
    Tour("late shift", 0.08, (13.3, 0.45), (21.6, 0.45), _build_week(0.85, 0.6, 0.4)),
    Tour("student", 0.08, (9.6, 0.4), (16.4, 0.5), _build_week(0.85, 0.08, 0.04)),
)
# Each special tour has one destination station, whose size sets its share of the cards.
SPECIAL_TOURS = (
    Tour("weekend market", 0, (7.2, 0.8), (11.5, 0.9), _build_week(0.04, 0.95, 0.95)),
    Tour("night venue", 0, (22.6, 0.6), (25.4, 0.5), (0.4, 0.4, 0.5, 0.7, 0.95, 0.95, 0.4)),
    Tour("intercity gateway", 0, (5.2, 0.5), (23.2, 0.8), _build_week(0.8, 0.8, 0.9)),
    Tour("stadium", 0, (17.1, 0.35), (20.5, 0.25), _build_week(0.6, 0.95, 0.6)),
    Tour("lunch quarter", 0, (12.1, 0.3), (13.5, 0.3), _build_week(0.9, 0.2, 0.1)),
    Tour("hospital", 0, (15.2, 0.4), (19.4, 0.4), _build_week(0.8, 0.8, 0.8)),
)
TOURS = (*PATTERNS, *SPECIAL_TOURS)
TOUR_NAMES = tuple(tour.name for tour in TOURS)
ALL_PATTERNS = "all"  # a mixture key that stands for every pattern, weighted by its share


@dataclass(frozen=True)
class StationType:
    """The location, size and mixture of tours of one type of station."""

    name: str
    share: float  # of the stations
    radius_quantile: float  # its typical location, from 0 in the centre to 1 at the edge
    relative_size: float
    visitor_weight: float
    home_weights: Mapping[str, float] = field(default_factory=dict)
    activity_weights: Mapping[str, float] = field(default_factory=dict)

    @property
    def mixture(self) -> np.ndarray:
        """The fraction of its demand by end and tour, of shape (2, n_tours)."""
        tour_shares = np.array([tour.share for tour in TOURS])
        weights = np.empty((2, len(TOURS)))
        for end, end_weights in enumerate((self.home_weights, self.activity_weights)):
            weights[end] = end_weights.get(ALL_PATTERNS, 0) * tour_shares
            weights[end] += [end_weights.get(name, 0) for name in TOUR_NAMES]
        return weights / weights.sum()


STATION_TYPES = (
    StationType(
        "residential", 0.34, 0.9, 0.8, 0.1, {ALL_PATTERNS: 0.65, "commuter": 0.25}, {ALL_PATTERNS: 0.1}
    ),
    StationType("employment", 0.18, 0.1, 1.5, 0.3, {ALL_PATTERNS: 0.1}, {ALL_PATTERNS: 0.2, "commuter": 0.7}),
    StationType(
        "hub",
        0.12,
        0.0,
        2.0,
        4.0,
        {ALL_PATTERNS: 0.15, "daytime": 0.22, "evening": 0.04, "weekend": 0.07},
        {ALL_PATTERNS: 0.15, "daytime": 0.24, "evening": 0.05, "weekend": 0.08},
    ),
    StationType(
        "mixed",
        0.2,
        0.45,
        1.0,
        0.2,
        {ALL_PATTERNS: 0.25, "commuter": 0.25},
        {ALL_PATTERNS: 0.15, "commuter": 0.35},
    ),
    StationType(
        "leisure",
        0.11,
        0.3,
        1.2,
        0.6,
        {ALL_PATTERNS: 0.15},
        {ALL_PATTERNS: 0.15, "evening": 0.4, "weekend": 0.3},
    ),
    StationType(
        "industrial",
        0.11,
        0.8,
        0.6,
        0.05,
        {ALL_PATTERNS: 0.1},
        {ALL_PATTERNS: 0.1, "early shift": 0.5, "late shift": 0.3},
    ),
    StationType("campus", 0.1, 0.6, 0.8, 0.1, {ALL_PATTERNS: 0.12}, {ALL_PATTERNS: 0.13, "student": 0.75}),
)
SPECIAL_TYPES = tuple(
    StationType(tour.name, 0, 0, 1.0, 0.1, {ALL_PATTERNS: 0.04}, {ALL_PATTERNS: 0.04, tour.name: 0.92})
    for tour in SPECIAL_TOURS
)


def compute_departure_cdf(hours: np.ndarray, peak_shift: float) -> np.ndarray:
    """Return the fraction of trips started by `hours`, of shape (2, n_tours, *hours.shape), by origin end."""
    peaks = np.array([[tour.outbound_time for tour in TOURS], [tour.return_time for tour in TOURS]])
    shape = (2, len(TOURS)) + (1,) * hours.ndim
    means = peaks[..., 0].reshape(shape)
    standard_deviations = peaks[..., 1].reshape(shape)

    def compute_untruncated_cdf(hour: np.ndarray | float) -> np.ndarray:
        peak_cdf = ndtr((hour - means - peak_shift) / standard_deviations)
        off_peak_cdf = ndtr((hour - OFF_PEAK_MEAN_HOUR) / OFF_PEAK_STD_HOURS)
        return (1 - OFF_PEAK_SHARE) * peak_cdf + OFF_PEAK_SHARE * off_peak_cdf

    lower = compute_untruncated_cdf(FIRST_HOUR)
    upper = compute_untruncated_cdf(LAST_HOUR)
    return (compute_untruncated_cdf(np.clip(hours, FIRST_HOUR, LAST_HOUR)) - lower) / (upper - lower)
