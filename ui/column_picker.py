"""The importers' parameter widgets: one for a layer, files or a directory, and one for a column.

Saved models refer to `TablePicker` and `ColumnPicker` by import path, so they cannot be moved or renamed.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from qgis.core import (
    QgsApplication,
    QgsFeatureRequest,
    QgsField,
    QgsProcessingContext,
    QgsProject,
    QgsSettings,
)
from qgis.gui import (
    QgsAbstractProcessingParameterWidgetWrapper,
)
from qgis.PyQt import sip
from qgis.PyQt.QtCore import Qt, QTimer
from qgis.PyQt.QtWidgets import QComboBox, QFileDialog, QGridLayout, QMenu, QToolButton, QWidget

from ..core.exceptions import InputError, replace_parameter_names
from ..core.feedback import Feedback
from ..core.records.options import ABSENT, OPTIONAL_ROLES, ImportOptions
from ..core.records.readers.paths import READABLE_SUFFIXES
from ..processing.fare_tables import (
    get_parameter_name,
    get_stored_table,
    parse_options,
    parse_paths,
    requires_qgis_reader,
)
from ..processing.translation import tr
from .pickers import LayerPicker, Picker
from .utils.compatibility import ProcessingMode
from .utils.tasks import BackgroundTask
from .widgets.controls import create_button, create_label
from .widgets.import_preview import PreviewTable, QuestionPanel

if TYPE_CHECKING:
    from ..core.records.preview import Preview

PREVIEW_ROW_COUNT = 5000
DEBOUNCE_MILLISECONDS = 250  # between a change and the next preview
_OPTIONS = {item.name for item in fields(ImportOptions)}
LAST_DIRECTORY_SETTING = "Processing/LastInputPath"  # shared with Processing's file buttons


class _LayerSample(NamedTuple):
    """The first rows of a layer, copied because only the main thread may read the layer."""

    name: str
    rows: list[list[Any]]
    fields: list[QgsField]


class ColumnPicker(Picker):
    """When empty, it shows the inferred column but has no value, so each file is inferred separately."""

    def createWidget(self) -> QWidget:
        self.combo_box = QComboBox()
        self.combo_box.setEditable(True)
        self.combo_box.setInsertPolicy(QComboBox.InsertPolicy.NoInsert)
        self.combo_box.setToolTip(self.parameterDefinition().toolTip())
        self.combo_box.currentTextChanged.connect(self.emit_value_changed)
        return self.combo_box

    def widgetValue(self) -> str | None:
        return self.combo_box.currentText() or None

    def setWidgetValue(self, value: Any, context: QgsProcessingContext) -> None:
        self.combo_box.setEditText(value if isinstance(value, str) else "")

    @property
    def role(self) -> str:
        return str(self.parameterDefinition().metadata()["role"])

    def show_columns(self, preview: Preview) -> None:
        items = ["", *preview.column_names, *([ABSENT] if self.role in OPTIONAL_ROLES else [])]
        if items != [self.combo_box.itemText(index) for index in range(self.combo_box.count())]:
            current_text = self.combo_box.currentText()
            self.combo_box.blockSignals(True)
            self.combo_box.clear()
            self.combo_box.addItems(items)
            self.combo_box.setEditText(current_text)
            self.combo_box.blockSignals(False)
        inferred_column = preview.columns.get(self.role)
        self.combo_box.lineEdit().setPlaceholderText(
            tr("{} (recognised)").format(inferred_column) if inferred_column else ""
        )


class TablePicker(LayerPicker):
    """A layer combo box with buttons for files and a directory, a preview and the open questions."""

    def createWidget(self) -> QWidget:
        panel = QWidget()
        panel.setToolTip(self.parameterDefinition().toolTip())
        self.wrappers_by_name: dict[str, QgsAbstractProcessingParameterWidgetWrapper] = {}
        self.task: BackgroundTask | None = None
        self.create_layer_combo_box()
        self.layer_combo_box.setEditable(True)
        self.layer_combo_box.valueChanged.connect(self._reset_preview)
        self.status_label = create_label()
        self.preview_table = PreviewTable()
        self.question_panel = QuestionPanel(self._set_options)
        self.preview_timer = QTimer(panel)
        self.preview_timer.setSingleShot(True)
        self.preview_timer.timeout.connect(self._start_preview)
        layout = QGridLayout(panel)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setColumnStretch(0, 1)
        layout.addWidget(self.layer_combo_box, 0, 0)
        for column, button in enumerate(self._create_browse_buttons(), start=1):
            layout.addWidget(button, 0, column, Qt.AlignmentFlag.AlignTop)
        for row, widget in enumerate((self.preview_table, self.status_label, self.question_panel), start=1):
            layout.addWidget(widget, row, 0, 1, layout.columnCount())
            widget.hide()
        return panel

    def setWidgetValue(self, value: Any, context: QgsProcessingContext) -> None:
        is_paths = isinstance(value, list | Path)
        self.layer_combo_box.setValue(";".join(map(str, parse_paths(value))) if is_paths else value, context)
        if not value:  # QGIS preselects an arbitrary layer, which is usually the stations
            self.clear_selection()

    def postInitialize(self, wrappers: Iterable[QgsAbstractProcessingParameterWidgetWrapper]) -> None:
        if self.parameterDefinition().name() != "INPUT":
            return
        self.wrappers_by_name = {wrapper.parameterDefinition().name(): wrapper for wrapper in wrappers}
        for name, wrapper in self.wrappers_by_name.items():
            if (
                name in ("EXITS_INPUT", "SCHEMA")
                or isinstance(wrapper, ColumnPicker)
                or name.lower() in _OPTIONS
            ):
                wrapper.widgetValueHasChanged.connect(self._schedule_preview)
        self._schedule_preview()

    def set_paths(self, paths: list[str]) -> None:
        if any(paths):
            QgsSettings().setValue(LAST_DIRECTORY_SETTING, str(Path(paths[0]).parent))
            context = QgsProcessingContext()
            context.setProject(QgsProject.instance())
            self.layer_combo_box.setValue(";".join(paths), context)

    def _create_browse_buttons(self) -> list[QWidget]:
        callbacks = {tr("Files…"): self._browse_files, tr("Folder…"): self._browse_directory}
        if self.type() == ProcessingMode.Standard:
            return [create_button(text, callback) for text, callback in callbacks.items()]
        # A batch table's cell needs its width for the file name.
        button = QToolButton()
        button.setIcon(QgsApplication.getThemeIcon("/mActionFileOpen.svg"))
        button.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
        button.setMenu(QMenu(button))
        for text, callback in callbacks.items():
            button.menu().addAction(text, callback)
        return [button]

    def _browse_files(self) -> None:
        patterns = " ".join(f"*{suffix}" for suffix in READABLE_SUFFIXES)
        file_filter = f"{tr('Fare tables')} ({patterns});;{tr('All files')} (*)"
        start_directory = QgsSettings().value(LAST_DIRECTORY_SETTING, "")
        self.set_paths(
            QFileDialog.getOpenFileNames(
                self.layer_combo_box, tr("Choose files"), start_directory, file_filter
            )[0]
        )

    def _browse_directory(self) -> None:
        start_directory = QgsSettings().value(LAST_DIRECTORY_SETTING, "")
        self.set_paths(
            [QFileDialog.getExistingDirectory(self.layer_combo_box, tr("Choose a folder"), start_directory)]
        )

    def _schedule_preview(self) -> None:
        if self.wrappers_by_name:
            self.preview_timer.start(DEBOUNCE_MILLISECONDS)

    def _start_preview(self) -> None:
        if self.task is not None and not sip.isdeleted(self.task):
            self.task.cancel()
        self.task = None
        exits_picker = self.wrappers_by_name.get("EXITS_INPUT")
        sources = [picker._get_source() for picker in (self, exits_picker) if isinstance(picker, TablePicker)]
        if sources[0] is None:
            self._set_status("")
            return
        values = {name: wrapper.parameterValue() for name, wrapper in self.wrappers_by_name.items()}
        values = {name: value for name, value in values.items() if isinstance(value, str | int | float)}
        kind = "records" if exits_picker is None else "counts"
        self.task = BackgroundTask(
            tr("Looking at the columns"), partial(_compute_preview, sources, kind, values)
        )
        self.task.succeeded.connect(self._show_preview)
        self.task.failed.connect(self._set_status)
        self.task.submit()

    def _get_source(self) -> Any:
        layer = self.layer_combo_box.currentLayer()
        if layer is None:
            return parse_paths(self.layer_combo_box.currentText()) or None
        if stored_table := get_stored_table(layer):
            return stored_table
        features = layer.getFeatures(QgsFeatureRequest().setLimit(PREVIEW_ROW_COUNT))
        return _LayerSample(
            layer.name(), [feature.attributes() for feature in features], list(layer.fields())
        )

    def _show_preview(self, preview: Preview) -> None:
        if self.sender() is not self.task or sip.isdeleted(self.status_label):
            return
        for wrapper in self.wrappers_by_name.values():
            if isinstance(wrapper, ColumnPicker):
                wrapper.show_columns(preview)
        self._set_status(preview.message)
        if self.type() == ProcessingMode.Standard:
            self.preview_table.show_evidence(preview.evidence)
            self.question_panel.show_questions(preview.questions, self._get_option)

    def _get_option(self, option: str) -> str:
        wrapper = self.wrappers_by_name.get(get_parameter_name(option))
        value = wrapper.parameterValue() if wrapper else None
        return value if isinstance(value, str) else ""

    def _set_options(self, settings: dict[str, str]) -> None:
        context = QgsProcessingContext()
        context.setProject(QgsProject.instance())
        for option, value in settings.items():
            if wrapper := self.wrappers_by_name.get(get_parameter_name(option)):
                wrapper.setParameterValue(value or None, context)
        self._schedule_preview()

    def _reset_preview(self) -> None:
        """The answers belonged to the previous input."""
        self.question_panel.reset()
        self.preview_table.hide()
        self._schedule_preview()

    def _set_status(self, text: str) -> None:
        if not sip.isdeleted(self.status_label):  # the dialog can close before the task finishes
            labels = {
                option: f"“{wrapper.parameterDefinition().description()}”"
                for option in InputError(text).parameters
                if (wrapper := self.wrappers_by_name.get(get_parameter_name(option)))
            }
            self.status_label.setText(replace_parameter_names(text, labels))
            self.status_label.setVisible(bool(text) and self.type() == ProcessingMode.Standard)


def _compute_preview(sources: list[Any], kind: str, values: dict[str, Any], feedback: Feedback) -> Preview:
    """Runs in a background task, so that importing the libraries does not block the dialog."""
    from ..core.records.preview import Preview, preview_import
    from ..core.records.readers.sources import NamedFrame
    from ..processing.layers import to_frame

    if any(isinstance(source, list) and any(map(requires_qgis_reader, source)) for source in sources):
        return Preview()
    is_partial = any(isinstance(s, _LayerSample) and len(s.rows) == PREVIEW_ROW_COUNT for s in sources)
    source, *others = (
        NamedFrame(s.name, to_frame(s.rows, s.fields)) if isinstance(s, _LayerSample) else s for s in sources
    )
    options = parse_options(values)
    if not (options.get("filter_values") and "filter" in options["columns"]):  # still being edited
        options.pop("filter_values", None)
        options["columns"].pop("filter", None)
    exits_source = others[0] if others else None
    return preview_import(
        source, exits_source, kind, values.get("SCHEMA") or None, options, is_partial, feedback
    )
