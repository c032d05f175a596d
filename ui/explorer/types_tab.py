"""The Types tab: each type's stations against its profile, with renaming, recolouring and merging."""

from __future__ import annotations

from qgis.gui import QgsColorDialog
from qgis.PyQt.QtGui import QColor
from qgis.PyQt.QtWidgets import QHBoxLayout, QLineEdit, QVBoxLayout, QWidget

from ...core.stations.model import StationType
from ...processing.translation import tr
from ..widgets.controls import FormDialog, create_button
from .station_layers import StationLayers
from .type_widgets import MAX_NAME_LENGTH, DayCharts, EditCallback, TypeList, create_type_combo_box


class TypesTab(QWidget):
    def __init__(self, apply_edit: EditCallback) -> None:
        super().__init__()
        self.apply_edit = apply_edit
        self.stations: StationLayers | None = None
        self.station_types: list[StationType] = []
        self.type_list = TypeList()
        self.charts = DayCharts()
        self.type_list.currentRowChanged.connect(self._update_charts)
        self.type_list.itemDoubleClicked.connect(self._open_rename_dialog)
        self.rename_button = create_button(tr("Rename…"), self._open_rename_dialog)
        self.color_button = create_button(tr("Recolour…"), self._open_color_dialog)
        self.merge_button = create_button(tr("Merge…"), self._open_merge_dialog)
        self.select_button = create_button(
            tr("Select"), self._select_members, tr("Select this type's stations on the map.")
        )
        button_layout = QHBoxLayout()
        layout = QVBoxLayout(self)
        for widget in (self.rename_button, self.color_button, self.merge_button, self.select_button):
            button_layout.addWidget(widget)
        layout.addWidget(self.type_list)
        layout.addLayout(button_layout)
        layout.addWidget(self.charts, 4)
        layout.addStretch(1)

    @property
    def current_type(self) -> StationType:
        return self.station_types[self.type_list.currentRow()]

    def set_stations(self, stations: StationLayers | None) -> None:
        row = self.type_list.currentRow()
        self.stations = None
        self.type_list.clear()
        if stations:
            self.stations = stations
            self.station_types = stations.model.active_types
            self.type_list.show_types(
                [
                    (f"{station_type.name} ({len(self._get_members(station_type))})", station_type.color)
                    for station_type in self.station_types
                ]
            )
            self.type_list.setCurrentRow(min(max(row, 0), len(self.station_types) - 1))
            self.merge_button.setEnabled(len(self.station_types) > 1)

    def _get_members(self, station_type: StationType) -> list[str]:
        if self.stations is None:
            return []
        rows = self.stations.rows
        members = rows.index[rows["cluster"].isin([station_type.number])].unique()
        return list(filter(self.stations.has_profile, members))

    def _update_charts(self) -> None:
        if self.stations and self.type_list.currentRow() >= 0:
            self.charts.show_profiles(
                self.stations.model, self._get_members(self.current_type), self.current_type
            )

    def _select_members(self) -> None:
        if self.stations:
            self.stations.layer.selectByIds(
                self.stations.get_feature_ids(self._get_members(self.current_type))
            )

    def _open_rename_dialog(self) -> None:
        number = self.current_type.number
        name = QLineEdit(self.current_type.name)
        name.setMaxLength(MAX_NAME_LENGTH)
        name.selectAll()
        explanation = tr("The layer, its legend and later months take the new name.")
        dialog = FormDialog(self, tr("Rename the type"), explanation, {tr("Name"): name})

        def rename_type() -> None:
            text = name.text()
            self.apply_edit(lambda model: model.rename_type(number, text))

        dialog.accepted.connect(rename_type)
        dialog.open()
        name.setFocus()

    def _open_color_dialog(self) -> None:
        station_type = self.current_type
        color = QgsColorDialog.getColor(QColor(station_type.color), self, station_type.name)
        if color.isValid():
            self.apply_edit(lambda model: model.recolor_type(station_type.number, color.name()))

    def _open_merge_dialog(self) -> None:
        station_type = self.current_type
        target_combo_box = create_type_combo_box(
            [other for other in self.station_types if other != station_type]
        )
        explanation = tr("The stations of “{name}” join the other type, in later months too.")
        explanation = explanation.format(name=station_type.name)
        dialog = FormDialog(self, tr("Merge types"), explanation, {tr("Merge into"): target_combo_box})

        def merge_types() -> None:
            target_number = target_combo_box.currentData()
            self.apply_edit(lambda model: model.merge_types(station_type.number, target_number))

        dialog.accepted.connect(merge_types)
        dialog.open()
