"""A passenger patterns layer, with the `PROFILES` table of its run."""

from __future__ import annotations

from dataclasses import dataclass

import pandas as pd
from qgis.core import QgsFeatureRequest, QgsProject, QgsVectorLayer

from ...core.columns import to_text
from ...core.legend import get_categorical_colors
from ...processing.styles.layer_points import read_map_settings
from ..utils.result_layers import get_result_fields
from . import layer_io
from .station_index import StationIndex, find_tables

PROFILES_FIELDS = ("cluster", "type", "share", "weekday", "day", "time", "trips")
NO_PATTERN_COLUMN = "daily_none"


@dataclass(frozen=True)
class Pattern:
    number: int
    name: str
    color: str

    @property
    def column(self) -> str:
        return f"daily_{self.number}"


class PatternLayers(StationIndex):
    def __init__(self, project: QgsProject, layer: QgsVectorLayer) -> None:
        self.layer = layer
        fields = get_result_fields(layer)
        frame = layer_io.read_attributes(layer)
        self._daily_columns = [column for column in fields if column.startswith("daily_")]
        results = layer_io.select_results(layer, frame, ["cluster", "boardings", *self._daily_columns])
        results["period"] = to_text(results["period"]).astype(object)
        results["name"] = to_text(frame.get(layer.displayField(), frame.iloc[:, 0])).astype(object).fillna("")
        # The layer has no station key, and repeats each station's name and geometry in every period.
        keys = [
            f"{name} @ {lon},{lat}"
            for name, (lon, lat) in zip(results["name"], layer_io.read_coordinates(layer), strict=True)
        ]
        self.station_by_feature = pd.Series(keys, frame.index, dtype=object)
        self.name_by_station = dict(zip(keys, results["name"], strict=True))
        self._results = results
        self.patterns = _read_patterns(layer, len(self._daily_columns) - 1)
        self.periods: list[str] = sorted(results["period"].dropna().unique())
        self.set_period(self._get_mapped_period())
        tables = map(self._read_profiles, find_tables(project, layer, PROFILES_FIELDS))
        self.profiles = next((table for table in tables if table is not None), None)

    def set_period(self, period: str) -> None:
        self.period = period
        results = self._results[self._results["period"] == period]
        rows = results.set_axis(pd.Index(self.station_by_feature.loc[results.index], dtype=object))
        self.rows = rows[~rows.index.duplicated()]

    def get_feature_ids(self, stations: list[str]) -> list[int]:
        """Return the features of `stations` in the current period."""
        periods = self._results.loc[super().get_feature_ids(stations), "period"]
        return [int(feature_id) for feature_id in periods.index[periods == self.period]]

    def sum_boardings(self, stations: list[str] | None = None) -> pd.Series:
        """Return the daily boardings by pattern column of `stations`, by default of the whole layer."""
        rows = self.rows if stations is None else self.rows[self.rows.index.isin(stations)]
        # Each feature of a station, such as an entrance, repeats the station's boardings.
        return rows.drop_duplicates(["name", *self._daily_columns])[self._daily_columns].sum()

    def get_leading_stations(self, pattern: Pattern) -> list[str]:
        return list(self.rows.index[self.rows["cluster"] == pattern.number])

    def get_above_average_stations(self, pattern: Pattern) -> list[str]:
        """Return the stations where the share of `pattern` exceeds its share of the network."""
        network = self.sum_boardings()
        network_share = network[pattern.column] / (network.sum() or 1)
        excess = self.rows[pattern.column] / self.rows["boardings"] - network_share
        return list(self.rows.index[excess.round(9) > 0])

    def get_week(self, pattern: Pattern) -> pd.DataFrame:
        """Return the average card's trips by day and hour, which is empty without `profiles`."""
        if self.profiles is None:
            return pd.DataFrame()
        rows = self.profiles[self.profiles["cluster"] == pattern.number]
        week = rows.pivot_table("trips", ["weekday", "day"], "time", fill_value=0)
        return week.droplevel("weekday")

    def _get_mapped_period(self) -> str:
        """Return the period that the map shows when it is not animated."""
        request = QgsFeatureRequest().setFilterExpression(read_map_settings(self.layer).visibility or "false")
        request.setExpressionContext(self.layer.createExpressionContext())
        for feature in self.layer.getFeatures(request.setLimit(1)):
            return str(self._results.loc[feature.id(), "period"])
        return max(self.periods, default="")

    def _read_profiles(self, table: QgsVectorLayer) -> pd.DataFrame | None:
        """Return the rows of `table`, or None unless it has exactly the layer's patterns."""
        frame = layer_io.read_attributes(table).rename(columns=str.lower)
        for column in ("cluster", "share", "weekday", "trips"):
            frame[column] = pd.to_numeric(frame[column], errors="coerce")
        expected = {(pattern.number, pattern.name) for pattern in self.patterns}
        return frame if set(zip(frame["cluster"], frame["type"], strict=True)) == expected else None


def _read_patterns(layer: QgsVectorLayer, pattern_count: int) -> list[Pattern]:
    """Return the patterns, with the names in the field aliases and the colours of the pies."""
    fields = get_result_fields(layer)
    colors = dict(enumerate(get_categorical_colors(pattern_count), 1))
    if layer.diagramRenderer():
        for settings in layer.diagramRenderer().diagramSettings():
            colors.update(enumerate((color.name() for color in settings.categoryColors), 1))
    patterns = []
    for number in range(1, pattern_count + 1):
        alias = layer.fields().field(fields[f"daily_{number}"]).displayName()
        patterns.append(Pattern(number, alias.rsplit(": ", 1)[0], colors[number]))
    return patterns
