"""The base class of the Stations tabs: search, selection and the list of similar stations."""

from __future__ import annotations

from collections.abc import Sequence

from qgis.core import QgsApplication
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtWidgets import (
    QComboBox,
    QCompleter,
    QHBoxLayout,
    QListWidget,
    QListWidgetItem,
    QVBoxLayout,
    QWidget,
)
from qgis.utils import iface

from ...processing.translation import tr
from ..widgets.controls import create_button, create_label
from .station_index import StationIndex
from .type_widgets import create_color_icon

SIMILAR_STATION_COUNT = 5


def describe_empty_selection() -> tuple[str, str]:
    return tr("No station is selected"), tr("Select one or several on the map, or find one by name.")


class StationBrowser(QWidget):
    """Shows `content` between the description of the selection and the similar stations."""

    def __init__(self, content: QWidget) -> None:
        super().__init__()
        self._index: StationIndex | None = None
        self.search_combo_box = QComboBox()
        self.search_combo_box.setEditable(True)
        self.search_combo_box.setInsertPolicy(QComboBox.InsertPolicy.NoInsert)
        self.search_combo_box.setSizeAdjustPolicy(
            QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
        )
        self.search_combo_box.lineEdit().setPlaceholderText(tr("Find a station"))
        self.search_combo_box.completer().setCompletionMode(QCompleter.CompletionMode.PopupCompletion)
        self.search_combo_box.completer().setFilterMode(Qt.MatchFlag.MatchContains)
        self.search_combo_box.activated.connect(
            lambda row: self._select_station(self.search_combo_box.itemData(row))
        )
        self.select_button = create_button(
            tr("Select on map"), self._activate_select_tool, tr("Click a station, or drag over several.")
        )
        self.select_button.setIcon(QgsApplication.getThemeIcon("/mActionSelectRectangle.svg"))
        self.title_label = create_label(bold=True)
        self.description_label = create_label()
        self.similar_title = create_label(tr("Most like it"), bold=True)
        self.similar_list = QListWidget()
        self.similar_list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.similar_list.itemClicked.connect(
            lambda item: self._select_station(item.data(Qt.ItemDataRole.UserRole))
        )
        header_layout = QHBoxLayout()
        header_layout.addWidget(self.search_combo_box, 1)
        header_layout.addWidget(self.select_button)
        self.main_layout = QVBoxLayout(self)
        self.main_layout.addLayout(header_layout)
        self.main_layout.addWidget(self.title_label)
        self.main_layout.addWidget(self.description_label)
        self.main_layout.addWidget(content, 4)
        self.main_layout.addWidget(self.similar_title)
        self.main_layout.addWidget(self.similar_list)

    def _set_index(self, index: StationIndex | None) -> None:
        self._index = index
        self.search_combo_box.clear()
        if index:
            for station, name in sorted(index.name_by_station.items(), key=lambda pair: pair[1].casefold()):
                self.search_combo_box.addItem(name, station)

    def _show_description(self, selected: list[str], title: str, description: str) -> None:
        self.search_combo_box.setCurrentIndex(
            self.search_combo_box.findData(selected[0]) if len(selected) == 1 else -1
        )
        self.search_combo_box.lineEdit().setCursorPosition(0)
        self.title_label.setText(title)
        self.description_label.setText(description)

    def _show_similar_stations(self, entries: Sequence[tuple[str, str, str]]) -> None:
        """List `entries`, each a station with its label and colour."""
        self.similar_list.clear()
        for station, label, color in entries:
            item = QListWidgetItem(create_color_icon(color), label)
            item.setData(Qt.ItemDataRole.UserRole, station)
            self.similar_list.addItem(item)
        self.similar_list.setFixedHeight(max(self.similar_list.sizeHintForRow(0), 0) * len(entries) + 4)
        self.similar_list.setVisible(bool(entries))
        self.similar_title.setVisible(bool(entries))

    def _select_station(self, station: str) -> None:
        if self._index:
            feature_ids = self._index.get_feature_ids([station])
            self._index.layer.selectByIds(feature_ids)
            iface.mapCanvas().panToFeatureIds(self._index.layer, feature_ids, False)
            iface.mapCanvas().flashFeatureIds(self._index.layer, feature_ids)

    def _activate_select_tool(self) -> None:
        if self._index:
            iface.setActiveLayer(self._index.layer)
            iface.actionSelect().trigger()
