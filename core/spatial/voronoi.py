"""Bounded Voronoi cells in the order of their points, for contiguity weights and split catchments."""

from __future__ import annotations

import numpy as np
import shapely
from scipy.spatial import cKDTree


def build_voronoi_cells(xy: np.ndarray, margin: float) -> np.ndarray:
    """Return a cell for each point, clipped to the bounding box extended by `margin`."""
    lower = xy.min(axis=0) - margin
    upper = xy.max(axis=0) + margin
    envelope = shapely.box(*lower, *upper)
    if len(xy) == 1:
        return np.array([envelope])
    # GEOS can fail on four nearly cocircular points, as on a grid, unless they are snapped.
    grid_size = 2.0 ** np.floor(np.log2(np.ptp(xy, axis=0).max() * 1e-8))
    snapped = np.round(xy / grid_size) * grid_size
    cells = shapely.get_parts(shapely.voronoi_polygons(shapely.multipoints(snapped), extend_to=envelope))
    # GEOS does not preserve the input order. A cell's centroid is nearest to its generator.
    generator_indices = cKDTree(snapped).query(shapely.get_coordinates(shapely.centroid(cells)))[1]
    cell_indices = cKDTree(snapped[generator_indices]).query(snapped)[1]
    cells = shapely.convex_hull(cells[cell_indices])
    bounds = shapely.bounds(cells)
    exceeds_envelope = ((bounds[:, :2] < lower) | (bounds[:, 2:] > upper)).any(axis=1)
    cells[exceeds_envelope] = shapely.intersection(cells[exceeds_envelope], envelope)
    return cells
