"""The polygons whose fields are interpolated: which fields are averaged, and one value for each location."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import shapely

from ..columns import to_numeric_frame
from ..exceptions import InputError
from ..feedback import Feedback, run_cancellable
from ..no_data_codes import mask_no_data_codes
from ..utils.formatting import format_count, format_percent, format_quoted_list
from .geodesy import Transform
from .layer import Layer

MIN_NESTED_FRACTION = 0.9  # of a polygon's area that lies in another
MIN_REMAINDER_FRACTION = 0.02  # of a polygon's area outside those nested in it; less is digitising error
MAX_CONFLICT_FRACTION = 0.1  # of the area that has two different values; more is refused
MAX_PERCENTAGE = 100
MIN_UNEQUAL_AREA_RATIO = 2  # of the 90th to the 10th percentile; less is a grid

# These match a field's name or alias, in lower case and with a space between words.
_DENSITY_PATTERN = re.compile(r"dens|dicht|\bpop ?den\b|\bper (sq|km|ha|hect|acre|mi|m ?2)|\bpph\b")
_AVERAGE_PATTERN = re.compile(
    r"%|percent|pct|porcent|pourcent|prozent|anteil|promedio|moyenne|average|median|"
    r"\b(per|perc|pc|rates?|ratio|share|prop|proportion|fraction|mean|avg|med|index|score|rank|taux|tasa)\b"
)
_TOTAL_PATTERN = re.compile(
    r"pop|tot|count|sum|resid|people|person|job|emp|work|househ|dwell|trip|\b(hh|n|num)\b"
)


@dataclass(frozen=True)
class ZoneFields:
    """The arguments of `describe_catchments` that name fields of the polygons."""

    values: Sequence[str]
    averages: Sequence[str]
    weight: str | None
    recognize_averages: bool

    @property
    def outputs(self) -> list[str]:
        return list(dict.fromkeys([*self.values, *self.averages]))


@dataclass(frozen=True)
class SourceZones:
    """Valid polygons that do not overlap, in the catchments' projection."""

    polygons: np.ndarray
    values: pd.DataFrame  # a row for each polygon; the output fields and the weight field
    averaged_fields: list[str]
    density_fields: list[str]  # the averaged fields that are always weighted by area

    def select_rows(self, rows: np.ndarray) -> SourceZones:
        return replace(self, polygons=self.polygons[rows], values=self.values.iloc[rows])


def read_source_zones(
    areas: Layer, fields: ZoneFields, windows: np.ndarray, project: Transform, feedback: Feedback
) -> SourceZones:
    """Read the polygons of `areas` whose bounding boxes intersect those of `windows`."""
    all_zones = _read_zones(areas, fields, project, feedback)
    zones, repaired_count = run_cancellable(lambda: _select_valid_zones(all_zones, windows), feedback)
    if repaired_count:
        feedback.info(
            f"{format_count(repaired_count, 'invalid polygon')} near the stations repaired for this run."
        )
    inner, outer = run_cancellable(lambda: _find_stacked_pairs(zones.polygons), feedback)
    if not len(inner):
        return zones
    # The remainder of an outer polygon depends on everything in it, also far from the stations.
    extended_windows = np.r_[windows, zones.polygons[np.unique(outer)]]
    zones, _ = run_cancellable(lambda: _select_valid_zones(all_zones, extended_windows), feedback)
    return _flatten_zones(zones, areas.name, feedback)


def _read_zones(areas: Layer, fields: ZoneFields, project: Transform, feedback: Feedback) -> SourceZones:
    names = list(dict.fromkeys([*fields.outputs, *filter(None, [fields.weight])]))
    values = mask_no_data_codes(to_numeric_frame(areas.table, names), feedback)
    if fields.weight and (values[fields.weight] < 0).any():
        raise InputError(f"“{fields.weight}” has negative values. Set `weight_field` to a count.")
    polygons = areas.project_geometries(project, feedback)
    is_polygon = shapely.get_dimensions(polygons) == 2
    is_usable = is_polygon & values[fields.outputs].notna().any(axis=1).to_numpy()
    feedback.info(
        f"{format_count(len(areas), 'polygon')} read: {is_usable.sum():,} used, "
        f"{(~is_usable).sum():,} excluded."
    )
    for field in fields.outputs:
        missing_count = int((~is_polygon | values[field].isna()).sum())
        if missing_count:
            feedback.warn(
                f"{format_count(missing_count, 'polygon')} without a geometry, or without a number in "
                f"“{field}”, count as ground that is not covered."
            )
    polygons, values = polygons[is_usable], values[is_usable]

    texts = {field: _split_words(f"{field} {areas.get_label(field)}") for field in fields.outputs}
    averaged_fields = list(fields.averages)
    if fields.recognize_averages and len(polygons):
        polygon_areas = shapely.area(polygons)
        recognized_fields = [
            field
            for field in fields.values
            if field not in fields.averages and _is_intensive(texts[field], values[field], polygon_areas)
        ]
        if recognized_fields:
            feedback.warn(
                f"Read as a rate, a density or an average, and so averaged: "
                f"{format_quoted_list(recognized_fields)}. To add them up, switch off `recognize_averages`."
            )
        averaged_fields += recognized_fields
    density_fields = [field for field in averaged_fields if _DENSITY_PATTERN.search(texts[field])]
    return SourceZones(polygons, values, averaged_fields, density_fields)


def _split_words(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Za-z])(?=\d)|[_\W](?<!%)", " ", name).lower()


def _is_intensive(name: str, values: pd.Series, polygon_areas: np.ndarray) -> bool:
    """Return whether a field is independent of a polygon's size, by its `name` or else by its values."""
    if _DENSITY_PATTERN.search(name) or _AVERAGE_PATTERN.search(name):
        return True
    values = values.dropna()
    if _TOTAL_PATTERN.search(name) or (values == values.round()).all():
        return False
    # Modelled counts are fractional too, but they are small only in the cells of a grid.
    small_area, large_area = np.quantile(polygon_areas, [0.1, 0.9])
    is_grid = large_area < MIN_UNEQUAL_AREA_RATIO * small_area
    return bool(values.abs().max() <= (1 if is_grid else MAX_PERCENTAGE))


def _select_valid_zones(zones: SourceZones, windows: np.ndarray) -> tuple[SourceZones, int]:
    """Filter by bounding box and repair. Return the zones and the number repaired."""
    rows = np.unique(shapely.STRtree(zones.polygons).query(windows)[1])
    # Sorting by location makes the rounding error independent of the row order.
    sort_keys = [*zones.values.to_numpy()[rows].T, *shapely.bounds(zones.polygons[rows]).T]
    selected = zones.select_rows(rows[np.lexsort(sort_keys)])
    is_invalid = ~shapely.is_valid(selected.polygons)
    # A zero-width buffer removes the line parts that make_valid can leave.
    selected.polygons[is_invalid] = shapely.buffer(shapely.make_valid(selected.polygons[is_invalid]), 0)
    return selected, int(is_invalid.sum())


def _find_stacked_pairs(polygons: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices of each polygon and of each other one that contains its interior point."""
    inner, outer = shapely.STRtree(polygons).query(shapely.point_on_surface(polygons), "within")
    return inner[inner != outer], outer[inner != outer]


def _flatten_zones(zones: SourceZones, layer_name: str, feedback: Feedback) -> SourceZones:
    """Reduce each polygon to the area and the totals that the polygons nested in it leave."""
    zones = zones.select_rows(np.argsort(shapely.area(zones.polygons), kind="stable"))
    original = zones.polygons
    original_areas = shapely.area(original)
    inner, outer = run_cancellable(lambda: _find_stacked_pairs(original), feedback)
    inner, outer = inner[inner < outer], outer[inner < outer]
    shared_areas = run_cancellable(
        lambda: shapely.area(shapely.intersection(original[inner], original[outer])), feedback
    )
    is_nested = shared_areas >= MIN_NESTED_FRACTION * original_areas[inner]
    is_coincident = shared_areas >= (1 - MIN_REMAINDER_FRACTION) * original_areas[outer]
    values = zones.values.to_numpy(float, copy=True)
    is_equal = np.isclose(values[inner], values[outer], rtol=0.01, equal_nan=True).all(axis=1)
    conflict_area = shared_areas[~is_nested | (is_coincident & ~is_equal)].sum()
    _check_conflicts(conflict_area / original_areas.sum(), layer_name, feedback)

    polygons = original.copy()
    is_total = ~zones.values.columns.isin(zones.averaged_fields)
    is_kept = np.ones(len(polygons), bool)
    children_by_parent = pd.Series(inner[is_nested]).groupby(outer[is_nested])
    for parent, child_series in children_by_parent:  # in ascending order of area
        feedback.check_cancelled()
        children = child_series.to_numpy()
        polygons[parent] = shapely.difference(original[parent], shapely.union_all(original[children]))
        is_kept[parent] = polygons[parent].area >= MIN_REMAINDER_FRACTION * original_areas[parent]
        remainders = values[parent] - values[children[is_kept[children]]].sum(axis=0)
        # If the nested polygons hold more than the outer one, they are enclaves and no part of its total.
        values[parent] = np.where(is_total & ~(remainders < 0), remainders, values[parent])
    if is_nested.any():
        feedback.warn(
            f"“{layer_name}” has {format_count(children_by_parent.ngroups, 'polygon')} with others inside, "
            "as a district has wards. Each location is counted once, from the smallest polygon."
        )
    flattened = replace(zones, polygons=polygons, values=pd.DataFrame(values, columns=zones.values.columns))
    return flattened.select_rows(np.flatnonzero(is_kept))


def _check_conflicts(conflict_fraction: float, layer_name: str, feedback: Feedback) -> None:
    message = (
        f"Polygons of “{layer_name}” with different values lie on top of each other, over "
        f"{format_percent(conflict_fraction)} of their area near the stations."
    )
    if conflict_fraction > MAX_CONFLICT_FRACTION:
        raise InputError(f"{message} Filter `areas` to one set of zones, one year and one group.")
    if conflict_fraction:
        feedback.warn(f"{message} Check them.")
