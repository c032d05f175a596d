"""The simulator in one call: a city, its calendar and its taps."""

from __future__ import annotations

import shutil
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import shapely

from ..constants import SEED
from ..exceptions import InputError
from ..feedback import DEFAULT_FEEDBACK, Feedback, ProgressRange
from ..legend import GREY, TEXT_COLOR, Category, Shape, get_categorical_colors
from ..options import check_range
from ..utils.formatting import format_count, format_time
from .cards import Riders
from .city import City, make_city
from .days import Calendar, make_calendar
from .demand import SPECIAL_TYPES, STATION_TYPES
from .export import write_cards_csv, write_tap_csv
from .travel import Travel

PATTERN_SWITCH_FRACTION = 0.1
MAX_BYTES_PER_CARD_DAY = 60


@dataclass(frozen=True, eq=False, repr=False)
class Simulation:
    """The result of `simulate_city`.

    Attributes
    ----------
    tap_count : int
        The number of taps written.
    stations : pandas.DataFrame
        `station`, `line`, `true_type`, `true_kind` and a Shapely `geometry` in WGS 84.
    links : pandas.DataFrame
        `line`, `station_a`, `station_b` and a Shapely `geometry` in WGS 84.
    events : pandas.DataFrame
        The `date`, `station`, `event` and starting `time` of each holiday and recording fault. A holiday has
        no station or time.
    type_legend, line_legend : list of Category
        The map legends of `stations` and `links`.
    """

    tap_count: int
    stations: pd.DataFrame
    links: pd.DataFrame
    events: pd.DataFrame
    type_legend: list[Category]
    line_legend: list[Category]

    def __repr__(self) -> str:
        return f"Simulation(n_stations={len(self.stations)}, n_taps={self.tap_count})"


def simulate_city(
    taps_path: Path | str | None,
    cards_path: Path | str | None = None,
    *,
    stations: int = 60,
    cards: int = 50_000,
    days: int = 28,
    types: int = 4,
    special: int = 2,
    patterns: int = 5,
    periods: int = 1,
    holidays: int = 0,
    damaged: int = 0,
    random_state: int = SEED,
    feedback: Feedback = DEFAULT_FEEDBACK,
) -> Simulation:
    """Simulate a metro with known station types and passenger patterns, and write its fare records.

    The same arguments give the same files, on any number of cores.

    Parameters
    ----------
    taps_path : str, Path or None
        The CSV file to write the taps to, with `card`, `station`, `direction` and `time`. None to skip.
    cards_path : str or Path, optional
        The CSV file to write each card's `pattern`, `rider` type and `home` station to, for each period.
    stations : int, default 60
        The number of stations, from 10 to 5,000.
    cards : int, default 50_000
        The number of cards in each period. A card taps about once a day.
    days : int, default 28
        The number of days in each period, from Monday 3 March 2025.
    types : int, default 4
        The number of station types, from 1 to 7.
    special : int, default 2
        The number of stations that fit no type, up to 6.
    patterns : int, default 5
        The number of passenger patterns, from 1 to 7.
    periods : int, default 1
        The number of years, up to 30. Between years, some cards are replaced and some change their pattern.
    holidays : int, default 0
        The number of weekdays that are holidays.
    damaged : int, default 0
        The number of station-days with a recording fault.
    random_state : int
        The seed.
    feedback : Feedback, optional
        Receives progress and messages.

    Returns
    -------
    Simulation
        The stations with their true types, the links and the events.

    Raises
    ------
    InputError
        If an argument is out of range, or the taps might not fit on the disk.
    """
    check_range("random_state", random_state, 0)
    riders = Riders(cards, patterns, switching=PATTERN_SWITCH_FRACTION)
    city = make_city(stations, types, special=special, seed=random_state)
    calendar = make_calendar(city, days, periods=periods, holidays=holidays, damaged=damaged)
    travel = Travel(city, calendar, riders)
    tap_count = 0
    taps_progress = 0.9 if cards_path else 1
    if taps_path:
        _check_disk_space(Path(taps_path), cards * days * periods * MAX_BYTES_PER_CARD_DAY)
        tap_count = write_tap_csv(travel, taps_path, feedback=ProgressRange(feedback, 0, taps_progress))
    if cards_path:
        write_cards_csv(travel, cards_path, ProgressRange(feedback, taps_progress, 1))
    feedback.info(
        f"Simulated {format_count(tap_count, 'tap')} at {format_count(stations, 'station')}, "
        f"from {calendar.dates[0]:%Y-%m-%d} to {calendar.dates[-1]:%Y-%m-%d}. None of it is real."
    )
    points = shapely.points(city.stations[["lon", "lat"]].to_numpy())
    return Simulation(
        tap_count=tap_count,
        stations=city.stations[["station", "line", "true_type", "true_kind"]].assign(geometry=points),
        links=city.links,
        events=_tabulate_events(calendar),
        type_legend=_build_type_legend(city),
        line_legend=[Category(line, f"Line {line}", GREY) for line in city.links["line"].unique()],
    )


def _check_disk_space(path: Path, required_bytes: int) -> None:
    existing_directory = next(parent for parent in path.resolve().parents if parent.exists())
    free_bytes = shutil.disk_usage(existing_directory).free
    if required_bytes > free_bytes:
        raise InputError(
            f"The taps could take {required_bytes / 1e9:,.1f} GB, and the disk has {free_bytes / 1e9:,.1f} "
            "GB free. Reduce `cards` or `days`."
        )


def _tabulate_events(calendar: Calendar) -> pd.DataFrame:
    holidays = [(date, None, "holiday", None) for date in calendar.holidays]
    faults = [
        (row.date, row.station, row.fault, format_time(row.minute)) for row in calendar.damage.itertuples()
    ]
    events = pd.DataFrame([*holidays, *faults], columns=["date", "station", "event", "time"])
    return events.astype({"date": "datetime64[s]"}).sort_values("date", kind="stable", ignore_index=True)


def _build_type_legend(city: City) -> list[Category]:
    station_counts = city.stations["true_type"].value_counts()
    colors = get_categorical_colors(len(STATION_TYPES))
    symbols: dict[str, tuple[str, Shape]] = {
        station_type.name: (color, "circle")
        for station_type, color in zip(STATION_TYPES, colors, strict=True)
    }
    symbols |= {station_type.name: (TEXT_COLOR, "diamond") for station_type in SPECIAL_TYPES}
    return [
        Category(name, f"{name.capitalize()} ({station_counts[name]:,})", color, shape)
        for name, (color, shape) in symbols.items()
        if name in station_counts
    ]
