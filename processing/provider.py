"""The TapAtlas entry in the Processing toolbox."""

from __future__ import annotations

import inspect
import pkgutil
from pathlib import Path

from qgis.core import QgsProcessingProvider
from qgis.PyQt.QtGui import QIcon

from . import algorithms, models
from .base import Algorithm

RESOURCES = Path(__file__).parents[1] / "resources"


class Provider(QgsProcessingProvider):
    def id(self) -> str:
        return "tapatlas"

    def name(self) -> str:
        return "TapAtlas"

    def icon(self) -> QIcon:
        return QIcon(self.svgIconPath())

    def svgIconPath(self) -> str:
        return str(RESOURCES / "icon.svg")

    def load(self) -> bool:
        """Defer loading: a model resolves its steps in the registry, which lacks this provider so far."""
        return True

    def loadAlgorithms(self) -> None:
        for entry in pkgutil.iter_modules(algorithms.__path__, f"{algorithms.__name__}."):
            # QGIS unloads at an update only the modules that `__import__` loaded, not those of importlib.
            module = __import__(entry.name, fromlist=["__name__"])
            for _, member in inspect.getmembers(module, inspect.isclass):
                if issubclass(member, Algorithm) and member.__module__ == entry.name:
                    self.addAlgorithm(member())
        for path in sorted(models.MODELS_DIRECTORY.glob("*.model3")):
            self.addAlgorithm(models.ShippedModel(path))
