"""Blocks that the reports of the spatial tools share."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import shapely
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from ..columns import to_text
from ..legend import TEXT_COLOR, Category
from ..spatial.catchment_fields import count_partial_coverage
from ..spatial.geodesy import LocalProjection
from ..spatial.layer import Layer
from ..spatial.sites import Sites, find_exclusion_reasons
from ..utils.formatting import format_count, format_quoted_list
from .charts import MUTED, render_chart
from .document import Block, Chart, Notice, Section, Table
from .maps import MAX_VECTOR_MARKERS, render_point_map

if TYPE_CHECKING:
    from ..spatial.sample import Sample

MAX_TABLE_ROWS = 200
MAX_RENDERED_POLYGONS = 10_000  # rendering more would delay cancellation
RATE_METHOD = "Rates are standardised by empirical Bayes (Assunção and Reis 1999)."


def format_p_value(p_value: float) -> str:
    return "< 0.001" if p_value < 0.001 else f"{p_value:.3f}"


def format_p_clause(p_value: float) -> str:
    return f"p {format_p_value(p_value)}" if p_value < 0.001 else f"p = {format_p_value(p_value)}"


def render_layer_map(sites: Sites, values: pd.Series, categories: Sequence[Category], caption: str) -> Block:
    """Draw each feature in the colour of the category that its value selects."""
    layer = sites.layer
    is_located = pd.isna(find_exclusion_reasons(layer))  # a misplaced feature would shrink the rest to a dot
    if layer.has_polygons and len(layer) <= MAX_RENDERED_POLYGONS and layer.has_crs and is_located.all():
        return _render_polygon_map(layer, values.to_numpy(), categories, caption)
    points = pd.DataFrame(layer.lonlat, columns=["lon", "lat"]).assign(value=values.to_numpy())
    if sites.name_field:
        points["name"] = to_text(layer.table[sites.name_field]).to_numpy(object)
    return render_point_map(points[is_located], categories, caption)


def draw_moran_scatter(axes: Axes, scores: np.ndarray, lags: np.ndarray, colors: str | Sequence[str]) -> None:
    """Plot standardised values against their spatial lags, with a line whose slope is Moran's I."""
    is_dense = len(scores) > MAX_VECTOR_MARKERS // 10
    axes.axhline(0, color=MUTED, linewidth=0.6)
    axes.axvline(0, color=MUTED, linewidth=0.6)
    marker_area = float(np.clip(1500 / len(scores), 3, 18))
    point_colors = np.broadcast_to(np.array(colors, object), len(scores))
    for color in pd.unique(point_colors):  # Matplotlib draws markers of one colour many times faster
        mask = point_colors == color
        axes.scatter(
            scores[mask],
            lags[mask],
            marker_area,
            color,
            edgecolors=TEXT_COLOR,
            linewidths=0.1 if is_dense else 0.3,
            rasterized=is_dense,
        )
    limits = np.array([scores.min(), scores.max()])
    axes.plot(limits, lags.mean() + limits * (scores * lags).mean(), color=TEXT_COLOR, linewidth=1.2)
    axes.locator_params(nbins=4)


def build_test_table(
    table: pd.DataFrame,
    caption: str,
    formats: Mapping[str, str],
    marked_column: str,
    is_marked: pd.Series,
    folded: bool = False,
) -> Table:
    """Build a table with formatted p-values, which highlights `marked_column` where `is_marked`."""
    marked = pd.DataFrame(False, table.index, table.columns)
    marked[marked_column] = is_marked.to_numpy()
    p_value_formats = dict.fromkeys(["p", "Adjusted p", "Its adjusted p"], format_p_value)
    return Table(table, caption, {**formats, **p_value_formats}, marked=marked, folded=folded)


def build_coverage_notices(layer: Layer, fields: Iterable[str]) -> list[Notice]:
    return [
        Notice(
            f"The polygons cover {format_count(count, 'catchment')} only in part (see the field c_cover). "
            f"There, {format_quoted_list([layer.get_label(field)])} describes only the covered part."
        )
        for field, count in count_partial_coverage(layer.table, fields).items()
    ]


def build_sample_section(sample: Sample) -> Section:
    cardinalities = sample.weights.cardinalities
    cardinality_range = str(cardinalities.min())
    if np.ptp(cardinalities):
        cardinality_range += f" to {cardinalities.max()}"
    exclusions = sample.count_exclusions()
    feature_count = len(sample.layer)
    blocks: list[Block] = [
        f"Of {format_count(feature_count, 'feature')}, {feature_count - exclusions.sum():,} were used, as "
        f"{format_count(len(sample), 'location')}. Features that are merged into one location take the mean "
        f"of their values. Neighbours are {sample.weights.description}; each location has "
        f"{cardinality_range}."
    ]
    if len(exclusions):
        blocks.append(Table(pd.DataFrame({"Excluded": exclusions.index, "Features": exclusions.to_numpy()})))
    return Section("Locations and neighbours", blocks)


def describe_permutation_test(permutations: int, significance: float) -> str:
    return (
        f"The p-values come from {permutations:,} random permutations. They are two-sided, and so twice "
        "those that GeoDa shows. Adjusted p-values allow for making several tests at once (Benjamini and "
        f"Hochberg 1995). The significance level is {significance:g}."
    )


def _render_polygon_map(
    layer: Layer, values: np.ndarray, categories: Sequence[Category], caption: str
) -> Chart:
    geometries = layer.project_geometries(LocalProjection.from_points(layer.lonlat).project)
    parts, feature_indices = shapely.get_parts(geometries, return_index=True)
    # Holes are filled. Drawing in descending order of perimeter keeps a polygon inside a hole visible.
    exteriors = shapely.get_exterior_ring(parts)
    order = [index for index in np.argsort(-shapely.length(exteriors)) if exteriors[index] is not None]
    colors = {category.value: category.color for category in categories}

    def draw_figure(figure: Figure) -> None:
        axes = figure.subplots()
        polygons = PolyCollection(
            [shapely.get_coordinates(exteriors[index]) for index in order],
            facecolors=[colors[values[feature_indices[index]]] for index in order],
            edgecolors=MUTED,
            linewidths=0.4 if len(order) < 1000 else 0.1,
            rasterized=True,
        )
        axes.add_collection(polygons)
        axes.autoscale_view()
        axes.set_aspect("equal", adjustable="datalim")
        axes.set_axis_off()
        handles = [Patch(facecolor=entry.color, edgecolor=MUTED, label=entry.label) for entry in categories]
        figure.legend(handles=handles, loc="outside right upper")

    return render_chart(draw_figure, caption, height=5.6)
