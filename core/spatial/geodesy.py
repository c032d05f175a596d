"""Metric coordinates on the WGS 84 ellipsoid, computed by pyproj."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from pyproj import CRS, Geod, Transformer

Transform = Callable[[np.ndarray], np.ndarray]  # maps an array of shape (n_points, n_dimensions)

POLYNOMIAL_DEGREE = 5
FIT_GRID_SIZE, VALIDATION_GRID_SIZE = 12, 41  # points along each axis
POINTS_PER_BATCH = 8_000  # keeps the monomials in the CPU cache
MIN_POINTS_TO_APPROXIMATE = 20_000

_ELLIPSOID = Geod(ellps="WGS84")
_ECEF_PIPELINE = "+proj=cart +ellps=WGS84"


def to_ecef(lonlat: np.ndarray) -> np.ndarray:
    """Return Earth-centred x, y, z in metres. Up to 100 km, a chord is within 0.001% of the geodesic."""
    return _run_pipeline(_ECEF_PIPELINE, np.column_stack([lonlat, np.zeros(len(lonlat))]))


def create_lonlat_transform(crs: CRS) -> Transform:
    """Return the transform from `crs` to WGS 84 longitude and latitude."""
    transformer = Transformer.from_crs(crs, "EPSG:4326", always_xy=True)
    return partial(_apply_transformer, transformer)


def build_geodesic_buffers(lonlat: np.ndarray, radius: float, vertex_count: int) -> np.ndarray:
    """Return rings of shape (n_points, vertex_count, 2), each with the area of a circle of `radius` m."""
    angle_step = 2 * np.pi / vertex_count
    circumradius = radius * np.sqrt(angle_step / np.sin(angle_step))
    azimuths = np.tile(90 - np.degrees(angle_step) * np.arange(vertex_count), len(lonlat))
    center_lon, center_lat = np.repeat(lonlat, vertex_count, axis=0).T
    lon, lat, _ = _ELLIPSOID.fwd(center_lon, center_lat, azimuths, np.full(len(azimuths), circumradius))
    return np.column_stack([lon, lat]).reshape(len(lonlat), vertex_count, 2)


@dataclass(frozen=True)
class LocalProjection:
    """An oblique stereographic projection in metres, for planar geometry operations."""

    pipeline: str

    @classmethod
    def from_points(cls, lonlat: np.ndarray) -> LocalProjection:
        """Centre the projection on the median in ECEF coordinates, which is valid across the antimeridian."""
        median = np.median(to_ecef(lonlat), axis=0, keepdims=True)
        lon, lat, _ = _run_pipeline(_ECEF_PIPELINE, median, "INVERSE")[0]
        return cls(f"+proj=stere +lon_0={lon:.9f} +lat_0={lat:.9f} +ellps=WGS84")

    def project(self, lonlat: np.ndarray) -> np.ndarray:
        return _run_pipeline(self.pipeline, lonlat)

    def unproject(self, xy: np.ndarray) -> np.ndarray:
        return _run_pipeline(self.pipeline, xy, "INVERSE")


def approximate_transform(transform: Transform, xy: np.ndarray, tolerance: float) -> np.ndarray:
    """Return `transform(xy)`, from a fitted polynomial if its error is within `tolerance`.

    Over a city region the polynomial fits, and for a million points it saves most of the time that PROJ
    takes to unproject them and convert them to ECEF.
    """
    if len(xy) < MIN_POINTS_TO_APPROXIMATE or not np.isfinite(xy).any():
        return transform(xy)
    lower = np.array([np.fmin.reduce(column) for column in xy.T])
    upper = np.array([np.fmax.reduce(column) for column in xy.T])
    center = (lower + upper) / 2
    half_extent = np.maximum((upper - lower) / 2, 1e-9)

    nodes = _build_grid(np.cos(np.linspace(0, np.pi, FIT_GRID_SIZE)))
    node_values = transform(center + half_extent * nodes)
    if not np.isfinite(node_values).all():
        return transform(xy)
    coefficients = np.linalg.lstsq(_compute_monomials(*nodes.T).T, node_values, rcond=None)[0].T

    validation_points = _build_grid(np.linspace(-1, 1, VALIDATION_GRID_SIZE))
    expected = transform(center + half_extent * validation_points).T
    max_error = np.abs(coefficients @ _compute_monomials(*validation_points.T) - expected).max()
    if np.isnan(max_error) or max_error > tolerance:
        return transform(xy)

    result = np.empty((len(coefficients), len(xy)))
    for start in range(0, len(xy), POINTS_PER_BATCH):
        rows = slice(start, start + POINTS_PER_BATCH)
        x = (xy[rows, 0] - center[0]) / half_extent[0]
        y = (xy[rows, 1] - center[1]) / half_extent[1]
        result[:, rows] = coefficients @ _compute_monomials(x, y)
    return result.T


def _run_pipeline(pipeline: str, coordinates: np.ndarray, direction: str = "FORWARD") -> np.ndarray:
    return _apply_transformer(Transformer.from_pipeline(pipeline), coordinates, direction)


def _apply_transformer(
    transformer: Transformer, coordinates: np.ndarray, direction: str = "FORWARD"
) -> np.ndarray:
    """Transform each row of `coordinates`. A row outside the domain becomes NaN."""
    # pyproj casts an array of length 1 to a scalar, which NumPy deprecates.
    x, y, *z = coordinates[0].tolist() if len(coordinates) == 1 else coordinates.T
    axes = (
        transformer.transform(x, y, z[0], direction=direction)
        if z
        else transformer.transform(x, y, direction=direction)
    )
    result = np.column_stack(axes)
    result[np.isinf(result)] = np.nan
    return result


def _build_grid(ticks: np.ndarray) -> np.ndarray:
    return np.column_stack([np.repeat(ticks, len(ticks)), np.tile(ticks, len(ticks))])


def _compute_monomials(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return a row for each x**i * y**j up to `POLYNOMIAL_DEGREE`, each degree from the previous one."""
    monomials = np.empty(((POLYNOMIAL_DEGREE + 1) * (POLYNOMIAL_DEGREE + 2) // 2, len(x)))
    monomials[0] = 1
    end = 1
    for degree in range(1, POLYNOMIAL_DEGREE + 1):
        np.multiply(monomials[end - degree : end], x, out=monomials[end : end + degree])
        np.multiply(monomials[end - 1], y, out=monomials[end + degree])
        end += degree + 1
    return monomials
