"""Marker sizes that suit the density of a network and the scale of a map.

A marker's diameter is the product of its relative diameter, which depends on its value, and the diameter of
the largest marker, which depends on the scale. Ground distances are in km and page distances in mm.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

MIN_RELATIVE_DIAMETER = 0.34  # at the value 0
MIN_RELATIVE_PIE_DIAMETER = 0.25
UNSIZED_RELATIVE_DIAMETER = 0.6  # of every marker on a map without sizes
NO_DATA_RELATIVE_DIAMETER = 0.24
MAX_MARKER_MM = 7.0
MAX_PIE_MM = 13.0
NEIGHBOR_COUNT = 4
OVERLAP_QUANTILE = 0.12  # the fraction of the markers' area whose markers may overlap a neighbour
KEY_FRACTIONS = (0.125, 0.5, 1.0)


@dataclass(frozen=True)
class MarkerScale:
    """The diameter of the largest marker: constant on the ground, between two limits on the page."""

    ground_km: float
    min_mm: float
    max_mm: float

    def get_diameter(self, mm_per_km: float) -> float:
        return min(max(self.ground_km * mm_per_km, self.min_mm), self.max_mm)


def compute_relative_diameters(values: np.ndarray, max_value: float, has_pies: bool = False) -> np.ndarray:
    """Diameters in (0, 1] whose squares are linear in `values`. NaN gives the size of a no-data marker.

    A pie's area is proportional to its value, down to a minimum, so that slices compare between stations.
    """
    fractions = np.clip(values / max_value, 0, 1)
    if has_pies:
        diameters = np.maximum(np.sqrt(fractions), MIN_RELATIVE_PIE_DIAMETER)
    else:
        diameters = np.sqrt(MIN_RELATIVE_DIAMETER**2 + (1 - MIN_RELATIVE_DIAMETER**2) * fractions)
    return np.where(np.isnan(values), NO_DATA_RELATIVE_DIAMETER, diameters)


def compute_clearances(xy: np.ndarray, diameters: np.ndarray) -> np.ndarray:
    """For each point, the ground diameter of the largest marker at which its own touches a neighbour's.

    Coincident points, which no scale separates, count as one.
    """
    from scipy.spatial import KDTree

    locations, inverse = np.unique(xy[:, 0] + 1j * xy[:, 1], return_inverse=True)
    if len(locations) < 2:
        return np.full(len(xy), np.inf)
    location_diameters = np.zeros(len(locations))
    np.maximum.at(location_diameters, inverse, diameters)
    coordinates = np.column_stack([locations.real, locations.imag])
    distances, neighbors = KDTree(coordinates).query(coordinates, min(NEIGHBOR_COUNT + 1, len(locations)))
    radius_sums = (location_diameters[:, None] + location_diameters[neighbors[:, 1:]]) / 2
    return (distances[:, 1:] / radius_sums).min(axis=1)[inverse]


def compute_ground_diameter(
    clearances: np.ndarray, diameters: np.ndarray, quantile: float = OVERLAP_QUANTILE
) -> float:
    """The ground diameter of the largest marker at which few overlap. Large markers count for more."""
    order = np.argsort(clearances)
    cumulative_areas = np.cumsum(diameters[order] ** 2)
    return float(clearances[order][np.searchsorted(cumulative_areas, quantile * cumulative_areas[-1])])


def fit_marker_scale(clearances: np.ndarray, diameters: np.ndarray, max_mm: float) -> MarkerScale:
    """The scale at which few markers overlap. Its lower limit falls as the number of markers grows."""
    if not np.isfinite(clearances).any():
        return MarkerScale(0.0, max_mm, max_mm)
    min_fraction = float(np.clip(0.5 * (300 / len(clearances)) ** 0.2, 0.22, 0.62))
    min_mm = min_fraction * math.sqrt(MAX_MARKER_MM * max_mm)  # so that pies shrink more than markers
    return MarkerScale(compute_ground_diameter(clearances, diameters), min_mm, max_mm)


def round_down(value: float, steps: tuple[float, ...] = (1, 2, 5)) -> float:
    """The largest of `steps`, times a power of ten, that does not exceed the positive `value`."""
    power = 10.0 ** math.floor(math.log10(value))
    return max((step * power for step in steps if step * power <= value), default=power)


def build_size_key(max_value: float, has_pies: bool = False) -> dict[str, float]:
    """The label and the relative diameter of each marker in the key, in ascending order."""
    top_value = round_down(max_value, (1, 1.5, 2, 3, 4, 5, 6, 8))
    values = [
        *(round_down(top_value * fraction, (1, 2, 3, 4, 5)) for fraction in KEY_FRACTIONS[:-1]),
        top_value,
    ]
    diameters = compute_relative_diameters(np.array(values), max_value, has_pies)
    return {f"{value:,.10g}": float(diameter) for value, diameter in zip(values, diameters, strict=True)}
