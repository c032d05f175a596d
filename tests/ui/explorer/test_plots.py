import pandas as pd
import pytest

from tapatlas.core.simulation import sample
from tapatlas.core.stations.exploration import find_nearest_stations
from tapatlas.ui.explorer import plots


def test_station_plot_matches_counts_and_similar_stations_share_type(stations, directory):
    model = stations.model
    rows = stations.rows
    name = rows[rows["cluster"].isin([1])]["stability"].idxmax()
    counts = pd.read_csv(directory / sample.MARCH_COUNTS_FILE, parse_dates=["date"])
    weekdays = counts[(counts["station"] == name) & (counts["date"].dt.weekday < 5)]
    expected = weekdays.groupby("hour")["entries"].median()

    entries, _ = plots.build_station_plots(model, [name], model.resolve_type(1), "weekday")
    hours = [int(minute // 60) % 24 for minute in entries.minutes]
    expected_shares = (expected / expected.sum()).reindex(hours, fill_value=0)
    assert list(entries.curves[1].shares) == pytest.approx(list(expected_shares), abs=0.01)
    similar_stations = find_nearest_stations(model, rows, name)[:3]
    assert name not in similar_stations and list(rows.loc[similar_stations, "cluster"]) == [1, 1, 1]
