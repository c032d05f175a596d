"""The text format of labels on maps and layouts."""

from __future__ import annotations

from qgis.core import QgsRenderContext, QgsTextFormat, QgsTextRenderer
from qgis.PyQt.QtGui import QColor
from qgis.PyQt.QtWidgets import QApplication

from ...core.legend import TEXT_COLOR

MEASUREMENT_PIXELS_PER_MM = 20


def create_text_format(
    point_size: float, bold: bool = False, halo: bool = False, color: str = TEXT_COLOR
) -> QgsTextFormat:
    """Create a text format. `halo` adds a white buffer for legibility on any basemap."""
    text_format = QgsTextFormat()
    text_format.setFont(QApplication.font())
    text_format.setSize(point_size)
    text_format.setForcedBold(bold)
    text_format.setColor(QColor(color))
    text_format.buffer().setEnabled(halo)
    text_format.buffer().setSize(0.7)
    return text_format


def measure_text_width(text: str, text_format: QgsTextFormat) -> float:
    """The width of one line of `text` on the page, in millimetres."""
    context = QgsRenderContext()
    context.setScaleFactor(MEASUREMENT_PIXELS_PER_MM)
    return float(QgsTextRenderer.textWidth(context, text_format, [text]) / MEASUREMENT_PIXELS_PER_MM)
