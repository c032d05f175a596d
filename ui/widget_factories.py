"""Registers the parameter widgets with Processing's GUI registry, under their `widget_type`."""

from __future__ import annotations

from typing import Any

from qgis.core import QgsProcessingParameterDefinition
from qgis.gui import (
    QgsAbstractProcessingParameterWidgetWrapper,
    QgsGui,
    QgsProcessingParameterWidgetFactoryInterface,
)

from ..processing.fare_tables import COLUMN_WIDGET, TABLE_WIDGET
from ..processing.parameters import RESULT_WIDGET


class WidgetFactory(QgsProcessingParameterWidgetFactoryInterface):
    """Creates the wrapper class at `class_path`, which is imported on first use."""

    def __init__(self, class_path: str) -> None:
        super().__init__()
        self._class_path = class_path

    def parameterType(self) -> str:
        return self._class_path

    def createWidgetWrapper(
        self, parameter: QgsProcessingParameterDefinition, mode: Any
    ) -> QgsAbstractProcessingParameterWidgetWrapper:
        module_name, _, class_name = self._class_path.rpartition(".")
        # QGIS tracks the modules that `__import__` loads, and unloads them with the plugin.
        module = __import__(module_name, fromlist=[class_name])
        return getattr(module, class_name)(parameter, mode)

    def compatibleParameterTypes(self) -> list[str]:
        return []

    def compatibleOutputTypes(self) -> list[str]:
        return []


def register_factories() -> list[WidgetFactory]:
    factories = [WidgetFactory(class_path) for class_path in (TABLE_WIDGET, COLUMN_WIDGET, RESULT_WIDGET)]
    for factory in factories:
        QgsGui.processingGuiRegistry().addParameterWidgetFactory(factory)
    return factories


def unregister_factories(factories: list[WidgetFactory]) -> None:
    while factories:
        QgsGui.processingGuiRegistry().removeParameterWidgetFactory(factories.pop())
