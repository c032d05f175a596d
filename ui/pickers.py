"""The base class of the parameter widget wrappers, and the wrapper for tables that another tool created.

Saved models refer to `ResultPicker` by its import path, so it cannot be moved or renamed.
"""

from __future__ import annotations

from itertools import product
from typing import Any

from qgis.core import (
    Qgis,
    QgsProcessingContext,
    QgsProcessingParameterDefinition,
    QgsProject,
    QgsVectorLayer,
)
from qgis.gui import QgsAbstractProcessingParameterWidgetWrapper, QgsGui, QgsProcessingMapLayerComboBox
from qgis.PyQt.QtCore import QTimer
from qgis.PyQt.QtWidgets import QComboBox, QTableWidget, QWidget

from .utils.compatibility import ProcessingMode, get_processing_mode

BATCH_COLUMN_WIDTH = 320  # pixels


class Picker(QgsAbstractProcessingParameterWidgetWrapper):
    """A wrapper that either of Processing's two factories can create.

    A registered factory passes a `ProcessingMode` as `owner`. Before QGIS 4.4, a wrapper that Python code
    obtains from the registry loses its Python class (QGIS issue 67401), so the algorithm and batch dialogs of
    those versions construct it from the `class` metadata, and pass themselves as `owner`.
    """

    def __new__(cls, parameter: QgsProcessingParameterDefinition, owner: Any, *_: int, **__: str) -> Any:
        if isinstance(owner, QWidget) and get_processing_mode(owner) == ProcessingMode.Modeler:
            # This widget adds the choice of model inputs, and gets its wrapper from the registered factory.
            registry = QgsGui.processingGuiRegistry()
            widget = registry.createModelerParameterWidget(
                owner.model, owner.childId, parameter, owner.context
            )
            widget.setDialog(owner)
            return widget
        return super().__new__(cls)

    def __init__(self, parameter: QgsProcessingParameterDefinition, owner: Any, *_: int, **__: str) -> None:
        super().__init__(parameter, get_processing_mode(owner) if isinstance(owner, QWidget) else owner)
        self._widget: QWidget | None = None

    def createWrappedWidget(self, context: QgsProcessingContext) -> QWidget:
        """Keep the widget's Python wrapper alive. The base method frees it, which later crashes QGIS."""
        self._widget = self.createWidget()
        self.setWidgetValue(self.parameterDefinition().defaultValueForGui(), context)
        return self._widget

    def wrappedWidget(self) -> QWidget:
        return super().wrappedWidget() if self._widget is None else self._widget

    def emit_value_changed(self) -> None:
        self.widgetValueHasChanged.emit(self)


class LayerPicker(Picker):
    """A wrapper around Processing's layer combo box that can be left empty."""

    def create_layer_combo_box(self) -> QgsProcessingMapLayerComboBox:
        self.layer_combo_box = QgsProcessingMapLayerComboBox(self.parameterDefinition(), self.type())
        self.layer_combo_box.setWidgetContext(self.widgetContext())
        self.layer_combo_box.setEditable(self.type() != ProcessingMode.Standard)
        self.layer_combo_box.setToolTip(self.parameterDefinition().toolTip())
        self.layer_combo_box.valueChanged.connect(self.emit_value_changed)
        if self.type() == ProcessingMode.Batch:
            # The timer runs after the widget has been inserted into the batch table, or has a new value.
            timer = QTimer(self.layer_combo_box)
            timer.setSingleShot(True)
            timer.timeout.connect(self._reveal_file_name)
            self.layer_combo_box.valueChanged.connect(timer.start)
            timer.start()
        return self.layer_combo_box

    def widgetValue(self) -> Any:
        return self.layer_combo_box.value() or None

    def clear_selection(self) -> None:
        self.layer_combo_box.findChild(QComboBox).setCurrentIndex(-1)

    def _reveal_file_name(self) -> None:
        """Widen the batch table's column and scroll to the end of the path, where the rows differ."""
        combo_box = self.layer_combo_box.findChild(QComboBox)
        combo_box.setToolTip(combo_box.currentText())
        cell = self.wrappedWidget()
        viewport = cell.parentWidget() if cell else None
        table = viewport.parentWidget() if viewport else None
        if isinstance(table, QTableWidget):
            for row, column in product(range(table.rowCount()), range(table.columnCount())):
                if table.cellWidget(row, column) is cell:
                    table.setColumnWidth(column, max(table.columnWidth(column), BATCH_COLUMN_WIDTH))
                    table.setRowHeight(row, max(table.rowHeight(row), cell.sizeHint().height()))
        if not combo_box.hasFocus():
            combo_box.lineEdit().end(False)


class ResultPicker(LayerPicker):
    """Preselects a table that has the parameter's `fields`. QGIS's wrapper preselects any layer."""

    def createWidget(self) -> QWidget:
        return self.create_layer_combo_box()

    def setWidgetValue(self, value: Any, context: QgsProcessingContext) -> None:
        is_optional = self.parameterDefinition().flags() & Qgis.ProcessingParameterFlag.Optional
        if value or is_optional:
            self.layer_combo_box.setValue(value, context)
        elif self.type() != ProcessingMode.Modeler and (table := self._find_matching_table()):
            self.layer_combo_box.setLayer(table)
        else:
            self.clear_selection()

    def _find_matching_table(self) -> QgsVectorLayer | None:
        """Return the active layer if it has the required fields, or else the topmost layer that does."""
        required_fields = self.parameterDefinition().metadata()["fields"]
        layers = [node.layer() for node in QgsProject.instance().layerTreeRoot().findLayers()]
        for layer in (self.widgetContext().activeLayer(), *layers):
            if (
                isinstance(layer, QgsVectorLayer)
                and min(map(layer.fields().lookupField, required_fields)) >= 0
            ):
                return layer
        return None
