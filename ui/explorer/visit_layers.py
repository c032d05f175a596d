"""A visit types layer, with the `VISITS` and `DISTANCES` tables of its run."""

from __future__ import annotations

import numpy as np
import pandas as pd
from qgis.core import (
    QgsCategorizedSymbolRenderer,
    QgsExpression,
    QgsFeatureRequest,
    QgsProject,
    QgsVectorLayer,
)

from ...core.columns import to_text
from ...core.exceptions import InputError
from ...core.legend import GREY
from ...core.visits.distributions import VISITS_AXIS, build_distributions
from ...processing.styled_output import STATION_KEY_PROPERTY
from ...processing.translation import tr
from . import layer_io
from .station_index import StationIndex, find_tables

VISITS_FIELDS = ("station", "visits", "total", "cards")
DISTANCES_FIELDS = ("station_a", "station_b", "distance")
NUMERIC_COLUMNS = ("cluster", "cards", "mean_visit", "one_off", "stability")
BIN_STARTS = (1, 2, 3, 5, 9, 17, 33, 65, 129)  # in visits; the last bin has no upper bound
BIN_LABELS = ("1", "2", "3–4", "5–8", "9–16", "17–32", "33–64", "65–128", "129+")
TOLERANCE = 1e-4  # allows for formats that round


class VisitLayers(StationIndex):
    def __init__(self, project: QgsProject, layer: QgsVectorLayer) -> None:
        self.layer = layer
        self._frame = layer_io.read_attributes(layer)
        self._station_field = layer.customProperty(STATION_KEY_PROPERTY)
        if self._station_field not in self._frame:
            raise InputError(tr("The layer has lost its field “{name}”.").format(name=self._station_field))
        self._results = layer_io.select_results(layer, self._frame, NUMERIC_COLUMNS)
        self.weight = "card"
        self.shares: pd.DataFrame | None = None  # by station and bin
        self._areas = pd.DataFrame()  # by station; their L1 distance is the Wasserstein-1 distance
        self._index_stations([])
        for table in find_tables(project, layer, VISITS_FIELDS):
            if self._load_visits(table):
                break
        self._distances_table = next(
            filter(self._match_distances, find_tables(project, layer, DISTANCES_FIELDS)), None
        )
        typed_rows = self.rows.dropna(subset="cluster")
        self.type_names = dict(
            sorted(zip(typed_rows["cluster"].astype(int), typed_rows["type"], strict=True))
        )

    def get_color(self, cluster: float | None) -> str:
        """Return the colour of `cluster` on the map, or grey if it has none."""
        renderer = self.layer.renderer()
        if cluster is not None and pd.notna(cluster) and isinstance(renderer, QgsCategorizedSymbolRenderer):
            for category in renderer.categories():
                if str(category.value()) == str(int(cluster)):
                    return str(category.symbol().color().name())
        return GREY

    def get_members(self, cluster: float) -> list[str]:
        return list(self.rows.index[self.rows["cluster"] == cluster])

    def compute_distribution(self, stations: list[str]) -> pd.Series:
        """Return the mean share by bin of `stations`, which is empty if none has a distribution."""
        if self.shares is None:
            return pd.Series(dtype=float)
        return self.shares[self.shares.index.isin(stations)].mean().dropna()

    def find_nearest_stations(self, station: str) -> list[str]:
        """Return the layer's other stations by `DISTANCES`, or else by their distributions of visits."""
        if self._distances_table is not None:
            distances = _read_distances(self._distances_table, station)
        elif station in self._areas.index:
            distances = (self._areas - self._areas.loc[station]).abs().sum(axis=1).drop(station)
        else:
            return []
        return list(distances[distances.index.isin(self.rows.index)].sort_values(kind="stable").index)

    def _index_stations(self, stations: list[str]) -> None:
        self._index_features(self._frame, self._station_field, stations)
        rows = self._results.set_axis(pd.Index(self.station_by_feature.to_numpy(), dtype=object))
        self.rows = rows[~rows.index.duplicated()]

    def _load_visits(self, table: QgsVectorLayer) -> bool:
        """Load `table` if it reproduces the layer's `cards` and `mean_visit`, and return whether it does."""
        frame = layer_io.read_attributes(table).rename(columns=str.lower)
        histogram = frame[["visits", "total", "cards"]].apply(pd.to_numeric, errors="coerce")
        histogram = histogram.assign(station=to_text(frame["station"])).dropna()
        if histogram.empty:
            return False
        histogram = histogram.astype({"visits": int, "total": int})
        cards = histogram.groupby("station", observed=True)["cards"].sum()
        stations = cards.index.astype(object)
        self._index_stations(list(stations))
        expected = self.rows.dropna(subset="cards")
        indices = stations.get_indexer(expected.index)
        if (indices < 0).any() or not np.array_equal(cards.to_numpy()[indices], expected["cards"]):
            return False
        for weight in ("card", "visit"):
            distributions = build_distributions(histogram, weight)
            visits, mass = distributions.compute_marginals(VISITS_AXIS)
            if np.allclose((mass @ visits)[indices], expected["mean_visit"], rtol=TOLERANCE):
                bins = np.digitize(visits, BIN_STARTS[1:])
                bin_count = bins.max() + 1
                shares = mass @ np.eye(bin_count)[bins]
                self.shares = pd.DataFrame(shares, stations, list(BIN_LABELS[:bin_count]))
                self._areas = pd.DataFrame(distributions.compute_areas(VISITS_AXIS), stations)
                self.weight = weight
                return True
        return False

    def _match_distances(self, table: QgsVectorLayer) -> bool:
        """Whether `table` has all the stations, and a sample of its distances fits their means."""
        stations = {
            str(value)
            for field in DISTANCES_FIELDS[:2]
            for value in table.uniqueValues(table.fields().lookupField(field))
        }
        if self.shares is None:
            self._index_stations(sorted(stations))
        means = self.rows["mean_visit"].dropna()
        if means.empty or not stations.issuperset(means.index):
            return False
        # A Wasserstein distance is at least the difference of the means. Estimates are off by about 1%.
        distances = _read_distances(table, means.index[0])
        lower_bounds = (means.reindex(distances.index) - means.iloc[0]).abs()
        return not (lower_bounds > distances + 0.05 * distances.median() + TOLERANCE).any()


def _read_distances(table: QgsVectorLayer, station: str) -> pd.Series:
    """Return the distances from `station`. Only its rows are read, since `table` can have millions."""
    value = QgsExpression.quotedString(station)
    request = QgsFeatureRequest().setFilterExpression(f'"station_a" = {value} OR "station_b" = {value}')
    distances = {}
    for feature in table.getFeatures(request):
        pair = [str(feature["station_a"]), str(feature["station_b"])]
        if station in pair:  # expressions compare numeric text as numbers, so "007" equals "7"
            pair.remove(station)
            distances[pair[0]] = feature["distance"]
    return pd.to_numeric(pd.Series(distances, dtype=object), errors="coerce").dropna()
