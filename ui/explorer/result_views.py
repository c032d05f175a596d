"""The explorer's read-only views, for visit types and passenger patterns."""

from __future__ import annotations

from qgis.core import QgsProject, QgsVectorLayer
from qgis.PyQt.QtWidgets import QComboBox, QFormLayout, QVBoxLayout, QWidget

from ...processing.translation import tr
from .pattern_layers import PatternLayers
from .pattern_tabs import PatternsTab, PatternStationTab
from .type_widgets import create_tab_widget
from .visit_layers import VisitLayers
from .visit_tabs import VisitStationTab, VisitTypesTab


class VisitView(QWidget):
    def __init__(self, project: QgsProject, layer: QgsVectorLayer) -> None:
        super().__init__()
        visits = VisitLayers(project, layer)
        self.station_tab = VisitStationTab(visits)
        self.types_tab = VisitTypesTab(visits)
        self.tabs = create_tab_widget({tr("Stations"): self.station_tab, tr("Types"): self.types_tab})
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.tabs)


class PatternView(QWidget):
    def __init__(self, project: QgsProject, layer: QgsVectorLayer) -> None:
        super().__init__()
        self.boardings = PatternLayers(project, layer)
        self.station_tab = PatternStationTab(self.boardings)
        self.patterns_tab = PatternsTab(self.boardings)
        self.tabs = create_tab_widget({tr("Stations"): self.station_tab, tr("Patterns"): self.patterns_tab})
        self.period_combo_box = QComboBox()
        self.period_combo_box.addItems(self.boardings.periods)
        self.period_combo_box.setCurrentText(self.boardings.period)
        self.period_combo_box.currentTextChanged.connect(self._show_period)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        if self.boardings.periods != ["all"]:
            form = QFormLayout()
            form.addRow(tr("Period"), self.period_combo_box)
            layout.addLayout(form)
        layout.addWidget(self.tabs)

    def _show_period(self, period: str) -> None:
        self.boardings.set_period(period)
        self.station_tab.show_selection()
        self.patterns_tab.show_pattern()
