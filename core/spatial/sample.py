"""The observations of one statistic: the sites that have values and neighbours, with their weights."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ..exceptions import InputError
from ..feedback import Feedback
from ..legend import NO_DATA
from ..utils.formatting import format_count, format_quoted_list
from .catchment_fields import find_low_coverage
from .layer import Layer
from .options import UNUSED_OPTION_MESSAGE
from .sites import Sites, find_sites
from .variables import Variable, is_constant
from .weights import Weights, WeightsOptions, build_weights, compute_min_threshold

MIN_SITES = 5
NO_NEIGHBORS = "It has no neighbours."
LOW_COVERAGE = "Its base covers less than half of its catchment, so it has no rate."


@dataclass(frozen=True)
class Sample:
    sites: Sites
    site_indices: np.ndarray  # for each row
    values: np.ndarray  # shape (n_rows, n_columns)
    weights: Weights
    row_indices: np.ndarray  # for each feature; -1 if it is excluded
    exclusion_reasons: np.ndarray  # for each feature; None if it has a row

    def __len__(self) -> int:
        return len(self.site_indices)

    @property
    def layer(self) -> Layer:
        return self.sites.layer

    @property
    def coordinates(self) -> np.ndarray:
        return self.sites.coordinates[self.site_indices]

    def expand_to_features(self, results: pd.DataFrame, class_column: str) -> pd.DataFrame:
        """Give each feature its site's row of `results`. An excluded one gets `no data` and a `note`."""
        features = results.reindex(self.row_indices).reset_index(drop=True)
        is_excluded = self.row_indices < 0
        features.loc[is_excluded, class_column] = NO_DATA
        features.loc[is_excluded, "note"] = self.exclusion_reasons[is_excluded]
        return features.set_axis(self.layer.index)

    def get_names(self, rows: np.ndarray) -> list[str]:
        return self.sites.get_names(self.site_indices[rows])

    def count_exclusions(self) -> pd.Series:
        """Count the excluded features by reason."""
        return pd.Series(self.exclusion_reasons).value_counts().sort_index()


class SampleBuilder:
    """Builds the samples of one layer, and caches the weights of each subset of sites."""

    def __init__(self, layer: Layer, weights_options: WeightsOptions, feedback: Feedback) -> None:
        method = weights_options.method
        for name, required_method in (("distance", "distance_band"), ("links", "lines")):
            if method != required_method and getattr(weights_options, name) is not None:
                feedback.warn(UNUSED_OPTION_MESSAGE.format(name))
        self.sites = find_sites(layer, feedback, weights_options.station_field, merge=method != "precomputed")
        self.weights_options = weights_options
        self.feedback = feedback
        self._weights_cache: dict[bytes, tuple[np.ndarray, Weights]] = {}
        is_topological = method == "precomputed" or (method == "contiguity" and layer.has_polygons)
        if not layer.has_crs and not is_topological:
            feedback.warn("The layer has no reference system, so its coordinates are treated as planar.")

    def build_sample(
        self, values: np.ndarray, column_fields: Sequence[str], missing_reasons: np.ndarray | None = None
    ) -> Sample:
        """Build the sample of per-feature `values`. `missing_reasons` overrides the reason for a NaN."""
        means = self.sites.compute_means(values)
        complete_sites = np.flatnonzero(~np.isnan(means[:, 0]))
        if len(complete_sites) < MIN_SITES:
            raise InputError(
                f"There are values of {format_quoted_list(dict.fromkeys(column_fields))} for only "
                f"{format_count(len(complete_sites), 'location')}, and the statistics need at least "
                f"{MIN_SITES}."
            )
        cache_key = complete_sites.tobytes()
        is_cached = cache_key in self._weights_cache
        if not is_cached:
            self._weights_cache[cache_key] = self._build_weights_without_islands(complete_sites)
        site_indices, weights = self._weights_cache[cache_key]

        site_rows = np.full(len(self.sites) + 1, -1)  # the last element serves the site index -1
        site_rows[site_indices] = np.arange(len(site_indices))
        row_indices = site_rows[self.sites.site_indices]
        # Each later reason takes precedence over the earlier ones.
        reasons = np.where(row_indices < 0, NO_NEIGHBORS, np.array(None))
        for column, field in reversed(list(enumerate(column_fields))):
            reasons[np.isnan(values[:, column])] = f"It has no usable value in “{field}”."
        for overrides in (missing_reasons, self.sites.exclusion_reasons):
            if overrides is not None:
                reasons = np.where(pd.isna(overrides), reasons, overrides)
        row_indices = np.where(pd.isna(reasons), row_indices, -1)

        sample = Sample(self.sites, site_indices, means[site_indices], weights, row_indices, reasons)
        if not is_cached:
            _log_summary(sample, self.feedback)
        return sample

    def build_rate_sample(self, events: Variable, base: Variable) -> Sample:
        """Build the sample of empirical Bayes rates (Assunção and Reis 1999). A base of 0 has no rate."""
        from esda.smoothing import assuncao_rate  # slow to import, and join counts do not need it

        for variable in (events, base):
            if (variable.values < 0).any():
                raise InputError(
                    f"“{variable.field}” has negative values, so it cannot be part of a rate. "
                    "Choose counts, or leave `base_field` empty."
                )
        values = np.hstack([events.values, np.where(base.values > 0, base.values, np.nan)])
        # The events of a whole catchment over the base of a small part of it would be an extreme outlier.
        has_low_coverage = find_low_coverage(self.sites.layer.table, base.field) & (base.values[:, 0] > 0)
        values[has_low_coverage] = np.nan
        missing_reasons = np.where(has_low_coverage, LOW_COVERAGE, np.array(None))
        sample = self.build_sample(values, [events.field, base.field], missing_reasons)
        event_counts, base_counts = sample.values.T
        if is_constant(event_counts / base_counts):
            return replace(sample, values=np.zeros((len(sample), 1)))
        return replace(sample, values=assuncao_rate(event_counts, base_counts)[:, None])

    def _build_weights_without_islands(self, site_indices: np.ndarray) -> tuple[np.ndarray, Weights]:
        weights = build_weights(self.sites, site_indices, self.weights_options, self.feedback)
        is_connected = weights.cardinalities > 0
        # With asymmetric weights, removing an island can create another.
        while True:
            has_connected_neighbor = weights.matrix @ is_connected > 0
            if (has_connected_neighbor == is_connected).all():
                break
            is_connected = has_connected_neighbor
        connected_count = int(is_connected.sum())
        if connected_count < MIN_SITES:
            raise InputError(
                f"Only {connected_count} of the {len(site_indices):,} locations have a neighbour. "
                f"{self._get_island_hint(site_indices)}"
            )
        if not is_connected.all():
            islands = site_indices[~is_connected]
            self.feedback.warn(
                f"No neighbours for {format_count(len(islands), 'location')} "
                f"({format_quoted_list(self.sites.get_names(islands))}). "
                f"{self._get_island_hint(site_indices)}"
            )
        weights = weights.select_sites(is_connected)
        if weights.is_binary and weights.cardinalities.min() == connected_count - 1:
            raise InputError(
                "All locations are neighbours of each other, so there is no pattern to test. "
                "Lower `distance`, or use nearest neighbours."
            )
        return site_indices[is_connected], weights

    def _get_island_hint(self, site_indices: np.ndarray) -> str:
        if self.weights_options.method == "distance_band":
            threshold = math.ceil(compute_min_threshold(self.sites.coordinates[site_indices]))
            return f"A `distance` of {threshold:,} m would give every location a neighbour."
        if self.weights_options.method == "lines":
            return "Check that `links` reaches every station, or raise `line_distance`."
        return "With nearest neighbours as `weights`, every location has some."


def _log_summary(sample: Sample, feedback: Feedback) -> None:
    cardinalities = sample.weights.cardinalities
    feedback.info(
        f"Neighbours are {sample.weights.description}: {cardinalities.mean():.1f} on average, "
        f"from {cardinalities.min()} to {cardinalities.max()}."
    )
    exclusions = sample.count_exclusions()
    feature_count = len(sample.layer)
    feedback.info(
        f"{format_count(feature_count, 'feature')} read: {feature_count - exclusions.sum():,} used, "
        f"{exclusions.sum():,} excluded."
    )
    for reason, count in exclusions.items():
        feedback.warn(f"{format_count(count, 'feature')} excluded. {reason}")
