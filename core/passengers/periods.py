"""The service days of a tap file, grouped into periods."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ..database import Database
from ..exceptions import InputError
from ..feedback import Feedback
from ..options import DateRange
from ..taps.service_days import create_days_table, summarize_days
from ..taps.tap_file import TapFile
from ..utils.formatting import format_count, format_list

MAX_PERIODS = 600
MIN_DAY_FRACTION = 0.01  # of the entries of a typical day
LABEL_FORMATS = {"all": "all", "year": "%Y", "month": "%Y-%m", "week": "%G-W%V"}
# Thresholds of the automatic period, in days.
MIN_YEARLY_SPAN = 400
MIN_YEARLY_GAP = 250
MIN_MONTHLY_SPAN = 55


@dataclass(frozen=True)
class Periods:
    """The periods of an analysis, and the service days in each."""

    unit: str  # a key of `LABEL_FORMATS`
    labels: list[str]  # in chronological order
    days: pd.Series  # period index by service day
    day_summary: pd.DataFrame  # from `summarize_days`, including the excluded days

    @cached_property
    def weekday_counts(self) -> np.ndarray:
        """The number of days, of shape (n_periods, 7)."""
        counts = np.zeros((len(self.labels), 7))
        np.add.at(counts, (self.days.to_numpy(), self.days.index.day_of_week), 1)
        return counts

    @property
    def exposure(self) -> np.ndarray:
        """How often each hour of the week was observed, of shape (n_periods, 168)."""
        return np.repeat(self.weekday_counts, 24, axis=1)

    @property
    def bounds(self) -> tuple[pd.DatetimeIndex, pd.DatetimeIndex]:
        """The first and last calendar date of each period."""
        if self.unit == "all":
            return self.days.index[:1], self.days.index[-1:]
        spans = self.days.drop_duplicates().index.to_period(self.unit[0].upper())
        return spans.start_time, spans.end_time.normalize()

    @property
    def day_counts(self) -> np.ndarray:
        return self.weekday_counts.sum(axis=1).astype(int)

    @property
    def has_every_weekday(self) -> np.ndarray:
        """Only weekdays that half the periods have are required, since a network may close on Sundays."""
        is_observed = self.weekday_counts > 0
        return (is_observed | (is_observed.mean(axis=0) < 0.5)).all(axis=1)

    @property
    def complete_indices(self) -> np.ndarray:
        """The periods with every weekday and at least half the median number of days."""
        return np.flatnonzero(self.has_every_weekday & (self.day_counts >= np.median(self.day_counts) / 2))

    @property
    def entry_count(self) -> int:
        """Entries with a card, within the periods."""
        return int(self.day_summary["entries"][self.days.index].sum())

    @property
    def cardless_entry_count(self) -> int:
        return int(self.day_summary["cardless_entries"][self.days.index].sum())

    def count_rejected_taps(self) -> dict[str, int]:
        """Return the taps that are not in `entry_count`, by reason."""
        all_entries = int(self.day_summary["entries"].sum() + self.day_summary["cardless_entries"].sum())
        return {
            "exits": int(self.day_summary["taps"].sum()) - all_entries,
            "entries without a card": self.cardless_entry_count,
            "entries on days left out": all_entries - self.entry_count - self.cardless_entry_count,
        }


def load_periods(
    database: Database,
    taps: TapFile,
    unit: str,
    feedback: Feedback,
    *,
    date_range: DateRange = (None, None),
    card_file_labels: Collection[str] | None = None,
    require_every_weekday: bool = False,
) -> Periods:
    """Group the file's days into periods, and create the table `days` for the queries that follow."""
    day_summary = summarize_days(database, taps, feedback)
    _check_has_card_entries(day_summary, taps)
    days = _drop_partial_days(
        _select_dates(day_summary[day_summary["entries"] > 0], date_range, taps), feedback
    )
    if unit == "automatic":
        unit = _infer_unit(days)
    day_labels = pd.Series(days.strftime(LABEL_FORMATS[unit]), days)
    if card_file_labels is not None:
        day_labels = day_labels[day_labels.isin(list(card_file_labels))]
        if day_labels.empty:
            raise InputError(
                f"{taps.path.name} runs from {days[0]:%Y-%m-%d} to {days[-1]:%Y-%m-%d}, and the card file is "
                f"for {format_list(card_file_labels, 4)}. Give the tap file from which the card file was "
                "made."
            )
    periods = _create_periods(unit, day_labels, day_summary)
    if require_every_weekday and periods.has_every_weekday.any() and not periods.has_every_weekday.all():
        is_kept = periods.has_every_weekday[periods.days.to_numpy()]
        feedback.warn(
            "Left out, because a Gaussian mixture would take their missing weekdays for days without "
            f"travel: {format_list(day_labels[~is_kept].unique())}. The count mixture can use them."
        )
        periods = _create_periods(unit, day_labels[is_kept], day_summary)
    if len(periods.labels) > MAX_PERIODS:
        raise InputError(
            f"The taps cover {len(periods.labels):,} {unit}s, and the limit is {MAX_PERIODS}. "
            "Set `period` to a longer unit."
        )
    create_days_table(database, periods.days)
    return periods


def _create_periods(unit: str, day_labels: pd.Series, day_summary: pd.DataFrame) -> Periods:
    indices, labels = pd.factorize(day_labels)
    return Periods(unit, list(labels), pd.Series(indices, day_labels.index), day_summary)


def _check_has_card_entries(day_summary: pd.DataFrame, taps: TapFile) -> None:
    if day_summary["entries"].any():
        return
    if day_summary["cardless_entries"].any():
        raise InputError(
            f"No entry in {taps.path.name} has a card. Import the records again with the card column."
        )
    raise InputError(
        f"{taps.path.name} holds no entries, and patterns are fitted to entries. "
        "Import the records again, and check the direction column and its entry values."
    )


def _select_dates(day_summary: pd.DataFrame, date_range: DateRange, taps: TapFile) -> pd.DataFrame:
    start, end = (None if day is None else pd.Timestamp(day) for day in date_range)
    selected = day_summary.loc[start:end]
    if selected.empty:
        raise InputError(
            f"{taps.path.name} runs from {day_summary.index[0]:%Y-%m-%d} to "
            f"{day_summary.index[-1]:%Y-%m-%d}, and has no day between the dates chosen for the patterns "
            f"({date_range[0] or 'open start'} to {date_range[1] or 'open end'})."
        )
    return selected


def _drop_partial_days(day_summary: pd.DataFrame, feedback: Feedback) -> pd.DatetimeIndex:
    """Exclude nearly empty days, which would lower every rate or form a period by themselves."""
    days = day_summary.index
    entries = day_summary["entries"]
    sorted_entries = np.sort(entries.to_numpy())
    # The size of the day that holds the median entry.
    typical_entries = sorted_entries[np.searchsorted(sorted_entries.cumsum(), sorted_entries.sum() / 2)]
    # An export that starts at midnight begins with the end of the previous service day.
    one_day = pd.Timedelta(days=1)
    starts_after_midnight = day_summary["first_entry_time"] >= days + one_day
    is_truncated = starts_after_midnight & ~(days - one_day).isin(days) & (entries < typical_entries / 4)
    is_partial = is_truncated | (entries < MIN_DAY_FRACTION * typical_entries)
    if is_partial.any():
        feedback.info(
            f"Left out {format_count(is_partial.sum(), 'day')} with almost no travel, and "
            f"{format_count(entries[is_partial].sum(), 'entry', 'entries')} in all: "
            f"{format_list(days[is_partial].strftime('%Y-%m-%d'))}."
        )
    return days[~is_partial]


def _infer_unit(days: pd.DatetimeIndex) -> str:
    span = (days[-1] - days[0]).days
    has_long_gap = days.to_series().diff().max() > pd.Timedelta(days=MIN_YEARLY_GAP)
    if span >= MIN_YEARLY_SPAN or (has_long_gap and days[0].year != days[-1].year):
        return "year"
    return "month" if span >= MIN_MONTHLY_SPAN else "all"
