"""The table and the questions that an importer's dialog shows below its input."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from qgis.core import Qgis
from qgis.gui import QgsMapLayerComboBox
from qgis.PyQt.QtCore import Qt, QTimeZone
from qgis.PyQt.QtGui import QPalette
from qgis.PyQt.QtWidgets import (
    QAbstractItemView,
    QCheckBox,
    QComboBox,
    QCompleter,
    QFormLayout,
    QFrame,
    QLineEdit,
    QTableWidget,
    QTableWidgetItem,
    QVBoxLayout,
    QWidget,
)

from ...core.records.options import join_values, split_values
from ...processing.translation import tr
from .controls import create_label

if TYPE_CHECKING:
    import pandas as pd

    from ...core.records.schema import Answer, Question

EXAMPLE_ROW_COUNT = 3
MAX_COLUMNS = 200
UNUSED_ROLE = "not used"
# Options to which several questions can each add something.
LIST_OPTIONS = ("columns.filter", "filter_values", "preferred_values", "sum_columns", "ignore_columns")
ASSIGNMENT_OPTIONS = {"periods": "07:00-09:30", "day_types": "Mon-Thu"}  # with an example of a value

Settings = dict[str, str]


class PreviewTable(QTableWidget):
    """A column for each column of the input: its role, then its first values."""

    def __init__(self) -> None:
        super().__init__(1 + EXAMPLE_ROW_COUNT, 0)
        self.setEditTriggers(QAbstractItemView.EditTrigger.NoEditTriggers)
        self.setSelectionMode(QAbstractItemView.SelectionMode.NoSelection)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setWordWrap(False)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setVerticalHeaderLabels([tr("Taken as"), *[""] * EXAMPLE_ROW_COUNT])
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 6)
        self.horizontalHeader().setMaximumSectionSize(30 * self.fontMetrics().averageCharWidth())

    def show_evidence(self, evidence: pd.DataFrame | None) -> None:
        rows = (
            []
            if evidence is None
            else evidence.drop_duplicates("column").head(MAX_COLUMNS).to_dict("records")
        )
        self.setVisible(bool(rows))
        self.setColumnCount(len(rows))
        self.setHorizontalHeaderLabels([row["column"] for row in rows])
        muted_color = self.palette().color(QPalette.ColorGroup.Disabled, QPalette.ColorRole.Text)
        for column, row in enumerate(rows):
            texts = [row["role"], *row["examples"], *[""] * EXAMPLE_ROW_COUNT]
            for index in range(self.rowCount()):
                item = QTableWidgetItem(texts[index])
                font = item.font()
                font.setBold(index == 0 and row["role"] != UNUSED_ROLE)
                item.setFont(font)
                if row["role"] == UNUSED_ROLE:
                    item.setForeground(muted_color)
                self.setItem(index, column, item)
        self.resizeColumnsToContents()
        height = self.horizontalHeader().sizeHint().height() + self.verticalHeader().length()
        self.setFixedHeight(height + self.horizontalScrollBar().sizeHint().height() + 2 * self.frameWidth())


class QuestionBox(QFrame):
    """One question, a list of its answers, and editors for the values that the chosen answer needs."""

    def __init__(self, question: Question, on_change: Callable[[], None]) -> None:
        super().__init__()
        self.question = question
        self.editors: dict[str, QWidget] = {}  # by value of the column in question, or else by option
        self._on_change = on_change
        self.setFrameShape(QFrame.Shape.StyledPanel)
        self.label = create_label()
        self.label.setText(question.text)
        self.combo_box = QComboBox()
        self.combo_box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.combo_box.addItems([tr("Choose an answer…"), *(answer.label for answer in question.answers)])
        self.form = QFormLayout()
        layout = QVBoxLayout(self)
        layout.addWidget(self.label)
        layout.addWidget(self.combo_box)
        layout.addLayout(self.form)
        if len(question.answers) == 1 and question.answers[0].inputs:
            self.combo_box.setCurrentIndex(1)
            self.combo_box.hide()
            self._create_editors()
        self.combo_box.currentIndexChanged.connect(self._create_editors)
        self.combo_box.currentIndexChanged.connect(self._notify)

    @property
    def answer(self) -> Answer | None:
        index = self.combo_box.currentIndex()
        return self.question.answers[index - 1] if index else None

    def _notify(self, *_: object) -> None:
        self._on_change()

    def _create_editors(self, *_: object) -> None:
        while self.form.rowCount():
            self.form.removeRow(0)
        self.editors = {}
        inputs = self.answer.inputs if self.answer else {}
        for option, description in inputs.items():
            if self._is_by_value(option):
                for value in self.question.values:
                    if value not in self.editors:
                        self._add_editor(value, value, self._create_value_editor(option))
            else:
                self._add_editor(option, "", self._create_option_editor(option, description))

    def _is_by_value(self, option: str) -> bool:
        return bool(self.question.values) and (option.endswith("_values") or option in ASSIGNMENT_OPTIONS)

    def _add_editor(self, key: str, text: str, editor: QWidget) -> None:
        self.editors[key] = editor
        label = create_label()
        label.setText(text)
        label.setWordWrap(False)
        self.form.addRow(*([label, editor] if text else [editor]))

    def _create_value_editor(self, option: str) -> QWidget:
        if option in ASSIGNMENT_OPTIONS:
            return self._create_option_editor(option, tr("such as {}").format(ASSIGNMENT_OPTIONS[option]))
        if option in ("entry_values", "exit_values"):
            combo_box = QComboBox()
            for text, target in (
                (tr("Neither"), ""),
                (tr("Entry"), "entry_values"),
                (tr("Exit"), "exit_values"),
            ):
                combo_box.addItem(text, target)
            combo_box.currentIndexChanged.connect(self._notify)
            return combo_box
        check_box = QCheckBox(tr("Keep") if option == "filter_values" else tr("Prefer"))
        check_box.toggled.connect(self._notify)
        return check_box

    def _create_option_editor(self, option: str, description: str) -> QWidget:
        if option == "stations":
            layer_box = QgsMapLayerComboBox()
            layer_box.setFilters(Qgis.LayerFilter.HasGeometry)
            layer_box.setAllowEmptyLayer(True)
            layer_box.setLayer(None)
            layer_box.layerChanged.connect(self._notify)
            return layer_box
        line_edit = QLineEdit()
        line_edit.setPlaceholderText(description)
        if option == "time_zone":
            completer = QCompleter(
                [bytes(zone).decode() for zone in QTimeZone.availableTimeZoneIds()], line_edit
            )
            completer.setCaseSensitivity(Qt.CaseSensitivity.CaseInsensitive)
            completer.setFilterMode(Qt.MatchFlag.MatchContains)
            line_edit.setCompleter(completer)
        line_edit.textChanged.connect(self._notify)
        return line_edit

    def get_settings(self) -> Settings:
        """Return the options that the answer sets; none until its inputs have something in them."""
        if self.answer is None:
            return {}
        inputs = {option: self._read_input(option) for option in self.answer.inputs}
        return {**self.answer.settings, **inputs} if not inputs or any(inputs.values()) else {}

    def _read_input(self, option: str) -> str:
        if not self._is_by_value(option):
            editor = self.editors[option]
            if isinstance(editor, QgsMapLayerComboBox):
                return editor.currentLayer().id() if editor.currentLayer() else ""
            return str(editor.text().strip())
        editors = [(value, self.editors[value]) for value in self.question.values]
        if option in ASSIGNMENT_OPTIONS:
            return "; ".join(f"{value}={editor.text()}" for value, editor in editors if editor.text().strip())
        if option in ("entry_values", "exit_values"):
            return join_values([value for value, editor in editors if editor.currentData() == option])
        return join_values(
            [f"{self.question.column}={value}" for value, editor in editors if editor.isChecked()]
        )


class QuestionPanel(QWidget):
    """All open questions. An answer goes straight into the dialog's parameters, and can still be changed."""

    def __init__(self, set_options: Callable[[Settings], None]) -> None:
        super().__init__()
        self.boxes: list[QuestionBox] = []
        self._set_options = set_options
        self._initial: Settings = {}  # each option's value before an answer first changed it
        self._get_option: Callable[[str], str] = lambda option: ""
        QVBoxLayout(self).setContentsMargins(0, 0, 0, 0)

    def show_questions(self, questions: Sequence[Question], get_option: Callable[[str], str]) -> None:
        """Add the new questions, and remove those that were settled elsewhere."""
        self._get_option = get_option
        for box in list(self.boxes):
            if not box.get_settings() and not any(_is_same(box.question, other) for other in questions):
                self._remove_box(box)
        for question in questions:
            if not any(_is_same(box.question, question) for box in self.boxes):
                self.boxes.append(QuestionBox(question, self._apply_answers))
                self.layout().addWidget(self.boxes[-1])
        self.setVisible(bool(self.boxes))

    def reset(self) -> None:
        for box in list(self.boxes):
            self._remove_box(box)
        self._apply_answers()
        self._initial = {}
        self.hide()

    def _remove_box(self, box: QuestionBox) -> None:
        self.boxes.remove(box)
        box.hide()
        box.deleteLater()

    def _apply_answers(self) -> None:
        settings = dict(self._initial)
        for box in self.boxes:
            for option, value in box.get_settings().items():
                self._initial.setdefault(option, self._get_option(option))
                previous = settings.get(option, self._initial[option])
                if option in LIST_OPTIONS:
                    value = join_values(list(dict.fromkeys([*split_values(previous), *split_values(value)])))
                elif option in ASSIGNMENT_OPTIONS:
                    value = "; ".join(filter(None, (previous, value)))
                settings[option] = value
        self._set_options(settings)


def _is_same(displayed: Question, new: Question) -> bool:
    """A question that is partly answered comes back with fewer values."""
    is_remainder = (
        displayed.column == new.column and bool(new.values) and set(new.values) <= set(displayed.values)
    )
    return displayed.text == new.text or is_remainder
