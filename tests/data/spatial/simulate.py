"""Writes the simulated city that the reference scripts read: python simulate.py OUTPUT_DIRECTORY"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import shapely

SOUTHWEST = np.array([24.9, 60.1])
EXTENT = np.array([0.14, 0.07])  # degrees: about 7.8 km each way

output_directory = Path(sys.argv[1])
rng = np.random.default_rng(0)
station_xy = rng.uniform(0, 1, (60, 2))
point_xy = np.vstack([rng.uniform(-0.1, 1.1, (700, 2)), rng.normal(0.45, 0.15, (500, 2))])
seed_xy = rng.uniform(0, 1, (40, 2))

stations = pd.DataFrame(SOUTHWEST + EXTENT * station_xy, columns=["lon", "lat"])
trend = 5 + 1.5 * np.sin(5 * station_xy[:, 0]) - 2 * np.hypot(*(station_xy - 0.45).T)
stations["entries"] = np.exp(trend / 2 + rng.normal(0, 0.3, len(stations))).round(2)
points = pd.DataFrame(SOUTHWEST + EXTENT * point_xy, columns=["lon", "lat"])
points["category"] = np.where(rng.uniform(size=len(points)) < 0.2 + 0.4 * point_xy[:, 0], "cafe", "bank")

# The wards stop short of the eastern stations, so some catchments are partly covered or not at all.
cells = shapely.get_parts(shapely.voronoi_polygons(shapely.multipoints(seed_xy)))
cells = shapely.intersection(cells, shapely.box(-0.1, -0.1, 0.85, 1.1))
cells = shapely.transform(cells[~shapely.is_empty(cells)], lambda xy: SOUTHWEST + EXTENT * xy)
wards = pd.DataFrame({"residents": rng.integers(2_000, 30_000, len(cells)), "wkt": shapely.to_wkt(cells, 5)})
wards["children"] = rng.binomial(wards["residents"], rng.uniform(0.1, 0.3, len(wards)))

for name, table in {"stations": stations, "points": points, "wards": wards}.items():
    table.round(5).to_csv(output_directory / f"simulated_{name}.csv", index=False)
