"""The Scores tab: a scatter plot of the stations' scores, linked both ways to the layer's selection."""

from __future__ import annotations

import html
from collections.abc import Sequence

import numpy as np
from qgis.PyQt.QtCore import QEvent, QPointF, QRectF, Qt, pyqtSignal
from qgis.PyQt.QtGui import QColor, QMouseEvent, QPainter, QPen
from qgis.PyQt.QtWidgets import QComboBox, QHBoxLayout, QSizePolicy, QToolTip, QVBoxLayout, QWidget

from ...core.legend import NO_DATA, TEXT_COLOR
from ...core.stations.scores import compute_score_limits
from ...processing.translation import tr
from ..widgets.controls import create_button, create_label
from .station_layers import StationLayers
from .type_widgets import EditCallback, open_new_type_dialog

HIT_RADIUS_PIXELS = 8
MAX_OUTLINED_POINTS = 2000
MAX_LABELED_POINTS = 6
UNSELECTED_OPACITY = 0.35


class ScorePlot(QWidget):
    """Emits `points_selected` with the indices under a click or a drag, and whether Shift is held."""

    points_selected = pyqtSignal(list, bool)

    def __init__(self) -> None:
        super().__init__()
        self.values = np.empty((0, 2))
        self.colors: Sequence[str | None] = ()  # None for an outlier
        self.names: Sequence[str] = ()
        self.is_selected = np.empty(0, bool)
        self._drag_start: QPointF | None = None
        self._drag_end = QPointF()
        self.setMinimumHeight(280)
        self.setMaximumHeight(520)
        self.setMouseTracking(True)
        self.setCursor(Qt.CursorShape.CrossCursor)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)

    def set_points(self, values: np.ndarray, colors: Sequence[str | None], names: Sequence[str]) -> None:
        self.values = values.copy()
        if len(values):
            self.values[:, 1] = values[:, 1].clip(*compute_score_limits(values[:, 1]))
        self.colors = colors
        self.names = names
        self.set_selection(np.zeros(len(values), bool))

    def set_selection(self, is_selected: np.ndarray) -> None:
        self.is_selected = is_selected
        self.update()

    def to_pixels(self, values: np.ndarray) -> np.ndarray:
        """Map scores of shape (n, 2) to widget coordinates."""
        frame = self._get_frame()
        low = np.array([-1, self.values[:, 1].min(initial=0) - 0.1])
        high = np.array([1, self.values[:, 1].max(initial=0) + 0.1])
        fractions = (values - low) / (high - low)
        return np.array([frame.left(), frame.bottom()]) + fractions * [frame.width(), -frame.height()]

    def paintEvent(self, event: QEvent) -> None:
        painter = QPainter(self)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        text_color = self.palette().windowText().color()
        self._paint_axes(painter, text_color)
        self._paint_points(painter, text_color)
        if self._drag_start is not None:
            painter.setPen(QPen(text_color, 1, Qt.PenStyle.DashLine))
            painter.setBrush(Qt.BrushStyle.NoBrush)
            painter.drawRect(QRectF(self._drag_start, self._drag_end))
        painter.end()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            self._drag_start = self._drag_end = QPointF(event.pos())

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._drag_start is not None:
            self._drag_end = QPointF(event.pos())
            self.update()
            return
        text = "".join(
            f"<p>{html.escape(self.names[index])}</p>" for index in self._hit_test(QPointF(event.pos()))
        )
        QToolTip.showText(self.mapToGlobal(event.pos()), text, self)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if self._drag_start is None:
            return
        area = QRectF(self._drag_start, QPointF(event.pos())).normalized()
        self._drag_start = None
        indices = self._hit_test(area.center())
        if max(area.width(), area.height()) > HIT_RADIUS_PIXELS:
            pixels = self.to_pixels(self.values)
            is_inside = (pixels >= [area.left(), area.top()]) & (pixels <= [area.right(), area.bottom()])
            indices = np.flatnonzero(is_inside.all(axis=1)).tolist()
        modifiers = Qt.KeyboardModifier.ShiftModifier | Qt.KeyboardModifier.ControlModifier
        self.points_selected.emit(indices, bool(event.modifiers() & modifiers))
        self.update()

    def _hit_test(self, position: QPointF) -> list[int]:
        """Return the index of the point under `position`, if there is one."""
        distances = np.linalg.norm(self.to_pixels(self.values) - [position.x(), position.y()], axis=1)
        return [int(distances.argmin())] if (distances <= HIT_RADIUS_PIXELS).any() else []

    def _get_frame(self) -> QRectF:
        metrics = self.fontMetrics()
        return QRectF(self.rect()).adjusted(
            metrics.horizontalAdvance("+0.5") + 6, 6, -10, -2.5 * metrics.height()
        )

    def _paint_axes(self, painter: QPainter, text_color: QColor) -> None:
        frame = self._get_frame()
        line_height = self.fontMetrics().height()
        grid_color = QColor(text_color)
        grid_color.setAlpha(35)
        step = 0.5 if np.abs(self.values[:, 1]).max(initial=0) < 2 else 1
        ticks = np.arange(-10, 10, step)
        for tick, (_, y) in zip(ticks, self.to_pixels(np.column_stack([ticks, ticks])), strict=True):
            if frame.top() <= y <= frame.bottom():
                painter.setPen(grid_color)
                painter.drawLine(QPointF(frame.left(), y), QPointF(frame.right(), y))
                painter.setPen(text_color)
                area = QRectF(0, y - line_height / 2, frame.left() - 4, line_height)
                painter.drawText(area, Qt.AlignmentFlag.AlignRight, f"{tick:g}")
        for tick in (-1, -0.5, 0, 0.5, 1):
            x = self.to_pixels(np.array([[tick, 0]]))[0, 0]
            painter.setPen(grid_color)
            painter.drawLine(QPointF(x, frame.top()), QPointF(x, frame.bottom()))
            painter.setPen(text_color)
            area = QRectF(x - 30, frame.bottom() + 2, 60, line_height)
            painter.drawText(area, Qt.AlignmentFlag.AlignCenter, f"{tick:g}")
        area = QRectF(frame.left(), frame.bottom() + 1.3 * line_height, frame.width(), line_height)
        painter.drawText(area, Qt.AlignmentFlag.AlignLeft, tr("Jobs"))
        painter.drawText(area, Qt.AlignmentFlag.AlignHCenter, tr("Commute"))
        painter.drawText(area, Qt.AlignmentFlag.AlignRight, tr("Homes"))

    def _paint_points(self, painter: QPainter, text_color: QColor) -> None:
        pixels = self.to_pixels(self.values)
        is_dense = len(pixels) > MAX_OUTLINED_POINTS
        selected_count = int(self.is_selected.sum())
        for index in np.argsort(self.is_selected, kind="stable").tolist():
            is_selected = self.is_selected[index]
            radius = (2 if is_dense else 4) + (1.5 if is_selected else 0)
            center = QPointF(*pixels[index])
            painter.setOpacity(UNSELECTED_OPACITY if selected_count and not is_selected else 1)
            painter.setPen(QPen(text_color, 1.6 if is_selected else 0.6))
            if is_dense and not is_selected:
                painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(QColor(self.colors[index] or TEXT_COLOR))
            if self.colors[index]:
                painter.drawEllipse(center, radius, radius)
            else:
                corners = ((0, 1.2), (1.2, 0), (0, -1.2), (-1.2, 0))
                painter.drawPolygon(*(center + QPointF(x * radius, y * radius) for x, y in corners))
            if is_selected and selected_count <= MAX_LABELED_POINTS:
                width = self.fontMetrics().horizontalAdvance(self.names[index])
                offset = -width - 9 if center.x() + width + 9 > self.width() else 9
                painter.drawText(center + QPointF(offset, 4), self.names[index])
        painter.setOpacity(1)


class ScoresTab(QWidget):
    def __init__(self, apply_edit: EditCallback) -> None:
        super().__init__()
        self.apply_edit = apply_edit
        self.stations: StationLayers | None = None
        self.plotted_stations: list[str] = []
        self.axis_combo_box = QComboBox()
        self.axis_combo_box.addItem(tr("Off-peak: midday and weekend use"), 1)
        self.axis_combo_box.addItem(tr("Night: late entries"), 2)
        self.axis_combo_box.currentIndexChanged.connect(lambda: self.set_stations(self.stations))
        self.plot = ScorePlot()
        self.plot.points_selected.connect(self._select_points)
        self.new_type_button = create_button(
            tr("New type…"),
            self._open_new_type_dialog,
            tr("Make a type of your own from the selected stations."),
        )
        footer_layout = QHBoxLayout()
        footer_layout.addWidget(create_label(tr("Click or drag to select on the map. Hold Shift to add.")), 1)
        footer_layout.addWidget(self.new_type_button)
        layout = QVBoxLayout(self)
        layout.addWidget(self.axis_combo_box)
        layout.addWidget(self.plot, 4)
        layout.addLayout(footer_layout)
        layout.addStretch(1)

    def set_stations(self, stations: StationLayers | None) -> None:
        self.stations = stations
        if stations is None:
            return
        model = stations.model
        is_plotted = model.stations.stations.isin(stations.rows.index[stations.rows["status"] != NO_DATA])
        self.plotted_stations = list(model.stations.stations[is_plotted])
        station_types = map(model.get_station_type, self.plotted_stations)
        self.plot.set_points(
            model.station_scores[is_plotted][:, [0, self.axis_combo_box.currentData()]],
            [station_type.color if station_type else None for station_type in station_types],
            [stations.name_by_station[station] for station in self.plotted_stations],
        )
        self.show_selection()

    def show_selection(self) -> None:
        if self.stations:
            selected = set(self.stations.get_selected_stations())
            self.plot.set_selection(
                np.array([station in selected for station in self.plotted_stations], bool)
            )
            self.new_type_button.setEnabled(bool(self.plot.is_selected.any()))

    def _select_points(self, indices: list[int], is_additive: bool) -> None:
        if self.stations:
            selected = [self.plotted_stations[index] for index in indices]
            if is_additive:
                selected += self.stations.get_selected_stations()
            self.stations.layer.selectByIds(self.stations.get_feature_ids(selected))

    def _open_new_type_dialog(self) -> None:
        if self.stations:
            open_new_type_dialog(self, self.stations, self.apply_edit)
