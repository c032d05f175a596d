"""The type of a style, and how one is applied to an output and stored with it."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from qgis.core import QgsVectorLayer
from qgis.PyQt.QtXml import QDomDocument

# A style is given the layer, and the name that each result column really has in it.
Style = Callable[[QgsVectorLayer, Mapping[str, str]], None]

FIELDS_PROPERTY = "tapatlas/fields"
STATION_KEY_PROPERTY = "tapatlas/place_field"
STYLE_NAME = "TapAtlas"


@dataclass(frozen=True)
class StyledOutput:
    uri: str
    style: Style
    columns: Sequence[str]  # of the results, which are the layer's last fields

    def apply(self, layer: QgsVectorLayer) -> None:
        stored_names = layer.dataProvider().fields().names()  # without the user's joins and virtual fields
        if len(stored_names) < len(self.columns):  # an empty GeoJSON has no fields
            return
        names = dict(zip(self.columns, stored_names[-len(self.columns) :], strict=True))
        layer.setCustomProperty(FIELDS_PROPERTY, json.dumps(names))
        self.style(layer, names)


def save_style(layer: QgsVectorLayer, path: Path) -> None:
    """Store the layer's style where QGIS looks for it when it opens `path`. Raises `OSError` on failure."""
    if path.suffix.lower() != ".gpkg":
        # QGIS's own `saveNamedStyle` reports success for a truncated file.
        document = QDomDocument()
        layer.exportNamedStyle(document)
        path.with_suffix(".qml").write_text(document.toString(2), encoding="utf-8")
        return
    # QGIS 3.44 deprecates the only form that 3.40 has.
    getattr(layer, "saveStyleToDatabaseV2", layer.saveStyleToDatabase)(STYLE_NAME, "", True, "")
    _, _, style_names, *_ = layer.listStylesInDatabase()
    if STYLE_NAME not in style_names:
        raise OSError(f"the style of {layer.name() or path.name} could not be stored")
