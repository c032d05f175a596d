"""The map of boardings: a pie at each station, for one period at a time."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from qgis.core import (
    Qgis,
    QgsDiagramLayerSettings,
    QgsDiagramSettings,
    QgsLinearlyInterpolatedDiagramRenderer,
    QgsPieDiagram,
    QgsProperty,
    QgsRuleBasedRenderer,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QSizeF
from qgis.PyQt.QtGui import QColor

from ...core.legend import GREY, TEXT_COLOR, Category
from ..translation import tr
from . import captions, layer_points, markers, renderers
from .renderers import build_numeric_expression, quote_field

if TYPE_CHECKING:
    from ...core.cartography.design import MapDesign
    from ...core.passengers.boardings import PatternBoardings
    from ..styled_output import Style

DOT_MM = 1.4
FIELD_ALIASES = {
    "period": "Period",
    "start": "Period starts",
    "end": "Period ends",
    "days": "Days with taps",
    "boardings": "Boardings a day",
    "cluster": "Leading pattern's number",
    "type": "Leading pattern",
    "daily_none": "No pattern: boardings a day",
}


def create_boarding_pie_style(result: PatternBoardings, name_field: str) -> Style:
    """The pies' areas follow the daily boardings, on one scale for every period."""
    pattern_aliases = {}
    for number, name in enumerate(result.pattern_names, 1):
        pattern_aliases[f"daily_{number}"] = f"{name}: {tr('boardings a day')}"
        pattern_aliases[f"share_{number}"] = f"{name}: {tr('share')}"

    def apply_style(layer: QgsVectorLayer, names: Mapping[str, str]) -> None:
        if not layer.isSpatial():
            return
        size = f"to_real({quote_field(names['boardings'])})"
        visibility = _build_visibility_expression(result, names)
        settings = layer_points.MapSettings(
            {"size": size, "has_data": f"coalesce({size}, 0) > 0"},
            visibility,
            size_label=tr(FIELD_ALIASES["boardings"]),
            max_size=float(result.features["boardings"].max()),
            has_pies=True,
        )
        layer_points.write_map_settings(layer, settings)
        design = layer_points.design_map(layer)
        sizing = markers.build_marker_sizing(design, size)
        layer.setRenderer(
            _create_dot_renderer(layer, result, f"if({size} > 0 AND {visibility}, {sizing.diameter}, NULL)")
        )
        _enable_temporal_properties(layer, names)
        layer.setDiagramRenderer(_create_pie_renderer(result, names, design, sizing))
        layer.setDiagramLayerSettings(_create_layer_settings(layer, names["boardings"], visibility))

    tip = captions.create_map_tip_style(name_field, ["period", "boardings", "type"])
    return renderers.combine_styles(
        captions.create_field_alias_style(FIELD_ALIASES),
        renderers.create_alias_style(pattern_aliases),
        tip,
        apply_style,
        captions.create_ranked_label_style(name_field),
    )


def _create_dot_renderer(
    layer: QgsVectorLayer, result: PatternBoardings, pie_diameter: str
) -> QgsRuleBasedRenderer:
    """A disc under each pie, which gives it a halo and keeps labels off. Without boardings it is a dot."""
    dot = renderers.create_symbol(layer, Category(None, "", GREY))
    if layer.geometryType() == Qgis.GeometryType.Point:
        dot.setSize(DOT_MM)
        dot.setDataDefinedSize(QgsProperty.fromExpression(pie_diameter))
    multi_period_label = tr("Station, in {} unless filtered by period or animated").format(
        result.default_period
    )
    label = multi_period_label if len(result.period_labels) > 1 else tr("Station")
    root = QgsRuleBasedRenderer.Rule(None)
    root.appendChild(QgsRuleBasedRenderer.Rule(dot, 0, 0, "", label))
    # These rules match nothing. They replace the pies' own legend, whose swatches are tiny in a layout.
    for entry in result.legend:
        swatch = renderers.create_symbol(layer, replace(entry, shape="square"))
        root.appendChild(
            QgsRuleBasedRenderer.Rule(swatch, 0, 0, "false", renderers.escape_markup(entry.label))
        )
    return QgsRuleBasedRenderer(root)


def _build_visibility_expression(result: PatternBoardings, names: Mapping[str, str]) -> str:
    """Return an expression that selects one period. Diagrams ignore legend checkboxes and temporal filters.

    It is the period in which the Temporal Controller's frame starts, or else `default_period`, or the
    latest that the layer's filter leaves.
    """
    period = f"to_string({quote_field(names['period'])})"
    start = quote_field(names["start"])
    end = quote_field(names["end"])
    default_period = result.default_period
    return (
        "CASE WHEN @map_start_time IS NOT NULL "
        f"THEN to_date(@map_start_time) BETWEEN to_date({start}) AND to_date({end}) "
        f"WHEN count({period}, filter:={period} = '{default_period}') > 0 THEN {period} = '{default_period}' "
        f"ELSE {period} = maximum({period}) END"
    )


def _enable_temporal_properties(layer: QgsVectorLayer, names: Mapping[str, str]) -> None:
    temporal_properties = layer.temporalProperties()
    temporal_properties.setMode(Qgis.VectorTemporalMode.FeatureDateTimeStartAndEndFromFields)
    temporal_properties.setStartField(names["start"])
    temporal_properties.setEndField(names["end"])
    temporal_properties.setLimitMode(Qgis.VectorTemporalLimitMode.IncludeBeginIncludeEnd)
    temporal_properties.setIsActive(True)


def _create_pie_renderer(
    result: PatternBoardings, names: Mapping[str, str], design: MapDesign, sizing: markers.MarkerSizing
) -> QgsLinearlyInterpolatedDiagramRenderer:
    """The classification value is a pie's diameter in mm, which the renderer maps to itself."""
    size = build_numeric_expression(names["boardings"])
    settings = QgsDiagramSettings()
    settings.enabled = True
    settings.categoryAttributes = [
        build_numeric_expression(names[str(entry.value)]) for entry in result.legend
    ]
    settings.categoryLabels = [entry.label for entry in result.legend]
    settings.categoryColors = [QColor(entry.color) for entry in result.legend]
    settings.penColor = QColor(TEXT_COLOR)
    settings.penWidth = 0.08
    settings.sizeType = Qgis.RenderUnit.Millimeters
    settings.scaleByArea = False
    settings.setDirection(QgsDiagramSettings.Direction.Clockwise)

    renderer = QgsLinearlyInterpolatedDiagramRenderer()
    renderer.setDiagram(QgsPieDiagram())
    renderer.setDiagramSettings(settings)
    renderer.setAttributeLegend(False)
    renderer.setClassificationAttributeIsExpression(True)
    renderer.setClassificationAttributeExpression(f"if({size} > 0, {sizing.diameter}, 0)")
    renderer.setLowerValue(0)
    renderer.setLowerSize(QSizeF(0, 0))
    renderer.setUpperValue(sizing.max_mm)
    renderer.setUpperSize(QSizeF(sizing.max_mm, sizing.max_mm))
    if design.max_size:
        renderer.setDataDefinedSizeLegend(markers.create_size_legend(design, tr(FIELD_ALIASES["boardings"])))
    return renderer


def _create_layer_settings(
    layer: QgsVectorLayer, size_field: str, visibility_expression: str
) -> QgsDiagramLayerSettings:
    layer_settings = QgsDiagramLayerSettings()
    placement_modes = QgsDiagramLayerSettings.Placement
    is_line = layer.geometryType() == Qgis.GeometryType.Line
    layer_settings.setPlacement(placement_modes.Horizontal if is_line else placement_modes.OverPoint)
    layer_settings.setShowAllDiagrams(True)
    # Small pies go on top, so that a large one does not hide them.
    z_index = QgsDiagramLayerSettings.Property.ZIndex
    properties = layer_settings.dataDefinedProperties()
    properties.setProperty(z_index, QgsProperty.fromExpression(f"-{build_numeric_expression(size_field)}"))
    properties.setProperty(
        QgsDiagramLayerSettings.Property.Show, QgsProperty.fromExpression(visibility_expression)
    )
    layer_settings.setDataDefinedProperties(properties)
    return layer_settings
