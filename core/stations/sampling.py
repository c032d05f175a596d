"""The stations to classify as points, with replicates of their sampling noise."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import hadamard

from ..feedback import Feedback
from .profiles import Profiles, TypicalDays, compute_features, impute_missing_profiles
from .scores import SCORE_UNITS, Scorer

SHAPE_WEIGHT = 7.0  # of the Hellinger distance, against the scores in their units
SIZE_UNIT = 0.4  # of log ridership

N_REPLICATES = 16
MAX_BLOCKS = 12  # in each half of a day type
DAILY_VARIATION = 0.14  # of one hour's count beyond Poisson noise, where there are no days to compare
TYPICAL_DAY_COUNT = 20  # the days assumed behind an undated typical day
MIN_ROBUST_DAYS = 3
MAX_FULL_WEIGHT_DISTANCE = 1.5  # a day's squared distance from the station's usual shape, over the median

# A station above either variance is typed provisionally, and does not shape the types.
MAX_SHAPE_VARIANCE = 0.02
MAX_SCORE_VARIANCE = 1.5

# Maps riders of shape (n_stations, n_day_types, n_directions, 24) to points.
FeatureMap = Callable[[np.ndarray], np.ndarray]


class StationSample:
    """The stations in `mask`, on the day types and directions of `template`.

    `riders` are their plain typical days. `robust_riders` give less weight to days of unusual shape, such as
    an event next to the station, and are what the scores are computed from.
    """

    def __init__(self, days: TypicalDays, mask: np.ndarray, template: Profiles | None = None) -> None:
        self.days = days
        self.mask = mask
        self.profiles = days.profiles.take(mask).reindex_like(template or days.profiles)
        self.riders = impute_missing_profiles(self.profiles)
        self.shapes = self.compute_shapes(self.riders)
        self._robust_days = days.reweight(_compute_robust_weights(days))
        self.robust_riders = self._average_days(np.ones(len(days.array.dates)))
        self._day_counts = self._conform(days.count_days()[..., None], 1)
        self.poisson_variances = self._compute_poisson_variances()

    def compute_shapes(self, riders: np.ndarray) -> np.ndarray:
        return compute_features(replace(self.profiles, riders=riders))

    def compute_perturbations(self, feature_map: FeatureMap, feedback: Feedback) -> np.ndarray:
        """Return draws of each point's sampling error, of shape (N_REPLICATES, n_stations, n_features)."""
        shape = (N_REPLICATES, *feature_map(self.riders).shape)
        perturbations = np.empty(shape, np.float32)
        for index, (upper, lower) in enumerate(self._iter_replicates()):
            feedback.set_progress(index / N_REPLICATES)
            perturbations[index] = feature_map(upper) - feature_map(lower)
        return perturbations

    def _iter_replicates(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield pairs of riders that differ by one draw of the sampling error.

        This is Fay's balanced repeated replication. A day type with one day has no halves, so its counts get
        a Poisson error and `DAILY_VARIATION`. The design is fixed: no station's type depends on a seed.
        """
        rng = np.random.default_rng(0)
        deviations = self._compute_model_deviations()
        for signs in _build_half_samples(self.days):
            noise = deviations * rng.choice([-0.5, 0.5], deviations.shape) if deviations.any() else 0
            upper = self._average_days(1 + signs / 2) + noise
            lower = self._average_days(1 - signs / 2) - noise
            yield upper.clip(0), lower.clip(0)

    def _compute_model_deviations(self) -> np.ndarray:
        """Return the standard error of each count whose day type has a single row of counts, and else 0."""
        array = self.days.array
        is_single = self._day_counts < 2 if array.is_dated else True
        averaged_days = self._day_counts
        if not array.is_dated:
            averaged_days = np.where(averaged_days > 1, averaged_days, TYPICAL_DAY_COUNT)
        variances = (DAILY_VARIATION * self.riders) ** 2 / averaged_days
        if array.has_volumes:
            variances += self.riders / self._day_counts
        return np.sqrt(variances) * is_single

    def _compute_poisson_variances(self) -> np.ndarray:
        """Return the squared Hellinger error that Poisson counts give: 1/4 per count, over the riders."""
        profiles = self.profiles
        if not profiles.has_volumes:
            return np.zeros(len(self.riders))
        weights = (profiles.days_per_week[:, None, None] / self._day_counts).sum(axis=(1, 2, 3))
        return weights * len(profiles.service_hours) / 4 / np.maximum(profiles.weekly_riders, 1e-12)

    def _average_days(self, day_weights: np.ndarray) -> np.ndarray:
        return self._conform(self._robust_days.compute_profiles(day_weights).riders, self.riders)

    def _conform(self, values: np.ndarray, default: np.ndarray | float) -> np.ndarray:
        """Restrict `values` to this sample's stations and axes, with `default` where they are unknown."""
        profiles = self.days.profiles
        day_indices = [profiles.day_types.index(name) for name in self.profiles.day_types]
        direction_indices = [profiles.directions.index(name) for name in self.profiles.directions]
        selected = values[np.ix_(np.flatnonzero(self.mask), day_indices, direction_indices)]
        return np.where(np.isnan(selected), default, selected)


@dataclass(frozen=True)
class Embedding:
    """Stations in the space where they are typed: scores, log size if volumes are compared, then shape."""

    scores: np.ndarray
    points: np.ndarray
    perturbations: np.ndarray
    n_leading: int  # the features before the shape
    shape_variances: np.ndarray  # the squared Hellinger error of each station
    score_variances: np.ndarray

    @property
    def is_precise(self) -> np.ndarray:
        return (self.shape_variances <= MAX_SHAPE_VARIANCE) & (self.score_variances <= MAX_SCORE_VARIANCE)


def embed_profiles(scores: np.ndarray, profiles: Profiles, compare: str) -> np.ndarray:
    """Return the points of `profiles`, given their `scores`."""
    columns = [scores / SCORE_UNITS, SHAPE_WEIGHT * compute_features(profiles)]
    if compare == "volume":
        profiles.check_has_volumes()
        weekly_riders = impute_missing_profiles(profiles).sum(axis=(2, 3)) @ profiles.days_per_week
        columns.insert(1, np.log(weekly_riders.clip(1e-3))[:, None] / SIZE_UNIT)
    return np.hstack(columns)


def embed_sample(
    sample: StationSample, scorer: Scorer, scores: np.ndarray, compare: str, feedback: Feedback
) -> Embedding:
    """Return the points of `sample` with the centred `scores`, and their noise."""

    def map_riders(riders: np.ndarray) -> np.ndarray:
        return embed_profiles(scorer.compute_scores(riders), replace(sample.profiles, riders=riders), compare)

    points = embed_profiles(scores, replace(sample.profiles, riders=sample.riders), compare)
    perturbations = sample.compute_perturbations(map_riders, feedback)
    n_leading = points.shape[1] - sample.shapes.shape[1]
    variances = np.einsum("rsf,rsf->sf", perturbations, perturbations) / N_REPLICATES
    # Replicates understate the error of square roots of sparse counts.
    shape_variances = np.maximum(
        variances[:, n_leading:].sum(axis=1) / SHAPE_WEIGHT**2, sample.poisson_variances
    )
    score_variances = variances[:, : len(SCORE_UNITS)].sum(axis=1)
    return Embedding(scores, points, perturbations, n_leading, shape_variances, score_variances)


def _compute_robust_weights(days: TypicalDays) -> np.ndarray:
    """Return Huber-type weights of shape (n_directions, n_stations, n_days), from each day's shape."""
    weights = days.mask.astype(np.float32)
    for day_type in days.day_types:
        indices = np.flatnonzero((days.array.day_types == day_type) & days.mask.any(axis=(0, 1)))
        if len(indices) < MIN_ROBUST_DAYS:
            continue
        for direction, hourly in enumerate(days.hourly):
            weights[direction][:, indices] = _weight_days(
                hourly[:, indices], days.mask[direction][:, indices]
            )
    return weights


def _weight_days(counts: np.ndarray, is_used: np.ndarray) -> np.ndarray:
    roots = np.sqrt(counts / np.maximum(counts.sum(axis=2, keepdims=True), 1e-6))
    squared_norms = (roots**2).sum(axis=2)
    median_indices = is_used.sum(axis=1, keepdims=True) // 2 % is_used.shape[1]
    weights = is_used.astype(np.float32)
    for _ in range(3):
        centers = (weights[:, None] @ roots) / np.maximum(weights.sum(axis=1), 1e-6)[:, None, None]
        products = (roots @ centers.transpose(0, 2, 1))[..., 0]
        distances = np.maximum(squared_norms - 2 * products + (centers**2).sum(axis=2), 1e-5)
        medians = np.take_along_axis(np.sort(np.where(is_used, distances, np.inf)), median_indices, axis=1)
        weights = is_used * np.minimum(MAX_FULL_WEIGHT_DISTANCE * medians / distances, 1)
    return weights


def _build_half_samples(days: TypicalDays) -> np.ndarray:
    """Return signs of shape (N_REPLICATES, n_days). Each row divides every day type into two equal halves.

    A block of days from the first half of the period is paired with one from the second, so that a drift
    within the period counts as noise. The middle day of an odd number gets 0.
    """
    design = hadamard(N_REPLICATES)
    signs = np.zeros((N_REPLICATES, len(days.array.dates)))
    first_column = 0
    for day_type in days.day_types:
        indices = np.flatnonzero((days.array.day_types == day_type) & days.mask.any(axis=(0, 1)))
        pair_count = len(indices) // 2
        if pair_count:
            block_count = min(pair_count, MAX_BLOCKS)
            columns = (first_column + np.arange(pair_count) * block_count // pair_count) % N_REPLICATES
            signs[:, indices[:pair_count]] = design[:, columns]
            signs[:, indices[-pair_count:]] = -design[:, columns]
            first_column += block_count
    return signs
