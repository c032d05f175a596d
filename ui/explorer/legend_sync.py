"""Keeps legends current: an edit is written to the layer's file at once, but to the project on saving."""

from __future__ import annotations

from uuid import uuid4

from qgis.core import QgsProject, QgsVectorLayer

from ...processing.styles.station_styles import STATION_PROPERTY

EDIT_PROPERTY = "tapatlas/last_edit"


def mark_edited(layer: QgsVectorLayer) -> None:
    layer.setCustomProperty(EDIT_PROPERTY, uuid4().hex)


def sync_legends(project: QgsProject) -> None:
    """Reload the renderer of each station types layer whose file has an edit that the project lacks."""
    for layer in project.mapLayers().values():
        if layer.customProperty(STATION_PROPERTY) and layer.isValid() and layer.providerType() == "ogr":
            stored_layer = QgsVectorLayer(layer.source())
            edit_id = stored_layer.customProperty(EDIT_PROPERTY)
            if edit_id and edit_id != layer.customProperty(EDIT_PROPERTY) and stored_layer.isSpatial():
                layer.setRenderer(stored_layer.renderer().clone())
                layer.setCustomProperty(EDIT_PROPERTY, edit_id)
                layer.triggerRepaint()
