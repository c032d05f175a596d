"""The differences between QGIS 3.40, 3.44 and 4 that the interface depends on."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from qgis.core import Qgis, QgsProcessingModelAlgorithm
from qgis.gui import QgsProcessingGui
from qgis.PyQt.QtCore import QSize
from qgis.PyQt.QtWidgets import QDialog, QWidget

# The enum moved to `Qgis` in 3.44.
ProcessingMode = getattr(Qgis, "ProcessingMode", None) or QgsProcessingGui.WidgetType


def get_processing_mode(dialog: QWidget) -> Any:
    """Return the mode of the dialog that Processing's Python `WidgetWrapperFactory` passes to a wrapper."""
    modes = {"BatchAlgorithmDialog": ProcessingMode.Batch, "ModelerParametersDialog": ProcessingMode.Modeler}
    return modes.get(type(dialog).__name__, ProcessingMode.Standard)


def show_algorithm_dialog(dialog: QWidget, min_size: QSize) -> None:
    """Show the result of `processing.createAlgorithmDialog`, enlarged to `min_size` unless it is docked."""
    if isinstance(dialog, QDialog):
        dialog.show()
    else:  # since QGIS 4.2, an AlgorithmWidget inside a dock or a dialog
        dialog.showWidget()
    window = dialog.window()
    if isinstance(window, QDialog):
        window.resize(window.size().expandedTo(min_size).boundedTo(window.screen().availableSize()))


def open_model_designer(model: QgsProcessingModelAlgorithm, on_saved: Callable[[], None]) -> None:
    """Open the model designer, which takes ownership of `model`."""
    from processing.modeler.ModelerDialog import ModelerDialog

    designer = ModelerDialog.create()
    designer.setModel(model)
    # QGIS 4 renames the signal.
    saved_signal = designer.modelUpdated if hasattr(designer, "modelUpdated") else designer.update_model
    saved_signal.connect(on_saved)
    designer.show()
