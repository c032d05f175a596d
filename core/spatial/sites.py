"""The distinct locations of a layer, in an order that is independent of its row order."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import shapely
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import cKDTree

from ..columns import check_fields, select_name_field, to_text
from ..exceptions import InputError
from ..feedback import Feedback
from ..utils.formatting import format_count, format_quoted_list
from .geodesy import LocalProjection, to_ecef
from .layer import Layer, check_feature_count
from .options import MAX_FEATURES

NO_GEOMETRY = "It has no geometry."
OUT_OF_RANGE = "Its coordinates do not fit the layer's reference system."
AT_ORIGIN = "It lies at 0,0, far from the rest, so its coordinates are probably missing."
SWAPPED = "It lies far from the rest, and its coordinates are probably swapped or have the wrong sign."
REMOTE = "It lies alone, very far from the rest, so its coordinates are probably wrong."
# A feature is misplaced if its distance from the centre exceeds both thresholds of a pair. The factors are
# multiples of the radius that holds `INLIER_QUANTILE` of the features.
INLIER_QUANTILE = 0.9
MIN_SWAPPED_METERS, MIN_SWAPPED_FACTOR = 50_000, 5
MIN_REMOTE_METERS, MIN_REMOTE_FACTOR = 500_000, 50
MIN_FEATURES_FOR_OUTLIERS = 5
# A feature at 0,0 is excluded if its distance to every other feature exceeds both thresholds.
MIN_ORIGIN_DISTANCE_METERS = 20_000
MIN_ORIGIN_DISTANCE_SPACINGS = 10  # multiples of the median nearest-neighbour distance


@dataclass(frozen=True)
class Sites:
    """The units of analysis. Coincident features, such as an interchange on each line, are one site."""

    layer: Layer
    site_indices: np.ndarray  # for each feature; -1 if it is excluded
    exclusion_reasons: np.ndarray  # for each feature; None if it has a site
    feature_indices: np.ndarray  # for each site, the feature that gives its location

    def __len__(self) -> int:
        return len(self.feature_indices)

    @property
    def lonlat(self) -> np.ndarray:
        return self.layer.lonlat[self.feature_indices]

    @cached_property
    def coordinates(self) -> np.ndarray:
        """ECEF coordinates in metres, or the layer's own coordinates if it has no CRS."""
        return to_ecef(self.lonlat) if self.layer.has_crs else self.layer.centroids[self.feature_indices]

    @cached_property
    def projection(self) -> LocalProjection:
        return LocalProjection.from_points(self.lonlat)

    @cached_property
    def planar_coordinates(self) -> np.ndarray:
        return self.projection.project(self.lonlat) if self.layer.has_crs else self.coordinates

    @cached_property
    def name_field(self) -> str:
        return select_name_field(self.layer.table, self.layer.station_field, len(self))

    def compute_means(self, values: np.ndarray) -> np.ndarray:
        """Average the complete rows of the per-feature `values` by site; NaN for a site with none."""
        has_site = self.site_indices >= 0
        rows = np.flatnonzero(has_site & ~np.isnan(values).any(axis=1))
        if len(self) == has_site.sum():
            means = np.full((len(self), values.shape[1]), np.nan)
            means[self.site_indices[rows]] = values[rows]
            return means
        rows = rows[np.lexsort(values[rows].T)]  # makes the rounding error independent of row order
        groups = pd.DataFrame(values[rows]).groupby(self.site_indices[rows])
        return groups.mean().reindex(range(len(self))).to_numpy()

    def get_feature_names(self, feature_indices: np.ndarray) -> list[str]:
        """Return display names for messages and reports."""
        return [
            name if isinstance(name, str) else f"feature {index + 1}"
            for index, name in zip(feature_indices, self._feature_names[feature_indices], strict=True)
        ]

    def get_names(self, selection: np.ndarray | slice = slice(None)) -> list[str]:
        """Return the display names of the sites that `selection` indexes."""
        return self.get_feature_names(self.feature_indices[selection])

    @cached_property
    def _feature_names(self) -> np.ndarray:
        if not self.name_field:
            return np.full(len(self.layer), None)
        return to_text(self.layer.table[self.name_field]).to_numpy(object)


def find_sites(
    layer: Layer, feedback: Feedback, station_field: str | None = None, *, merge: bool = True
) -> Sites:
    """Locate the features. With `merge`, those that coincide or share a `station_field` are one site."""
    check_feature_count(layer.name, len(layer), MAX_FEATURES)
    layer.check_units()
    exclusion_reasons = find_exclusion_reasons(layer)
    located = np.flatnonzero(pd.isna(exclusion_reasons))
    if not len(located):
        raise InputError(
            f"No feature of “{layer.name}” has a valid location. Check its coordinate reference system, "
            "and that x holds the longitude and y the latitude."
        )
    keys = layer.centroids[located]
    if layer.has_polygons:  # a ring and the polygon in its hole can have the same centroid
        keys = np.column_stack([keys, shapely.area(layer.geometries[located])])
    # Rounded degrees are the primary sort key, so that the order is the same in every CRS.
    rounded_lonlat = np.nan_to_num(layer.lonlat[located]).round(6)
    order = np.lexsort([*keys.T[::-1], *rounded_lonlat.T[::-1]])
    located, keys = located[order], keys[order]

    labels = np.arange(len(located))
    if merge:
        labels = np.cumsum(np.r_[False, (keys[1:] != keys[:-1]).any(axis=1)])
        station_field = station_field or layer.station_field
        if station_field:
            check_fields(layer.table, [station_field])
            station_codes = to_text(layer.table[station_field]).cat.codes.to_numpy()
            labels = _merge_by_station(labels, station_codes[located])
    site_indices = np.full(len(layer), -1)
    site_indices[located] = labels
    sites = Sites(layer, site_indices, exclusion_reasons, located[np.unique(labels, return_index=True)[1]])
    _log_summary(sites, feedback)
    return sites


def compute_nearest_distances(coordinates: np.ndarray) -> np.ndarray:
    """Return each point's distance to its nearest other point; infinite for a single point."""
    return cKDTree(coordinates).query(coordinates, 2)[0][:, 1]


def find_exclusion_reasons(layer: Layer) -> np.ndarray:
    """Return why each feature has no usable location, or None if it has one."""
    reasons = np.full(len(layer), None)
    if layer.has_crs:
        reasons[np.isnan(layer.lonlat[:, 0])] = OUT_OF_RANGE
    reasons[~np.isfinite(layer.centroids).all(axis=1)] = NO_GEOMETRY
    is_zero = (layer.centroids == 0).all(axis=1) | (np.abs(layer.lonlat) < 1e-9).all(axis=1)
    at_origin = pd.isna(reasons) & is_zero
    elsewhere = pd.isna(reasons) & ~is_zero
    if at_origin.any() and elsewhere.any():
        coordinates = to_ecef(layer.lonlat) if layer.has_crs else layer.centroids
        others = np.unique(coordinates[elsewhere], axis=0)
        spacing = np.median(compute_nearest_distances(others)) if len(others) > 1 else 0
        threshold = MIN_ORIGIN_DISTANCE_SPACINGS * spacing
        if layer.has_crs:
            threshold = max(threshold, MIN_ORIGIN_DISTANCE_METERS)
        distances = cKDTree(others).query(coordinates[at_origin])[0]
        reasons[np.flatnonzero(at_origin)[distances > threshold]] = AT_ORIGIN
    located = np.flatnonzero(pd.isna(reasons))
    if layer.has_crs and len(located) >= MIN_FEATURES_FOR_OUTLIERS:
        reasons[located] = _find_misplaced_features(layer, located)
    return reasons


def _find_misplaced_features(layer: Layer, feature_indices: np.ndarray) -> np.ndarray:
    """Return `SWAPPED`, `REMOTE` or None for each of `feature_indices`."""
    coordinates = to_ecef(layer.lonlat[feature_indices])
    center = np.median(coordinates, axis=0)
    distances = np.linalg.norm(coordinates - center, axis=1)
    inlier_radius = np.quantile(distances, INLIER_QUANTILE, method="lower")
    reasons = np.full(len(feature_indices), None)
    max_distance = max(MIN_SWAPPED_METERS, MIN_SWAPPED_FACTOR * inlier_radius)
    suspects = np.flatnonzero(distances > max_distance)
    if not len(suspects):
        return reasons

    is_remote = distances > max(MIN_REMOTE_METERS, MIN_REMOTE_FACTOR * inlier_radius)
    distinct, inverse = np.unique(coordinates, axis=0, return_inverse=True)
    is_alone = compute_nearest_distances(distinct)[inverse.ravel()] > MIN_REMOTE_METERS
    reasons[is_remote & is_alone] = REMOTE

    lonlat = layer.lonlat[feature_indices[suspects]]
    swapped_xy = layer.centroids[feature_indices[suspects], ::-1]
    corrections = [
        layer.check_crs()(swapped_xy),
        lonlat[:, ::-1],
        lonlat * (-1, 1),
        lonlat * (1, -1),
        -lonlat,
    ]
    network_radius = 2 * distances[distances <= max_distance].max()
    for corrected in corrections:
        is_in_network = np.linalg.norm(to_ecef(corrected) - center, axis=1) <= network_radius
        reasons[suspects[is_in_network]] = SWAPPED
    return reasons


def _merge_by_station(location_labels: np.ndarray, station_codes: np.ndarray) -> np.ndarray:
    """Label the connected components of the bipartite graph of locations and stations."""
    has_station = station_codes >= 0
    edges = (location_labels[has_station], station_codes[has_station])
    shape = (location_labels.max() + 1, max(station_codes.max(), 0) + 1)
    incidence = sparse.csr_matrix((np.ones(has_station.sum()), edges), shape)
    graph = sparse.bmat([[None, incidence], [incidence.T, None]])
    components = connected_components(graph, directed=False)[1]
    return pd.factorize(components[location_labels])[0]


def _log_summary(sites: Sites, feedback: Feedback) -> None:
    for reason in (NO_GEOMETRY, OUT_OF_RANGE, AT_ORIGIN, SWAPPED, REMOTE):
        excluded = np.flatnonzero(sites.exclusion_reasons == reason)
        if len(excluded):
            names = format_quoted_list(sites.get_feature_names(excluded))
            feedback.warn(f"{format_count(len(excluded), 'feature')} excluded ({names}). {reason}")
    is_merged = np.bincount(sites.site_indices[sites.site_indices >= 0]) > 1
    if is_merged.any():
        names = format_quoted_list(sites.get_names(is_merged))
        feedback.info(
            "Features at one location count once, and each gets that location's result: "
            f"{format_count(int(is_merged.sum()), 'such location')} ({names})."
        )
