"""The Stations tab: the selected stations' profiles, type stability and most similar stations."""

from __future__ import annotations

from collections import Counter
from functools import partial, reduce

import pandas as pd
from qgis.PyQt.QtWidgets import QHBoxLayout, QLineEdit

from ...core.legend import OUTLIER, TEXT_COLOR
from ...core.stations.exploration import find_nearest_stations, find_nearest_type
from ...core.stations.model import StationType, StationTypeModel
from ...core.utils.formatting import format_list
from ...processing.translation import tr
from ..widgets.controls import FormDialog, create_button
from .station_browser import SIMILAR_STATION_COUNT, StationBrowser, describe_empty_selection
from .station_layers import StationLayers
from .type_widgets import DayCharts, EditCallback, create_type_combo_box, open_new_type_dialog

MAX_NOTE_LENGTH = 140  # with its prefix, a note still fits a shapefile field


class StationTab(StationBrowser):
    def __init__(self, apply_edit: EditCallback) -> None:
        charts = DayCharts()
        super().__init__(charts)
        self.charts = charts
        self.apply_edit = apply_edit
        self.stations: StationLayers | None = None
        self.selected_stations: list[str] = []
        self.pin_button = create_button(
            tr("Pin to a type…"), self._open_pin_dialog, tr("Overrule the data, now and in later months.")
        )
        self.new_type_button = create_button(
            tr("New type…"),
            self._open_new_type_dialog,
            tr("Make a type of your own from the selected stations."),
        )
        self.unpin_button = create_button(tr("Unpin"), self._unpin_stations, tr("Let the data decide again."))

        footer_layout = QHBoxLayout()
        footer_layout.addWidget(self.pin_button)
        footer_layout.addWidget(self.unpin_button)
        footer_layout.addWidget(self.new_type_button)
        footer_layout.addStretch()
        self.main_layout.addLayout(footer_layout)
        self.main_layout.addStretch(1)

    def set_stations(self, stations: StationLayers | None) -> None:
        self.stations = stations
        self._set_index(stations)
        self.show_selection()

    def show_selection(self) -> None:
        stations = self.stations
        if stations is None:
            return
        selected = stations.get_selected_stations()
        self.selected_stations = list(filter(stations.has_profile, selected))
        self._show_description(selected, *_describe_selection(stations, selected))
        self.charts.setVisible(bool(self.selected_stations))
        if self.selected_stations:
            self.charts.show_profiles(
                stations.model,
                self.selected_stations,
                _get_reference_type(stations.model, self.selected_stations),
            )
        similar_stations = (
            find_nearest_stations(stations.model, stations.rows, selected[0]) if len(selected) == 1 else []
        )
        self._show_similar_stations(
            [_build_list_entry(stations, station) for station in similar_stations[:SIMILAR_STATION_COUNT]]
        )
        self.pin_button.setVisible(bool(self.selected_stations))
        self.new_type_button.setVisible(bool(self.selected_stations))
        self.unpin_button.setVisible(
            any(station in stations.model.pins for station in self.selected_stations)
        )

    def _open_pin_dialog(self) -> None:
        stations = self.stations
        if stations is None:
            return
        selected_stations = self.selected_stations
        types = create_type_combo_box(stations.model.active_types)
        note = QLineEdit()
        note.setMaxLength(MAX_NOTE_LENGTH)
        note.setPlaceholderText(tr("Why, for whoever reads the map"))
        if current := stations.model.get_station_type(selected_stations[0]):
            types.setCurrentIndex(types.findData(current.number))
        if pin := stations.model.pins.get(selected_stations[0]):
            note.setText(pin.note)
        explanation = tr("Give {stations} this type whatever the data says, in later months too.").format(
            stations=format_list((stations.name_by_station[station] for station in selected_stations), 4)
        )
        dialog = FormDialog(self, tr("Pin to a type"), explanation, {tr("Type"): types, tr("Note"): note})

        def pin_stations() -> None:
            number = types.currentData()
            note_text = note.text()
            pin_station = partial(StationTypeModel.pin_station, number=number, note=note_text)
            self.apply_edit(lambda model: reduce(pin_station, selected_stations, model))

        dialog.accepted.connect(pin_stations)
        dialog.open()

    def _open_new_type_dialog(self) -> None:
        if self.stations:
            open_new_type_dialog(self, self.stations, self.apply_edit)

    def _unpin_stations(self) -> None:
        self.apply_edit(lambda model: reduce(StationTypeModel.unpin_station, self.selected_stations, model))


def _describe_selection(stations: StationLayers, selected: list[str]) -> tuple[str, str]:
    """Return a title and a description."""
    if not selected:
        return describe_empty_selection()
    if len(selected) > 1:
        types = Counter(stations.rows.loc[~stations.rows.index.duplicated(), "type"].loc[selected])
        counts = (f"{name} ({count})" for name, count in types.most_common())
        return tr("{count} stations").format(count=len(selected)), format_list(counts)
    row = stations.get_row(selected[0])
    sentences = [row["note"] if isinstance(row["note"], str) else ""]
    if pd.notna(row["stability"]):
        template = tr("Stability: {share}, the chance of the same type in another period.")
        sentences.append(template.format(share=f"{row['stability']:.0%}"))
    if "previous" in row and pd.notna(row["changed"]) and row["changed"]:
        previous_name = (
            stations.model.resolve_type(row["previous"]).name if pd.notna(row["previous"]) else OUTLIER
        )
        sentences.append(tr("It has really changed. In the baseline: {type}.").format(type=previous_name))
    return str(row["type"]), " ".join(sentences)


def _get_reference_type(model: StationTypeModel, stations: list[str]) -> StationType | None:
    """Return the type that all `stations` share, if any. An outlier counts as its nearest type."""
    station_types = {
        model.get_station_type(station) or find_nearest_type(model, station) for station in stations
    }
    return station_types.pop() if len(station_types) == 1 else None


def _build_list_entry(stations: StationLayers, station: str) -> tuple[str, str, str]:
    station_type = stations.model.get_station_type(station)
    label = f"{stations.name_by_station[station]} · {stations.get_row(station)['type']}"
    return station, label, station_type.color if station_type else TEXT_COLOR
