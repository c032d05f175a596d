"""Brings a result into view on the map canvas."""

from __future__ import annotations

from contextlib import suppress

from qgis.core import QgsCoordinateTransform, QgsCsException, QgsVectorLayer
from qgis.gui import QgsMapCanvas

from ...core.exceptions import InputError
from .layout_maps import compute_map_extent

MIN_VIEW_FRACTION = 0.4  # of the canvas's width or height, below which a network is too small to read


def frame_layer(canvas: QgsMapCanvas, layer: QgsVectorLayer) -> None:
    """Zoom to the layer without its strays, unless the view already shows it, or a part of it, legibly."""
    with suppress(InputError, QgsCsException):  # a layer without usable coordinates leaves the view unchanged
        extent = compute_map_extent(layer)
        transform = QgsCoordinateTransform(
            extent.crs(), canvas.mapSettings().destinationCrs(), layer.transformContext()
        )
        frame = transform.transformBoundingBox(extent)
        view = canvas.extent()
        overlap = frame.intersect(view)
        is_legible = (
            overlap.width() > MIN_VIEW_FRACTION * view.width()
            or overlap.height() > MIN_VIEW_FRACTION * view.height()
        )
        if transform.isValid() and not is_legible:
            canvas.setExtent(frame)
            canvas.refresh()
