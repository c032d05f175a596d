"""Fixed-radius counts of points around stations, in ECEF coordinates."""

from __future__ import annotations

import numpy as np
from scipy.spatial import cKDTree

from ..feedback import Feedback

POINTS_PER_BATCH = 20_000
CELLS_PER_RADIUS = 3
MAX_CELLS_PER_AXIS = 2_000
MAX_PAIRS_PER_BATCH = 2_000_000  # candidate pairs of a station and a point


def count_points(
    stations: np.ndarray,
    points: np.ndarray,
    labels: np.ndarray,
    radius: float,
    nearest_only: bool,
    feedback: Feedback,
    groups: np.ndarray | None = None,
) -> tuple[np.ndarray, int]:
    """Return the counts, of shape (n_stations, n_labels), and the number of points in any catchment.

    With `groups`, which labels the stations from 0, each row counts the union of a group's catchments.
    """
    row_count = len(stations) if groups is None else int(groups.max()) + 1
    label_count = int(labels.max(initial=0)) + 1
    counts = np.zeros(row_count * label_count, np.int64)
    matched_count = 0
    index = _NearestStationIndex(stations, radius) if nearest_only else _GridIndex(stations, radius)
    for start in range(0, len(points), index.batch_size):
        feedback.set_progress(start / len(points))
        station_indices, point_indices = index.query_pairs(points[start : start + index.batch_size])
        if groups is not None:
            pair_keys = np.unique(point_indices * row_count + groups[station_indices])
            point_indices, station_indices = np.divmod(pair_keys, row_count)
        np.add.at(counts, station_indices * label_count + labels[start + point_indices], 1)
        matched_count += int(np.count_nonzero(np.diff(point_indices, prepend=-1)))
    return counts.reshape(-1, label_count), matched_count


class _NearestStationIndex:
    batch_size = POINTS_PER_BATCH

    def __init__(self, stations: np.ndarray, radius: float) -> None:
        self.tree = cKDTree(stations)
        self.radius = radius

    def query_pairs(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the station and point indices of each point that has a station within the radius."""
        inclusive_radius = np.nextafter(self.radius, np.inf)
        distances, station_indices = self.tree.query(points, distance_upper_bound=inclusive_radius)
        point_indices = np.flatnonzero(np.isfinite(distances))
        return station_indices[point_indices], point_indices


class _GridIndex:
    """A uniform grid whose cells list the stations in range: several times faster than a k-d tree of points.

    The grid lies in the stations' principal plane. Projection only shortens distances, so no pair is missed.
    """

    def __init__(self, stations: np.ndarray, radius: float) -> None:
        self.station_coordinates = np.ascontiguousarray(stations.T)
        self.radius = radius
        centered = stations - stations.mean(axis=0)
        self.basis = np.linalg.eigh(centered.T @ centered)[1].T[1:]
        planar = self.basis @ self.station_coordinates
        self.cell_size = max(radius / CELLS_PER_RADIUS, np.ptp(planar, axis=1).max() / MAX_CELLS_PER_AXIS)
        cell_radius = int(np.ceil(radius / self.cell_size))
        self.origin = planar.min(axis=1, keepdims=True) - (cell_radius + 2) * self.cell_size
        scaled = (planar - self.origin) / self.cell_size
        # The border cells stay empty, and points outside the grid are clipped to them.
        self.cells_per_axis = int(scaled.max()) + cell_radius + 3

        windows = scaled.astype(int)[:, :, None] + np.arange(-cell_radius, cell_radius + 1)
        squared_gaps = np.maximum(np.abs(windows + 0.5 - scaled[:, :, None]) - 0.5, 0) ** 2
        squared_distances = squared_gaps[0, :, :, None] + squared_gaps[1, :, None]
        station_indices, rows, columns = np.nonzero(squared_distances <= (radius / self.cell_size) ** 2)
        cells = windows[0, station_indices, rows] * self.cells_per_axis + windows[1, station_indices, columns]
        self.cell_stations = station_indices[np.argsort(cells)]
        self.cell_counts = np.bincount(cells, minlength=self.cells_per_axis**2).astype(np.int32)
        self.cell_ends = self.cell_counts.cumsum(dtype=np.int32)
        self.batch_size = min(POINTS_PER_BATCH, MAX_PAIRS_PER_BATCH // int(self.cell_counts.max()))

    def query_pairs(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the station and point indices of all pairs within the radius, sorted by point."""
        scaled = (self.basis @ points.T - self.origin) / self.cell_size
        rows, columns = scaled.clip(0, self.cells_per_axis - 1).astype(int)
        cells = rows * self.cells_per_axis + columns
        candidate_counts = self.cell_counts[cells]
        point_indices = np.repeat(np.arange(len(points)), candidate_counts)
        offsets = self.cell_ends[cells] - candidate_counts.cumsum()
        station_indices = self.cell_stations[offsets[point_indices] + np.arange(len(point_indices))]
        squared_distances = sum(
            (station_axis[station_indices] - point_axis[point_indices]) ** 2
            for station_axis, point_axis in zip(self.station_coordinates, points.T, strict=True)
        )
        in_range = np.flatnonzero(squared_distances <= self.radius**2)
        return station_indices[in_range], point_indices[in_range]
