"""Marker symbols whose size follows the map's scale, as expressions of the rules in core/cartography."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

from qgis.core import (
    Qgis,
    QgsDataDefinedSizeLegend,
    QgsMarkerSymbol,
    QgsProperty,
    QgsSymbolLayer,
    QgsVectorLayer,
)

from ...core.legend import TEXT_COLOR, Category
from ..translation import tr
from .layer_points import MARKER_SIZE_VARIABLE

if TYPE_CHECKING:
    from ...core.cartography.design import MapDesign

LEGEND_MARKER_MM = 3.2  # a legend has no scale, so the size expressions are NULL there
LEGEND_DOT_MM = 1.6
HALO_MM = 0.7
OUTLINE_MM = 0.2
BLACK_MARKER_GAIN_MM = 0.5
SELECTION_MARGIN_MM = 3.0
DOT_OPACITY = 0.75
_SHAPE_NAMES = {"dot": "circle", "cross": "cross_fill"}  # where QGIS's name differs


@dataclass(frozen=True)
class MarkerSizing:
    """Expressions whose product is a marker's diameter in mm."""

    largest: str
    relative: str
    relative_dot: str
    max_mm: float

    @property
    def diameter(self) -> str:
        return f"{self.largest} * {self.relative}"


def build_scale_expression(design: MapDesign) -> str:
    """An expression for the true scale in mm per km. Web Mercator's nominal one holds at the equator."""
    distortion = 1 / math.cos(math.radians(design.origin[1]))
    return f"(1e6 / @map_scale * if(@map_crs = 'EPSG:3857', {distortion:.3f}, 1))"


def build_marker_sizing(design: MapDesign, size_expression: str | None = None) -> MarkerSizing:
    """Translate the design's marker scale and `compute_relative_diameters` to expressions."""
    from ...core.cartography import markers

    scale = design.fit_marker_scale()
    scaled = f"{scale.ground_km:.4g} * {build_scale_expression(design)}"
    largest = f"coalesce(@{MARKER_SIZE_VARIABLE}, clamp({scale.min_mm:.3g}, {scaled}, {scale.max_mm:.3g}))"
    dot = str(markers.NO_DATA_RELATIVE_DIAMETER)
    if not size_expression or not design.max_size:
        return MarkerSizing(largest, str(markers.UNSIZED_RELATIVE_DIAMETER), dot, scale.max_mm)
    min_area = markers.MIN_RELATIVE_DIAMETER**2
    fraction = f"clamp(0, {size_expression} / {design.max_size!r}, 1)"
    relative = f"coalesce(sqrt({min_area:.4f} + {1 - min_area:.4f} * {fraction}), {dot})"
    if design.has_pies:
        relative = f"max(sqrt({fraction}), {markers.MIN_RELATIVE_PIE_DIAMETER})"
    # QGIS shows a size legend only if every symbol has the same size expression.
    return MarkerSizing(largest, relative, relative, scale.max_mm)


def create_marker_symbol(category: Category, sizing: MarkerSizing | None = None) -> QgsMarkerSymbol:
    """A marker has a dark outline inside a white halo, so that it shows on light and dark basemaps."""
    if category.shape == "dot":
        symbol = _create_simple_marker("dot", category.color, TEXT_COLOR, 0, LEGEND_DOT_MM)
        symbol.symbolLayer(0).setStrokeColor(symbol.color().darker(150))
        symbol.setOpacity(DOT_OPACITY)
        if sizing:
            symbol.setDataDefinedSize(QgsProperty.fromExpression(f"{sizing.largest} * {sizing.relative_dot}"))
        return symbol
    # A diamond has two thirds of a circle's area. A black one makes that up with a wider outline.
    extra_mm = BLACK_MARKER_GAIN_MM if category.color == TEXT_COLOR else 0
    symbol = _create_simple_marker(category.shape, "white", "white", HALO_MM + extra_mm)
    foreground = _create_simple_marker(category.shape, category.color, TEXT_COLOR, OUTLINE_MM + extra_mm)
    symbol.symbolLayer(0).setLocked(True)  # the halo stays white when the user recolours the class
    symbol.appendSymbolLayer(foreground.symbolLayer(0).clone())
    if sizing:
        symbol.setDataDefinedSize(QgsProperty.fromExpression(sizing.diameter))
        for part in symbol.symbolLayers():
            width = QgsProperty.fromExpression(f"{sizing.largest} * {part.strokeWidth() / sizing.max_mm:.4f}")
            part.setDataDefinedProperty(QgsSymbolLayer.Property.StrokeWidth, width)
    return symbol


def set_selection_symbol(layer: QgsVectorLayer, sizing: MarkerSizing) -> None:
    """Draw a selected feature as a cyan disc, large enough to show around its copy in another layer."""
    symbol = _create_simple_marker("circle", "cyan", TEXT_COLOR, 0.4, LEGEND_MARKER_MM + SELECTION_MARGIN_MM)
    symbol.setDataDefinedSize(QgsProperty.fromExpression(f"1.3 * {sizing.diameter} + {SELECTION_MARGIN_MM}"))
    layer.selectionProperties().setSelectionRenderingMode(Qgis.SelectionRenderingMode.CustomSymbol)
    layer.selectionProperties().setSelectionSymbol(symbol)


def create_size_legend(design: MapDesign, label: str) -> QgsDataDefinedSizeLegend:
    """The key in the Layers panel. It cannot follow the scale, so it shows the markers at their full size."""
    legend = QgsDataDefinedSizeLegend()
    legend.setLegendType(QgsDataDefinedSizeLegend.LegendType.LegendSeparated)
    legend.setTitle(tr("{size}, when zoomed in").format(size=label))
    legend.setSymbol(create_key_symbol())
    legend.setClasses(
        [
            QgsDataDefinedSizeLegend.SizeClass(diameter * design.max_marker_mm, text)
            for text, diameter in design.size_key.items()
        ]
    )
    return legend


def create_key_symbol() -> QgsMarkerSymbol:
    return _create_simple_marker("circle", "white", TEXT_COLOR, OUTLINE_MM)


def _create_simple_marker(
    shape: str, color: str, outline_color: str, outline_mm: float, size_mm: float = LEGEND_MARKER_MM
) -> QgsMarkerSymbol:
    properties = {
        "name": _SHAPE_NAMES.get(shape, shape),
        "size": str(size_mm),
        "color": color,
        "outline_color": outline_color,
        "outline_width": str(outline_mm),
        "joinstyle": "miter",
    }
    return QgsMarkerSymbol.createSimple(properties)
