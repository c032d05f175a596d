"""Adds the network's lines below the station layers."""

from __future__ import annotations

from pathlib import Path

from qgis.core import (
    Qgis,
    QgsExpression,
    QgsLineSymbol,
    QgsProject,
    QgsProperty,
    QgsProviderRegistry,
    QgsSingleSymbolRenderer,
    QgsSymbolLayer,
    QgsVectorLayer,
)
from qgis.gui import QgsFileWidget, QgsMapLayerComboBox
from qgis.PyQt.QtWidgets import QCheckBox, QWidget

from ...core.exceptions import InputError
from ...processing.translation import tr
from ..widgets.controls import FormDialog

LINE_COLOR = "#8a949c"
COLOR_FIELDS = ("colour", "color", "route_color", "stroke")  # OpenStreetMap's, GTFS's and GeoJSON's


def find_color_field(layer: QgsVectorLayer) -> str | None:
    return next((name for name in layer.fields().names() if name.lower() in COLOR_FIELDS), None)


def open_line_layer(path: Path) -> QgsVectorLayer:
    """Return the first line sublayer of `path`, which may also contain points."""
    flag = Qgis.SublayerQueryFlag.ResolveGeometryType
    for sublayer in QgsProviderRegistry.instance().querySublayers(str(path), flag):
        layer = QgsVectorLayer(sublayer.uri(), tr("Metro lines"), sublayer.providerKey())
        if layer.isValid() and layer.geometryType() == Qgis.GeometryType.Line:
            return layer
    raise InputError(tr("{name} holds no lines. Choose the file of the routes.").format(name=path.name))


def add_line_layer(project: QgsProject, lines: QgsVectorLayer, colored: bool = False) -> QgsVectorLayer:
    """Style `lines` and insert it below all point layers. A project layer is cloned and hidden."""
    if original_node := project.layerTreeRoot().findLayer(lines):
        original_node.setItemVisibilityChecked(False)
        lines = lines.clone()
        lines.setName(tr("Metro lines"))
    cap_and_join = {"capstyle": "round", "joinstyle": "round"}
    symbol = QgsLineSymbol.createSimple(cap_and_join | {"color": "255,255,255,200", "width": "1.3"})
    inner_symbol = QgsLineSymbol.createSimple(cap_and_join | {"color": LINE_COLOR, "width": "0.8"})
    symbol.appendSymbolLayer(inner_symbol.symbolLayer(0).clone())
    if colored and (field := find_color_field(lines)):
        # GTFS colours have no leading #.
        color = f"regexp_replace({QgsExpression.quotedColumnRef(field)}, '^([0-9A-Fa-f]{{6}})$', '#\\\\1')"
        symbol.symbolLayer(1).setDataDefinedProperty(
            QgsSymbolLayer.Property.StrokeColor, QgsProperty.fromExpression(color)
        )
    symbol.symbolLayer(1).setRenderingPass(1)  # draw all casings first
    renderer = QgsSingleSymbolRenderer(symbol)
    renderer.setUsingSymbolLevels(True)
    lines.setRenderer(renderer)
    project.addMapLayer(lines, False)
    root = project.layerTreeRoot()
    point_nodes = [node for node in root.findLayers() if _is_point_layer(node.layer())]
    group = point_nodes[-1].parent() if point_nodes else root
    group.insertLayer(group.children().index(point_nodes[-1]) + 1 if point_nodes else 0, lines)
    return lines


def _is_point_layer(layer: object) -> bool:
    return isinstance(layer, QgsVectorLayer) and layer.geometryType() == Qgis.GeometryType.Point


class LinesDialog(FormDialog):
    def __init__(self, parent: QWidget | None) -> None:
        layer = QgsMapLayerComboBox()
        file_widget = QgsFileWidget()
        colored = QCheckBox(tr("In their own colours, if the layer has a colour field"))
        super().__init__(
            parent,
            tr("Put metro lines underneath"),
            tr("Lines are drawn in grey, so that colour on the map means the type of station."),
            {tr("Line layer"): layer, tr("Or a file"): file_widget, "": colored},
        )
        self.layer_combo_box = layer
        self.file_widget = file_widget
        self.colored_check_box = colored
        layer.setFilters(Qgis.LayerFilter.LineLayer)
        file_widget.fileChanged.connect(self._update_controls)
        self._update_controls()

    def get_line_layer(self) -> QgsVectorLayer:
        return (
            open_line_layer(Path(self.file_widget.filePath()))
            if self.file_widget.filePath()
            else self.layer_combo_box.currentLayer()
        )

    def _update_controls(self) -> None:
        self.layer_combo_box.setEnabled(not self.file_widget.filePath())
        self.ok_button.setEnabled(
            bool(self.file_widget.filePath()) or self.layer_combo_box.currentLayer() is not None
        )
