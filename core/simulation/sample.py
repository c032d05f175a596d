"""The files of the sample city, in the formats that a planner would receive. All of them are simulated."""

from __future__ import annotations

import json
from pathlib import Path

import pandas as pd
import shapely

from ..feedback import DEFAULT_FEEDBACK, Feedback, ProgressRange
from .cards import Riders
from .city import City, change_types, make_city
from .counts import simulate_flows
from .days import Calendar, make_calendar
from .export import write_tap_csv
from .land_use import generate_points_of_interest, generate_population_grid
from .travel import Travel

STATIONS_FILE = "simulated_stations.geojson"
LINES_FILE = "simulated_lines.geojson"
PLACES_FILE = "simulated_places.geojson"
POPULATION_FILE = "simulated_population.geojson"
MARCH_COUNTS_FILE = "simulated_counts_march.csv"
APRIL_COUNTS_FILE = "simulated_counts_april.csv"
TAPS_FILE = "simulated_taps_march.csv"
CARD_COUNT = 12_000


def write_counts_sample(output_directory: Path) -> City:
    """Write the stations, the lines and four weeks of hourly counts, and return the city."""
    city = make_city(60, 4, special=2, borderline=3, variation=1.2)
    stations = _convert_to_points(city.stations[["station", "line", "lon", "lat"]])
    _write_geojson(stations, output_directory / STATIONS_FILE)
    _write_geojson(city.links, output_directory / LINES_FILE)
    _write_counts(city, make_calendar(city, holidays=1, damaged=2), output_directory / MARCH_COUNTS_FILE)
    return city


def write_sample(output_directory: Path, feedback: Feedback = DEFAULT_FEEDBACK) -> None:
    """Write the files of `write_counts_sample`, a month in which two stations change, land use and taps."""
    city = write_counts_sample(output_directory)
    feedback.set_progress(0.2)
    april_city = change_types(city, 2)
    april_calendar = make_calendar(april_city, start="2025-04-01")
    _write_counts(april_city, april_calendar, output_directory / APRIL_COUNTS_FILE)
    _write_geojson(_convert_to_points(generate_points_of_interest(city)), output_directory / PLACES_FILE)
    _write_geojson(generate_population_grid(city), output_directory / POPULATION_FILE)
    travel = Travel(city, make_calendar(city), Riders(CARD_COUNT))
    write_tap_csv(travel, output_directory / TAPS_FILE, feedback=ProgressRange(feedback, 0.5, 1))


def _write_counts(city: City, calendar: Calendar, path: Path) -> None:
    """Write hourly counts by calendar date, where the flows table has service days."""
    flows = simulate_flows(city, calendar)
    slot_starts = flows["date"] + pd.to_timedelta(flows["time"].astype(str) + ":00")
    counts = pd.DataFrame(
        {
            "station": flows["station"],
            "date": slot_starts.dt.date,
            "hour": slot_starts.dt.hour,
            "entries": flows["entries"].astype(int),
            "exits": flows["exits"].astype(int),
        }
    )
    counts.to_csv(path, index=False)


def _convert_to_points(table: pd.DataFrame) -> pd.DataFrame:
    points = shapely.points(table[["lon", "lat"]].to_numpy())
    return table.drop(columns=["lon", "lat"]).assign(geometry=points)


def _write_geojson(table: pd.DataFrame, path: Path) -> None:
    records = table.drop(columns="geometry").to_dict("records")
    features = [
        {"type": "Feature", "properties": record, "geometry": geometry.__geo_interface__}
        for record, geometry in zip(records, table["geometry"], strict=True)
    ]
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}), encoding="utf-8")
