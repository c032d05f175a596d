import pytest
from qgis.core import QgsRectangle
from qgis.gui import QgsMapCanvas

from tapatlas.tests.support.cartography import add_stray, make_network
from tapatlas.tests.support.qgis_helpers import create_memory_layer
from tapatlas.ui.actions.canvas import frame_layer


def test_frame_layer_replaces_stretched_view_but_not_close_one(qgis):
    layer = create_memory_layer(add_stray(make_network()))
    canvas = QgsMapCanvas()
    canvas.setDestinationCrs(layer.crs())
    canvas.setExtent(layer.extent())
    frame_layer(canvas, layer)
    assert canvas.extent().width() < 3
    assert canvas.extent().contains(QgsRectangle(9.7, 49.8, 10.3, 50.2))
    canvas.setExtent(QgsRectangle(9.99, 49.99, 10.01, 50.01))
    close_width = canvas.extent().width()
    frame_layer(canvas, layer)
    assert canvas.extent().width() == pytest.approx(close_width)
