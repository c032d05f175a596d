"""The plugin object that QGIS loads and unloads."""

from __future__ import annotations

from typing import TYPE_CHECKING

from qgis.core import QgsApplication
from qgis.PyQt.QtCore import QCoreApplication

from .core.package_store import PackageStore
from .processing.provider import Provider
from .processing.translation import load_translator

if TYPE_CHECKING:
    from .ui.menu import Menu
    from .ui.widget_factories import WidgetFactory


class Plugin:
    def __init__(self) -> None:
        self.provider: Provider | None = None
        self.menu: Menu | None = None
        self.widget_factories: list[WidgetFactory] = []
        self.store = PackageStore(QgsApplication.qgisSettingsDirPath())
        self.translator = load_translator(QgsApplication.locale())

    def initProcessing(self) -> None:
        if self.provider is None:
            self.store.activate_packages()
            self.provider = Provider()
            QgsApplication.processingRegistry().addProvider(self.provider)
            self.provider.refreshAlgorithms()

    def initGui(self) -> None:
        from .ui.menu import Menu
        from .ui.widget_factories import register_factories

        self.initProcessing()
        self.widget_factories = register_factories()
        self.menu = Menu(self.store)

    def unload(self) -> None:
        if self.menu is not None:
            from .ui.widget_factories import unregister_factories

            unregister_factories(self.widget_factories)
            self.menu.unload()
            self.menu = None
        if self.provider is not None:
            QgsApplication.processingRegistry().removeProvider(self.provider)
            self.provider = None
        if self.translator is not None:
            QCoreApplication.removeTranslator(self.translator)
