"""The input of the spatial tools: a vector layer as arrays, from QGIS, a GeoDataFrame or a file."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
import pandas as pd
import shapely
from scipy.spatial import cKDTree

from ..exceptions import InputError
from ..feedback import DEFAULT_FEEDBACK, Feedback
from .geodesy import Transform, approximate_transform, create_lonlat_transform, to_ecef

if TYPE_CHECKING:
    from geopandas import GeoDataFrame

LayerLike: TypeAlias = "GeoDataFrame | Layer | str | Path"
GEOMETRIES_PER_BATCH = 5_000
SCALE_STEP = 0.001  # in the layer's units
MIN_METERS_PER_DEGREE = 10_000
MIN_PROJECTED_SPACING = 0.5  # the median nearest-neighbour distance, in the layer's units


def identity(lonlat: np.ndarray) -> np.ndarray:
    return lonlat


@dataclass(frozen=True)
class Layer:
    """Attributes and geometries, with the transform that georeferences them."""

    table: pd.DataFrame  # a row for each feature, with a RangeIndex
    geometries: np.ndarray  # shapely geometries or, for points, rows of x and y; None or NaN where missing
    to_lonlat: Transform | None = identity  # None without a CRS
    name: str = "Input layer"
    aliases: Mapping[str, str] = field(default_factory=dict)
    station_field: str | None = None  # the key by which an earlier tool grouped features into stations
    source_index: pd.Index | None = None  # the index of the GeoDataFrame that the layer came from

    def __len__(self) -> int:
        return len(self.geometries)

    @property
    def index(self) -> pd.Index:
        """The index of per-feature results."""
        return pd.RangeIndex(len(self)) if self.source_index is None else self.source_index

    @property
    def has_crs(self) -> bool:
        return self.to_lonlat is not None

    @cached_property
    def has_polygons(self) -> bool:
        return self.geometries.ndim == 1 and bool((shapely.get_dimensions(self.geometries) == 2).any())

    @cached_property
    def centroids(self) -> np.ndarray:
        """Each feature's centroid in the layer's CRS."""
        if self.geometries.ndim == 2:
            return self.geometries
        return shapely.bounds(shapely.centroid(self.geometries))[:, :2]

    @cached_property
    def lonlat(self) -> np.ndarray:
        """Each feature's centroid in degrees; NaN if it is out of range or the layer has no CRS."""
        if not self.has_crs:
            return np.full((len(self), 2), np.nan)
        return self._to_valid_lonlat(self.centroids)

    @cached_property
    def meters_per_unit(self) -> float:
        """The ground length of one unit of y in the middle of the layer; NaN where that is undefined."""
        is_finite = np.isfinite(self.centroids).all(axis=1)
        if self.to_lonlat is None or not is_finite.any():
            return np.nan
        center = np.median(self.centroids[is_finite], axis=0)
        start, end = to_ecef(self.to_lonlat(np.array([center, np.add(center, (0, SCALE_STEP))])))
        return float(np.linalg.norm(end - start) / SCALE_STEP)

    def check_units(self) -> None:
        """Raise `InputError` if the coordinates are degrees, but the CRS is a projected one."""
        if self.to_lonlat in (None, identity) or (np.abs(self.centroids) > (360, 180)).any():
            return
        if not self.meters_per_unit < MIN_METERS_PER_DEGREE:
            return
        locations = np.unique(self.centroids[np.isfinite(self.centroids).all(axis=1)], axis=0)
        spacing = np.median(cKDTree(locations).query(locations, 2)[0][:, 1])
        if spacing < MIN_PROJECTED_SPACING:
            raise InputError(
                f"The coordinates of “{self.name}” look like degrees, but its reference system is a "
                "projected one, which puts its features centimetres apart. Set it to EPSG:4326: in QGIS, in "
                "the layer's properties, under Source."
            )

    def compute_ecef(self) -> np.ndarray:
        """Return each centroid in ECEF coordinates, to a millimetre; NaN if it is out of range."""
        return approximate_transform(
            lambda xy: to_ecef(self._to_valid_lonlat(xy)), self.centroids, tolerance=0.001
        )

    def explode_points(self) -> tuple[Layer, np.ndarray]:
        """Return a layer with a feature for each part of a multipoint, and its source feature's index."""
        if self.geometries.ndim == 2:
            return self, np.arange(len(self))
        is_multipoint = shapely.get_type_id(self.geometries) == shapely.GeometryType.MULTIPOINT
        is_multipoint[is_multipoint] = ~shapely.is_empty(self.geometries[is_multipoint])
        if not is_multipoint.any():
            return self, np.arange(len(self))
        parts, part_indices = shapely.get_parts(self.geometries[is_multipoint], return_index=True)
        indices = np.r_[np.flatnonzero(~is_multipoint), np.flatnonzero(is_multipoint)[part_indices]]
        table = self.table.iloc[indices].reset_index(drop=True)
        geometries = np.r_[self.geometries[~is_multipoint], parts]
        return replace(self, table=table, geometries=geometries, source_index=None), indices

    def get_label(self, field: str) -> str:
        return self.aliases.get(field) or field

    def check_crs(self) -> Transform:
        """Return `to_lonlat`, or raise `InputError` if the layer has no CRS."""
        if self.to_lonlat is None:
            raise InputError(
                f"“{self.name}” has no coordinate reference system, so distances in metres cannot be "
                "measured. Set one: in QGIS, in the layer's properties, under Source."
            )
        return self.to_lonlat

    def project_geometries(self, project: Transform, feedback: Feedback = DEFAULT_FEEDBACK) -> np.ndarray:
        """Apply `project`, a function of longitude and latitude. A geometry outside its domain is None."""
        to_lonlat = self.check_crs()
        is_coordinate_array = self.geometries.ndim == 2
        geometries = shapely.points(self.geometries) if is_coordinate_array else self.geometries.copy()
        for batch in np.array_split(geometries, len(geometries) // GEOMETRIES_PER_BATCH + 1):
            feedback.check_cancelled()
            coordinates, geometry_indices = shapely.get_coordinates(batch, return_index=True)
            coordinates = project(to_lonlat(coordinates))
            is_finite = np.isfinite(coordinates).all(axis=1)
            coordinates[~is_finite] = 0  # GEOS rejects a ring whose end points are NaN
            shapely.set_coordinates(batch, coordinates)
            batch[geometry_indices[~is_finite]] = None
        return geometries

    def _to_valid_lonlat(self, xy: np.ndarray) -> np.ndarray:
        lonlat = self.check_crs()(xy)
        in_range = (np.abs(lonlat[:, 0]) <= 360) & (np.abs(lonlat[:, 1]) <= 90)
        return lonlat if in_range.all() else np.where(in_range[:, None], lonlat, np.nan)


def coerce_layer(parameter: str, source: LayerLike) -> Layer:
    """Convert the argument `parameter` to a `Layer`. A path is read with GeoPandas."""
    if isinstance(source, Layer):
        return source
    import geopandas  # slow to import, and Processing always passes a Layer

    name = parameter
    if isinstance(source, str | Path):
        if not Path(source).exists():
            raise InputError(f"`{parameter}` is the path “{source}”, which does not exist.")
        name = Path(source).stem
        source = geopandas.read_file(source)
    if not isinstance(source, geopandas.GeoDataFrame):
        raise InputError(
            f"`{parameter}` must be a GeoDataFrame or the path of a vector file; got {type(source).__name__}."
        )
    if source.empty:
        raise InputError(f"`{parameter}` has no features.")
    table = pd.DataFrame(source.drop(columns=source.geometry.name)).rename(columns=str)
    is_georeferenced = source.crs is not None and source.crs.geodetic_crs is not None
    return Layer(
        table.reset_index(drop=True),
        np.array(source.geometry, object),
        create_lonlat_transform(source.crs) if is_georeferenced else None,
        name,
        source_index=source.index,
    )


def check_feature_count(layer_name: str, feature_count: int, max_features: int) -> None:
    if feature_count > max_features:
        raise InputError(
            f"“{layer_name}” has {feature_count:,} features, and the limit for this tool is "
            f"{max_features:,}. Select a subset, or aggregate them by area first."
        )
