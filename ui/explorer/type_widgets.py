"""Widgets that the explorer's tabs share."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from qgis.gui import QgsColorButton
from qgis.PyQt.QtCore import QPointF, Qt
from qgis.PyQt.QtGui import QColor, QIcon, QPainter, QPixmap
from qgis.PyQt.QtWidgets import (
    QComboBox,
    QFrame,
    QHBoxLayout,
    QLineEdit,
    QListWidget,
    QListWidgetItem,
    QScrollArea,
    QTabWidget,
    QVBoxLayout,
    QWidget,
)

from ...core.legend import TEXT_COLOR
from ...core.stations.model import StationType, StationTypeModel
from ...core.stations.naming import select_unused_color
from ...core.utils.formatting import format_list
from ...processing.translation import tr
from ..widgets.controls import FormDialog, create_label
from ..widgets.profile_chart import ProfileChart
from . import plots
from .station_layers import StationLayers

MAX_NAME_LENGTH = 60
MAX_VISIBLE_ROWS = 8

EditCallback = Callable[[Callable[[StationTypeModel], StationTypeModel]], None]


def create_color_icon(color: str) -> QIcon:
    pixmap = QPixmap(32, 32)
    pixmap.fill(Qt.GlobalColor.transparent)
    painter = QPainter(pixmap)
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.setPen(QColor(TEXT_COLOR))
    painter.setBrush(QColor(color))
    painter.drawEllipse(QPointF(16, 16), 12, 12)
    painter.end()
    icon = QIcon(pixmap)
    icon.addPixmap(pixmap, QIcon.Mode.Selected)  # prevents the selection tint
    return icon


def create_type_combo_box(types: Sequence[StationType]) -> QComboBox:
    combo_box = QComboBox()
    for station_type in types:
        combo_box.addItem(create_color_icon(station_type.color), station_type.name, station_type.number)
    return combo_box


def open_new_type_dialog(parent: QWidget, stations: StationLayers, apply_edit: EditCallback) -> None:
    """Ask for a name and a colour, and create a manual type from the selected stations."""
    selected = list(filter(stations.has_profile, stations.get_selected_stations()))
    name = QLineEdit()
    name.setMaxLength(MAX_NAME_LENGTH)
    name.setPlaceholderText(tr("Airport"))
    color_button = QgsColorButton()
    color_button.setColor(QColor(select_unused_color([item.color for item in stations.model.types])))
    explanation = tr("Give {stations} a type of your own, in later months too.").format(
        stations=format_list((stations.name_by_station[station] for station in selected), 4)
    )
    dialog = FormDialog(parent, tr("New type"), explanation, {tr("Name"): name, tr("Colour"): color_button})
    dialog.ok_button.setEnabled(False)
    name.textChanged.connect(lambda text: dialog.ok_button.setEnabled(bool(text.strip())))

    def create_type() -> None:
        text = name.text()
        color = color_button.color().name()
        apply_edit(lambda model: model.create_type(text, color, selected))

    dialog.accepted.connect(create_type)
    dialog.open()
    name.setFocus()


def create_tab_widget(tabs: Mapping[str, QWidget]) -> QTabWidget:
    """Return a tab widget with a scrollable page for each title in `tabs`."""
    tab_widget = QTabWidget()
    for title, tab in tabs.items():
        scroll_area = QScrollArea()
        scroll_area.setWidgetResizable(True)
        scroll_area.setFrameShape(QFrame.Shape.NoFrame)
        scroll_area.setWidget(tab)
        tab_widget.addTab(scroll_area, title)
    return tab_widget


class TypeList(QListWidget):
    """A list of types or patterns, whose height fits its rows."""

    def __init__(self) -> None:
        super().__init__()
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)

    def show_types(self, entries: Sequence[tuple[str, str]]) -> None:
        """List `entries`, each a label and a colour."""
        self.clear()
        for label, color in entries:
            self.addItem(QListWidgetItem(create_color_icon(color), label))
        self.setFixedHeight(self.sizeHintForRow(0) * min(len(entries), MAX_VISIBLE_ROWS) + 4)


class DayCharts(QWidget):
    """Charts of stations' entries and exits against a type's, for the selected day type."""

    def __init__(self) -> None:
        super().__init__()
        self._chart_data: tuple[StationTypeModel, Sequence[str], StationType | None] | None = None
        self.day_combo_box = QComboBox()
        self.caption = create_label()
        self.charts = [ProfileChart(), ProfileChart()]
        self.day_combo_box.activated.connect(self._update_charts)
        header_layout = QHBoxLayout()
        header_layout.addWidget(self.day_combo_box)
        header_layout.addWidget(self.caption, 1)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addLayout(header_layout)
        for chart in self.charts:
            layout.addWidget(chart)

    def show_profiles(
        self, model: StationTypeModel, stations: Sequence[str], station_type: StationType | None
    ) -> None:
        self._chart_data = model, stations, station_type
        selected_day = self.day_combo_box.currentData()
        self.day_combo_box.clear()
        for day in model.stations.day_types:
            self.day_combo_box.addItem(plots.get_day_type_label(day), day)
        self.day_combo_box.setCurrentIndex(max(self.day_combo_box.findData(selected_day), 0))
        line_caption = tr("Line: the station.") if len(stations) == 1 else tr("Lines: the stations.")
        area_caption = tr("Area: {type}.").format(type=station_type.name) if station_type else ""
        sentences = [tr("Share of the day in each hour."), line_caption if stations else "", area_caption]
        self.caption.setText(" ".join(filter(None, sentences)))
        self._update_charts()

    def _update_charts(self) -> None:
        if self._chart_data:
            day_plots = plots.build_station_plots(*self._chart_data, self.day_combo_box.currentData())
            for chart, plot in zip(self.charts, [*day_plots, None], strict=False):
                chart.show_plot(plot)
