"""The three scores that summarise a weekly profile, and the prototypes of the roles among them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .profiles import HOURS, Profiles

SCORE_NAMES = ("commute", "offpeak", "night")
# The smallest difference of practical interest in each score. Clustering uses these units.
SCORE_UNITS = np.array([0.13, 0.17, 0.45])
PEAK_HOURS = 3
MIN_PEAK_GAP_HOURS = 5
NIGHT_DELAY_HOURS = 3  # after the centre of the evening peak
PRIOR_WEEKLY_RIDERS = 5  # with the network's profile, added to every station so that each ratio is defined
EPSILON = 1e-12

RESIDENTIAL = "residential"
MIXED = "mixed"
VISITOR = "visitor"
LEISURE = "leisure"
OTHER = "other"
EMPLOYMENT = "employment"
ROLES = (RESIDENTIAL, MIXED, VISITOR, LEISURE, OTHER, EMPLOYMENT)  # in the order of the type numbers


class Prototype(NamedTuple):
    name: str
    role: str
    scores: tuple[float, float, float]


# In descending order of priority.
PROTOTYPES = (
    Prototype("Residential", RESIDENTIAL, (0.5, -0.05, -0.35)),
    Prototype("Employment", EMPLOYMENT, (-0.6, -0.35, 0.4)),
    Prototype("Mixed", MIXED, (0.0, 0.0, 0.1)),
    Prototype("Visitor", VISITOR, (-0.05, 0.4, 0.3)),
    Prototype("Leisure", LEISURE, (-0.25, 0.3, 1.2)),
    Prototype("Employment, busy off-peak", EMPLOYMENT, (-0.5, 0.05, 0.6)),
    Prototype("Mildly residential", RESIDENTIAL, (0.27, 0.03, 0.0)),
)
N_OPTIONAL_PROTOTYPES = 1  # the last
PROTOTYPE_SCORES = np.array([prototype.scores for prototype in PROTOTYPES])


class TimeBands(NamedTuple):
    """The fraction of each clock hour that lies in each part of the day."""

    early: np.ndarray
    morning: np.ndarray
    midday: np.ndarray
    evening: np.ndarray
    night: np.ndarray


def find_time_bands(network: Profiles) -> TimeBands:
    """Divide the day around the two peaks of the `network`'s working day.

    The peaks are located to three minutes, so the scores do not jump when the busiest hour changes.
    """
    hours = network.hours
    riders = network.network_riders[0][hours]
    active = np.flatnonzero(riders >= 0.1 * riders.max())
    middle = np.clip((active[0] + active[-1] + 1) / 2, 5, HOURS - 5)
    starts = np.arange(HOURS)
    margin = PEAK_HOURS / 2
    times = np.arange(margin, HOURS - margin, 0.05)
    density = np.exp(-0.5 * (times[:, None] - starts - 0.5) ** 2) @ riders
    # The first peak lies in the first half of the service hours, whatever the clock time.
    morning = times[np.argmax(np.where(times <= middle - MIN_PEAK_GAP_HOURS / 2, density, -1))]
    earliest_evening = max(middle + 1, morning + MIN_PEAK_GAP_HOURS)
    evening = times[np.argmax(np.where(times >= earliest_evening, density, -1))]
    intervals = [
        (0, morning - margin),
        (morning - margin, morning + margin),
        (morning + margin, evening - margin),
        (evening - margin, evening + margin),
        (evening + NIGHT_DELAY_HOURS, HOURS),
    ]
    fractions = np.zeros((len(intervals), HOURS))
    for row, (start, end) in enumerate(intervals):
        fractions[row, hours] = (np.minimum(starts + 1, end) - np.maximum(starts, start)).clip(0, 1)
    return TimeBands(*fractions)


@dataclass(frozen=True)
class Scorer:
    """Computes scores against the time bands and the total profile of one network."""

    bands: TimeBands
    network_riders: np.ndarray  # (n_day_types, n_directions, 24), for one rider a week
    directions: tuple[str, ...]
    has_weekend_volume: bool

    @classmethod
    def from_network(cls, network: Profiles) -> Scorer:
        riders = np.nansum(network.riders, axis=0) / max(network.weekly_riders.sum(), EPSILON)
        has_weekend_volume = network.has_volumes and len(network.day_types) > 1
        return cls(find_time_bands(network), riders, network.directions, has_weekend_volume)

    def compute_band_shares(self, riders: np.ndarray) -> TimeBands:
        """Return each band's share of the working day, of shape (n_stations, n_directions)."""
        day = riders[:, 0] + PRIOR_WEEKLY_RIDERS * self.network_riders[0]
        shares = day / np.maximum(day.sum(axis=2, keepdims=True), EPSILON)
        return TimeBands(*np.moveaxis(shares @ np.transpose(self.bands), 2, 0))

    def compute_weekend_ratios(self, riders: np.ndarray) -> np.ndarray:
        """Return the log of a mean weekend day over a working day; 0 if the weekend is unknown."""
        if not self.has_weekend_volume:
            return np.zeros(len(riders))
        totals = riders.sum(axis=(2, 3)) + PRIOR_WEEKLY_RIDERS * self.network_riders.sum(axis=(1, 2))
        return np.log((totals[:, 1:].mean(axis=1) / np.maximum(totals[:, 0], EPSILON)).clip(0, 20) + 0.02)

    def compute_scores(self, riders: np.ndarray) -> np.ndarray:
        """Return the uncentred scores, of shape (n_stations, 3), of `riders` without missing values."""
        shares = self.compute_band_shares(riders)
        peaks = shares.morning + shares.evening
        # The constants keep the logarithms of near-empty bands from dominating.
        offpeak = np.log((shares.midday.mean(axis=1) + 0.01) / (peaks.mean(axis=1) + 0.01))
        if self.has_weekend_volume:
            offpeak = (offpeak + self.compute_weekend_ratios(riders)) / 2
        night = np.log((shares.night[:, 0] + 0.015) / (peaks[:, 0] + 0.015))
        if self.directions == ("exits",):
            night = np.zeros(len(riders))  # late exits are people coming home, which is another measure
        return np.column_stack([self._compute_commute(shares), offpeak, night])

    def _compute_commute(self, shares: TimeBands) -> np.ndarray:
        morning = shares.morning
        evening = shares.evening
        if len(self.directions) == 1:  # the two peaks differ network-wide, which says nothing about land use
            morning = morning / max(self.network_riders[0, 0] @ self.bands.morning, EPSILON)
            evening = evening / max(self.network_riders[0, 0] @ self.bands.evening, EPSILON)
        signs = np.array([1 if direction == "entries" else -1 for direction in self.directions])
        return (morning - evening) @ signs / np.maximum((morning + evening).sum(axis=1), EPSILON)


def compute_score_offsets(scores: np.ndarray) -> np.ndarray:
    """Return what centres `offpeak` and `night` on the median station. `commute` has a natural zero."""
    return np.median(scores, axis=0) * [0, 1, 1]


def compute_score_limits(values: np.ndarray) -> tuple[float, float]:
    """Return the range of one score's `values` to plot, which a few extreme stations do not stretch."""
    low, high = np.quantile(values, [0.02, 0.98])
    margin = max(high - low, 0.2) / 2
    return float(max(values.min(), low - margin)), float(min(values.max(), high + margin))


def compute_prototype_distances(scores: np.ndarray) -> np.ndarray:
    """Return the distance from each row of `scores` to each of `PROTOTYPES`, in `SCORE_UNITS`."""
    return np.linalg.norm((scores[:, None] - PROTOTYPE_SCORES) / SCORE_UNITS, axis=2)


def find_nearest_prototypes(scores: np.ndarray) -> np.ndarray:
    """Return indices into `PROTOTYPES`. The optional ones lie between others, and would make names flip."""
    return compute_prototype_distances(scores)[:, :-N_OPTIONAL_PROTOTYPES].argmin(axis=1)


def infer_roles(scores: np.ndarray) -> list[str]:
    return [PROTOTYPES[index].role for index in find_nearest_prototypes(scores)]
