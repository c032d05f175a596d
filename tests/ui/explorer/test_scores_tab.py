import numpy as np
import pytest
from qgis.PyQt.QtCore import QPoint, Qt
from qgis.PyQt.QtTest import QTest
from qgis.PyQt.QtWidgets import QLineEdit

from tapatlas.ui.explorer.scores_tab import ScoresTab
from tapatlas.ui.widgets.controls import FormDialog

LEFT = Qt.MouseButton.LeftButton


@pytest.fixture
def tab(stations):
    widget = ScoresTab(stations.apply_edit)
    widget.plot.resize(400, 400)
    widget.set_stations(stations)
    stations.layer.selectionChanged.connect(widget.show_selection)
    return widget


def get_position(tab, values):
    return QPoint(*tab.plot.to_pixels(np.array([values]))[0].round().astype(int).tolist())


def test_drag_selects_stations_on_the_layer(tab, stations):
    right = get_position(tab, [-0.5, 0]).x()
    QTest.mousePress(tab.plot, LEFT, pos=QPoint(1, 1))
    QTest.mouseRelease(tab.plot, LEFT, pos=QPoint(right, 399))
    expected = set(stations.rows.index[stations.rows["commute"] < -0.5])
    assert expected
    assert set(stations.get_selected_stations()) == expected


def test_shift_click_adds_to_the_layer_selection(tab, stations):
    first, last = tab.plot.values[:, 0].argmin(), tab.plot.values[:, 1].argmax()
    stations.layer.selectByIds(stations.get_feature_ids([tab.plotted_stations[first]]))
    assert np.flatnonzero(tab.plot.is_selected).tolist() == [first]
    QTest.mouseClick(
        tab.plot, LEFT, Qt.KeyboardModifier.ShiftModifier, get_position(tab, tab.plot.values[last])
    )
    assert set(np.flatnonzero(tab.plot.is_selected)) == {first, last}
    assert not tab.plot.grab().isNull()


def test_new_type_button_pins_the_selection(tab, stations):
    assert not tab.new_type_button.isEnabled()
    stations.layer.selectByIds(stations.get_feature_ids(tab.plotted_stations[:2]))
    tab.new_type_button.click()
    dialog = tab.findChild(FormDialog)
    dialog.findChild(QLineEdit).setText("Airport")
    dialog.ok_button.click()
    assert set(stations.rows.index[stations.rows["type"] == "Airport"]) == set(tab.plotted_stations[:2])
