"""Adds positioned items to a print layout. Lengths are in millimetres."""

from __future__ import annotations

import base64

from qgis.core import (
    Qgis,
    QgsLayoutItem,
    QgsLayoutItemLabel,
    QgsLayoutItemPicture,
    QgsLayoutPoint,
    QgsLayoutSize,
    QgsPrintLayout,
    QgsTextFormat,
)
from qgis.PyQt.QtCore import QRectF, Qt

from .text_format import create_text_format

SECONDARY_TEXT_COLOR = "#5c666e"


def add_item(layout: QgsPrintLayout, item: QgsLayoutItem, item_id: str, box: QRectF) -> None:
    item.setId(item_id)
    layout.addLayoutItem(item)
    item.attemptResize(QgsLayoutSize(box.width(), box.height()))
    item.attemptMove(QgsLayoutPoint(box.left(), box.top()))


def add_label(
    layout: QgsPrintLayout, item_id: str, text: str, box: QRectF, text_format: QgsTextFormat | None = None
) -> QgsLayoutItemLabel:
    """Add a left-aligned label, by default in small grey type. QGIS evaluates expressions in `text`."""
    label = QgsLayoutItemLabel(layout)
    label.setText(text)
    label.setTextFormat(text_format or create_text_format(8, color=SECONDARY_TEXT_COLOR))
    label.setHAlign(Qt.AlignmentFlag.AlignLeft)
    label.setVAlign(Qt.AlignmentFlag.AlignVCenter)
    add_item(layout, label, item_id, box)
    return label


def add_svg(layout: QgsPrintLayout, item_id: str, svg: bytes, box: QRectF) -> None:
    picture = QgsLayoutItemPicture(layout)
    picture.setPicturePath("base64:" + base64.b64encode(svg).decode(), Qgis.PictureFormat.SVG)
    add_item(layout, picture, item_id, box)
