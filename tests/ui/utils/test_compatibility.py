"""The QGIS 4 branches, on test doubles with the interfaces in QGIS's source."""

import sys
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
from qgis.PyQt.QtCore import QSize
from qgis.PyQt.QtWidgets import QDialog, QMainWindow, QWidget

from tapatlas.ui.utils.compatibility import open_model_designer, show_algorithm_dialog


class AlgorithmWidget(QWidget):
    def showWidget(self):
        self.window().show()


@pytest.mark.parametrize(("container_type", "expected_width"), [(QDialog, 400), (QMainWindow, 200)])
def test_show_algorithm_dialog_resizes_widget_unless_docked(qgis, container_type, expected_width):
    container = container_type()
    container.resize(200, 200)
    show_algorithm_dialog(AlgorithmWidget(container), QSize(400, 300))
    assert container.isVisible() and container.width() == expected_width
    container.close()


@pytest.mark.parametrize("signal_name", ["update_model", "modelUpdated"])
def test_open_model_designer_connects_available_signal(monkeypatch, signal_name):
    designer = Mock(spec=["setModel", "show", signal_name])
    module = SimpleNamespace(ModelerDialog=SimpleNamespace(create=lambda: designer))
    monkeypatch.setitem(sys.modules, "processing.modeler.ModelerDialog", module)
    open_model_designer("model", print)
    designer.setModel.assert_called_once_with("model")
    getattr(designer, signal_name).connect.assert_called_once_with(print)
