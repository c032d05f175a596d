"""The simulated calendar, with the ground truth about holidays and recording faults."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..constants import DAY_START_MINUTES
from ..exceptions import InputError
from ..options import check_range
from . import limits
from .city import City
from .demand import TOURS
from .randomness import create_rng

FIRST_DAY = "2025-03-03"  # a Monday
DAYS_BETWEEN_PERIODS = 52 * 7
HOLIDAY_WORKING_SHARE = 0.35
DAY_SIGMA = 0.03  # of the log-normal noise on each tour's daily probability


@dataclass(frozen=True, eq=False, repr=False)
class Calendar:
    """The result of `make_calendar`.

    Attributes
    ----------
    periods : tuple of pandas.DatetimeIndex
        The dates of each period.
    dates : pandas.DatetimeIndex
        The dates of all periods.
    holidays : pandas.DatetimeIndex
        The weekdays on which most riders travel as on a Sunday.
    damage : pandas.DataFrame
        The `station`, `date`, `fault` ("silent" or "cut off") and starting `minute` of each recording fault.
    """

    periods: tuple[pd.DatetimeIndex, ...]
    holidays: pd.DatetimeIndex
    damage: pd.DataFrame

    @property
    def dates(self) -> pd.DatetimeIndex:
        return _concat_periods(self.periods)

    def __repr__(self) -> str:
        return (
            f"Calendar(n_days={len(self.dates)}, n_periods={len(self.periods)}, "
            f"n_holidays={len(self.holidays)}, n_faults={len(self.damage)})"
        )


def make_calendar(
    city: City,
    days: int = 28,
    *,
    start: str = FIRST_DAY,
    periods: int = 1,
    holidays: int = 0,
    damaged: int = 0,
) -> Calendar:
    """Generate the dates to simulate, with random holidays and recording faults.

    Parameters
    ----------
    city : City
        Provides the stations and the seed.
    days : int, default 28
        The number of days in each period: up to 3,660, or 364 with several periods.
    start : str, default "2025-03-03"
        The first date.
    periods : int, default 1
        The number of periods, 52 weeks apart, up to 30.
    holidays : int, default 0
        The number of weekdays that are holidays.
    damaged : int, default 0
        The number of station-days with a fault: half record nothing, and half stop around midday.

    Returns
    -------
    Calendar
    """
    check_range("days", days, *limits.DAY_RANGE)
    check_range("periods", periods, *limits.PERIOD_RANGE)
    if periods > 1 and days > DAYS_BETWEEN_PERIODS:
        raise InputError(f"`days` must be at most {DAYS_BETWEEN_PERIODS} if `periods` exceeds 1; got {days}.")
    first_date = pd.Timestamp(start)
    period_dates = tuple(
        pd.date_range(first_date + pd.Timedelta(days=DAYS_BETWEEN_PERIODS * period), periods=days, unit="s")
        for period in range(periods)
    )
    dates = _concat_periods(period_dates)
    rng = create_rng(city.seed, "calendar", first_date.toordinal())
    weekdays = dates[dates.day_of_week < 5]
    check_range("holidays", holidays, 0, len(weekdays))
    holiday_dates = weekdays[np.sort(rng.choice(len(weekdays), holidays, replace=False))]
    # A fault on the first or last date would be indistinguishable from a station's opening or closure.
    eligible_dates = dates[1:-1].difference(holiday_dates)
    return Calendar(period_dates, holiday_dates, _sample_faults(city, eligible_dates, damaged, rng))


def compute_tour_probabilities(city: City, calendar: Calendar, date: pd.Timestamp) -> np.ndarray:
    """Return the probability that a regular rider of each tour travels on `date`."""
    weekly_probabilities = np.array([tour.day_probabilities for tour in TOURS])
    probabilities = weekly_probabilities[:, date.day_of_week]
    if date in calendar.holidays:
        sunday_probabilities = weekly_probabilities[:, -1]
        probabilities = (
            HOLIDAY_WORKING_SHARE * probabilities + (1 - HOLIDAY_WORKING_SHARE) * sunday_probabilities
        )
    rng = create_rng(city.seed, "weather", date.toordinal())
    return probabilities * rng.lognormal(0, DAY_SIGMA * city.variation, len(TOURS))


def get_fault_minutes(city: City, calendar: Calendar, date: pd.Timestamp) -> np.ndarray:
    """Return the minute of `date` at which each station stops recording, or infinity if it has no fault."""
    fault_minutes = calendar.damage[calendar.damage["date"] == date].set_index("station")["minute"]
    return fault_minutes.reindex(city.stations["station"]).to_numpy(dtype=float, na_value=np.inf)


def _concat_periods(periods: tuple[pd.DatetimeIndex, ...]) -> pd.DatetimeIndex:
    return periods[0].append(list(periods[1:]))


def _sample_faults(
    city: City, dates: pd.DatetimeIndex, fault_count: int, rng: np.random.Generator
) -> pd.DataFrame:
    station_day_count = len(dates) * len(city.stations)
    check_range("damaged", fault_count, 0, station_day_count)
    station_days = np.sort(rng.choice(station_day_count, fault_count, replace=False))
    date_indices, station_indices = np.divmod(station_days, len(city.stations))
    is_full_day = rng.permutation(fault_count) % 2 == 0
    return pd.DataFrame(
        {
            "station": city.stations["station"].to_numpy()[station_indices],
            "date": dates[date_indices],
            "fault": np.where(is_full_day, "silent", "cut off"),
            "minute": np.where(is_full_day, DAY_START_MINUTES, 60 * rng.integers(10, 15, fault_count)),
        }
    )
