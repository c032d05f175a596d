"""The flows of a simulated city, sampled as Poisson counts without individual taps."""

from __future__ import annotations

import numpy as np
import pandas as pd

from ..constants import DAY_MINUTES, DAY_START_MINUTES
from ..exceptions import InputError
from ..flows import get_day_types
from ..utils.formatting import format_time
from .city import City
from .days import Calendar, compute_tour_probabilities, get_fault_minutes, make_calendar
from .demand import compute_departure_cdf
from .randomness import create_rng

RIDE_HOURS = 0.35
STATION_DELAY_STD_HOURS = 0.15
# Of the log-normal noise on a day's demand: for each station, and for each end and tour within it.
STATION_DAY_SIGMA = 0.05
TOUR_DAY_SIGMA = 0.08


def simulate_flows(city: City, calendar: Calendar | None = None, slot_minutes: int = 60) -> pd.DataFrame:
    """Sample the entries and exits of each station, date and time slot.

    Parameters
    ----------
    city : City
        Provides the demand and the seed. A date's counts do not depend on the other dates simulated.
    calendar : Calendar, optional
        By default, four weeks without holidays or faults.
    slot_minutes : int, default 60
        The slot length, which must divide 1,440.

    Returns
    -------
    pandas.DataFrame
        A flows table.
    """
    if slot_minutes < 1 or DAY_MINUTES % slot_minutes:
        raise InputError(
            f"`slot_minutes` must divide {DAY_MINUTES:,}, as 15, 30 and 60 do; got {slot_minutes}."
        )
    calendar = calendar or make_calendar(city)
    dates = calendar.dates
    names = city.stations["station"].to_numpy(dtype=object)
    slot_edges = DAY_START_MINUTES + np.arange(0, DAY_MINUTES + 1, slot_minutes)
    slot_starts = slot_edges[:-1]
    slot_shares = _compute_slot_shares(city, slot_edges / 60)

    counts = np.empty((2, len(names), len(dates), len(slot_starts)))  # entries, then exits
    for date_index, date in enumerate(dates):
        rng = create_rng(city.seed, "counts", date.toordinal())
        demand = city.demand * compute_tour_probabilities(city, calendar, date)
        demand *= rng.lognormal(0, TOUR_DAY_SIGMA * city.variation, demand.shape)
        demand *= rng.lognormal(0, STATION_DAY_SIGMA * city.variation, (len(names), 1, 1))
        # Subscripts: station (s), end (e), tour (o), direction (d) and slot (t).
        true_counts = rng.poisson(np.einsum("seo,deost->dst", demand, slot_shares))
        minutes_before_fault = get_fault_minutes(city, calendar, date)[:, None] - slot_starts
        recorded_fractions = np.clip(minutes_before_fault / slot_minutes, 0, 1)
        counts[:, :, date_index] = np.round(true_counts * recorded_fractions)

    name_order = names.argsort()
    station_codes, date_indices, slot_codes = np.indices(counts.shape[1:], dtype=np.int32).reshape(3, -1)
    row_dates = pd.Series(dates[date_indices])
    return pd.DataFrame(
        {
            "station": pd.Categorical.from_codes(station_codes, pd.Index(names[name_order], dtype=object)),
            "date": row_dates,
            "day_type": get_day_types(row_dates),
            "time": pd.Categorical.from_codes(
                slot_codes, pd.Index(map(format_time, slot_starts), dtype=object)
            ),
            "minutes": np.int32(slot_minutes),
            "entries": counts[0, name_order].ravel(),
            "exits": counts[1, name_order].ravel(),
            "days": 1.0,
        }
    )


def _compute_slot_shares(city: City, edge_hours: np.ndarray) -> np.ndarray:
    """Return the fraction of a day's taps by direction, end, tour, station and slot."""
    delays = create_rng(city.seed, "timing").normal(0, STATION_DELAY_STD_HOURS, (len(city.stations), 1))
    hours = edge_hours - delays * city.variation
    entry_shares = np.diff(compute_departure_cdf(hours, city.peak_shift))
    # The exits at one end are the departures from the other end, one ride earlier.
    exit_shares = np.diff(compute_departure_cdf(hours - RIDE_HOURS, city.peak_shift))[::-1]
    return np.stack([entry_shares, exit_shares])
