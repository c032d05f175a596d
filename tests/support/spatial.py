"""Simulated layers for the tests of the spatial tools."""

from pathlib import Path

import geopandas
import numpy as np
import pandas as pd
import shapely
from pyproj import Geod

ELLIPSOID = Geod(ellps="WGS84")


def offset_to_lonlat(xy, origin=(77.6, 13.0)):
    """Convert offsets in metres east and north of `origin` to longitude and latitude."""
    east, north = np.asarray(xy, float).T
    origin_lon, origin_lat = np.tile(origin, (len(east), 1)).T
    lon, lat, _ = ELLIPSOID.fwd(
        origin_lon.tolist(),
        origin_lat.tolist(),
        np.degrees(np.arctan2(east, north)).tolist(),
        np.hypot(east, north).tolist(),
    )
    return np.column_stack([lon, lat])


def generate_xy(point_count, seed=0, extent=20_000):
    return np.random.default_rng(seed).uniform(0, extent, (point_count, 2))


def create_points(xy, **fields):
    table = pd.DataFrame(fields, index=range(len(xy)))
    return geopandas.GeoDataFrame(table, geometry=shapely.points(offset_to_lonlat(xy)), crs=4326)


def create_geometries(geometries, **fields):
    """Create a GeoDataFrame from geometries whose coordinates are offsets in metres."""
    table = pd.DataFrame(fields, index=range(len(geometries)))
    return geopandas.GeoDataFrame(
        table, geometry=shapely.transform(np.array(geometries), offset_to_lonlat), crs=4326
    )


def load_columbus():
    import libpysal

    path = Path(libpysal.__file__).parent / "examples" / "columbus" / "columbus.shp"
    return geopandas.read_file(path).set_crs(None, allow_override=True)


XY = generate_xy(90)
NOISE = np.random.default_rng(1).normal(size=90)
TREND = (XY[:, 0] - 10_000) / 2000 + NOISE  # rises from west to east
ZONES = np.digitize(TREND, [-2, 2])


def build_pysal_weights(frame, name):
    """Build one of `PYSAL_WEIGHTS`, and the equivalent row-standardised `W` for esda and spreg."""
    from libpysal.graph import Graph
    from libpysal.weights import KNN, DistanceBand

    xy = shapely.get_coordinates(frame.geometry.centroid)
    builders = {
        "knn W": lambda: KNN(xy, 4),
        "inverse distance W": lambda: DistanceBand(xy, 1.0, binary=False),
        "queen Graph": lambda: Graph.build_contiguity(frame, rook=False),
        "kernel Graph": lambda: Graph.build_kernel(xy, kernel="triangular", bandwidth=1.0),
    }
    with np.errstate(divide="ignore"):
        weights, reference = builders[name](), builders[name]()
    if isinstance(reference, Graph):
        reference = reference.to_W()
    reference.transform = "r"
    return weights, reference


PYSAL_WEIGHTS = ("knn W", "inverse distance W", "queen Graph", "kernel Graph")
