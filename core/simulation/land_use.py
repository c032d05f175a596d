"""Points of interest and a population grid that correlate with the simulated stations' demand."""

from __future__ import annotations

import numpy as np
import pandas as pd
import shapely

from .city import City, convert_to_degrees
from .demand import ACTIVITY_END, HOME_END, TOUR_NAMES
from .randomness import create_rng

TOURS_BY_CATEGORY = {
    "office": ("commuter",),
    "shop": ("daytime", "weekend market", "lunch quarter"),
    "bar": ("evening", "night venue"),
    "museum": ("weekend", "stadium"),
    "factory": ("early shift", "late shift"),
    "college": ("student",),
}
POINTS_PER_STATION = 50
RESIDENTS_PER_STATION = 12_000
WALK_METERS = 220
CELL_METERS = 400


def generate_points_of_interest(city: City) -> pd.DataFrame:
    """Return the `category`, `lon` and `lat` of each point."""
    rng = create_rng(city.seed, "places")
    activity_demand = _compute_local_demand(city)[:, ACTIVITY_END]
    category_demand = []
    for tour_names in TOURS_BY_CATEGORY.values():
        tour_indices = [TOUR_NAMES.index(name) for name in tour_names]
        category_demand.append(activity_demand[:, tour_indices].sum(axis=1))
    point_counts = rng.poisson(0.5 + 2 * POINTS_PER_STATION * np.array(category_demand))
    cell_indices = np.repeat(np.arange(point_counts.size), point_counts.ravel())
    category_indices, station_indices = np.unravel_index(cell_indices, point_counts.shape)
    offsets = rng.normal(0, WALK_METERS, (len(station_indices), 2))
    lon, lat = convert_to_degrees(city.positions[station_indices] + offsets).T
    categories = np.array(list(TOURS_BY_CATEGORY))[category_indices]
    return pd.DataFrame({"category": categories, "lon": lon, "lat": lat})


def generate_population_grid(city: City) -> pd.DataFrame:
    """Return the `population` and Shapely `geometry` of the 7 by 7 grid cells around each station."""
    cell_offsets = np.indices((7, 7)).reshape(2, -1).T - 3
    station_cells = np.floor(city.positions / CELL_METERS)[:, None] + cell_offsets
    distances = np.linalg.norm((station_cells + 0.5) * CELL_METERS - city.positions[:, None], axis=2)
    kernel = np.exp(-((distances / (2 * WALK_METERS)) ** 2))
    residents = RESIDENTS_PER_STATION * _compute_local_demand(city)[:, HOME_END].sum(axis=1, keepdims=True)
    cell_residents = (residents * kernel / kernel.sum(axis=1, keepdims=True)).ravel()
    cells, cell_indices = np.unique(station_cells.reshape(-1, 2), axis=0, return_inverse=True)
    expected_population = 20 + np.bincount(cell_indices.ravel(), cell_residents)
    population = create_rng(city.seed, "residents").poisson(expected_population)
    lower_corners = convert_to_degrees(cells * CELL_METERS)
    upper_corners = convert_to_degrees((cells + 1) * CELL_METERS)
    return pd.DataFrame(
        {"population": population, "geometry": shapely.box(*lower_corners.T, *upper_corners.T)}
    )


def _compute_local_demand(city: City) -> np.ndarray:
    """Return relative demand with size damped, because a busy station's users come from beyond a walk."""
    totals = city.demand.sum(axis=(1, 2), keepdims=True)
    return city.demand / totals * (totals / np.median(totals)) ** 0.3
