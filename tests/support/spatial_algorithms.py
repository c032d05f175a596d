"""Memory layers and runners for the tests of the spatial algorithms."""

import numpy as np
import pandas as pd
from pyproj import Transformer
from qgis.core import QgsVectorLayer

from tapatlas.tests.support.qgis_helpers import (
    create_memory_layer,
    load_frame,
    run_algorithm,
)
from tapatlas.tests.support.spatial import generate_xy, offset_to_lonlat

MEMORY = "TEMPORARY_OUTPUT"
HELSINKI = (24.9, 60.0)
XY = generate_xy(40, 1, 4000)
VALUES = XY[:, 0] / 500 + np.random.default_rng(0).normal(size=40)


def create_layer(xy=XY, crs="EPSG:4326", **fields):
    project = Transformer.from_crs(4326, crs.removeprefix("PROJ:"), always_xy=True)
    x, y = project.transform(*offset_to_lonlat(xy, HELSINKI).T)
    return create_memory_layer(pd.DataFrame({"lon": x, "lat": y} | fields), crs)


def run_to_frame(algorithm, feedback=None, **parameters):
    return load_frame(run_algorithm(algorithm, feedback, OUTPUT=MEMORY, **parameters)["OUTPUT"])


def load_csv_points(path, x, y):
    return QgsVectorLayer(f"{path.as_uri()}?xField={x}&yField={y}&crs=EPSG:4326", path.stem, "delimitedtext")
