"""How the cards, their patterns and their travel times change from period to period."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd

from ..constants import SEED, WEEKDAY_NAMES
from ..database import Database, open_database
from ..exceptions import InputError
from ..feedback import DEFAULT_FEEDBACK, Feedback, ProgressRange
from ..options import check_integer
from ..taps.card_keys import CardKeyEncoder, run_with_card_keys
from ..taps.pattern_queries import NO_PATTERN, count_cards, count_transitions, count_trips, sample_entries
from ..taps.tap_file import TapFile, open_tap_file
from ..utils.formatting import format_count, format_list, format_percent
from .card_file import CardFile, open_card_file
from .options import DEFAULT_MAX_TRIP_MINUTES
from .periods import Periods
from .permutation_test import MIN_CHANGE_FRACTION, MIN_Z_SCORE, PeriodComparison, estimate_excess_transitions

WEEKDAY_FIELDS = [name[:3].lower() for name in WEEKDAY_NAMES]
MAX_SAMPLED_ENTRIES = 4_000_000
MAX_TEST_CARDS = 30_000  # for the main comparison; the consecutive ones share as many
MIN_TEST_CARDS = 3000  # for each consecutive comparison
MAX_LENGTH_RATIO = 1.5  # from here, the shares of two periods are not comparable

PeriodPair = tuple[int, int]


@dataclass(frozen=True, repr=False)
class PassengerChange:
    """The result of `track_passenger_change`.

    Attributes
    ----------
    table : pandas.DataFrame
        By `period` and `cluster`: `type`, `cards`, `share`, `new`, `continuing`, `trips`, `trip_share`, `mon`
        to `sun`, mean travel `minutes`, and the `paired` and `unpaired` entries.
    totals : pandas.DataFrame
        The same by period alone, with its number of `days`.
    transitions : pandas.DataFrame
        The `cards` for each pair of patterns in `comparison`, their `share` of the earlier pattern, and the
        number expected `by_chance`.
    comparison : PeriodComparison or None
        The permutation test between `from_period` and `to_period`. None if there is one period.
    consecutive_comparisons : list of PeriodComparison
        The test between each period and the next.
    share_changes : pandas.DataFrame
        By `cluster`: `type`, `from_share`, `to_share` and `is_significant`.
    card_file : CardFile
        The patterns' names, colours and model.
    periods : Periods
        The periods and their service days.
    unassigned_entry_count : int
        The entries of cards without a pattern.
    unpaired_exit_count : int
        The exits without an entry.
    max_trip_minutes : int
        The limit used for pairing.
    warnings : list of str
        Conditions that affect how the comparison should be read.
    """

    table: pd.DataFrame
    totals: pd.DataFrame
    comparison: PeriodComparison | None
    consecutive_comparisons: list[PeriodComparison]
    card_file: CardFile
    periods: Periods
    unassigned_entry_count: int
    unpaired_exit_count: int
    max_trip_minutes: int

    def __repr__(self) -> str:
        return (
            f"PassengerChange(n_clusters={len(self.card_file.names)}, n_periods={len(self.periods.labels)})"
        )

    @property
    def transitions(self) -> pd.DataFrame:
        names = np.array(self.card_file.names, dtype=object)
        n_clusters = len(names)
        comparison = self.comparison or PeriodComparison(
            "", "", np.zeros((n_clusters, n_clusters), int), None
        )
        sources, targets = np.divmod(np.arange(n_clusters**2), n_clusters)
        cards = pd.Series(comparison.counts.ravel())
        table = pd.DataFrame(
            {
                "from_per": comparison.from_period,
                "to_per": comparison.to_period,
                "from_clust": sources + 1,
                "to_clust": targets + 1,
                "from_type": names[sources],
                "to_type": names[targets],
                "cards": cards,
                "share": cards / cards.groupby(sources).transform("sum"),
                "by_chance": comparison.expected_counts.ravel().round(1),
            }
        )
        return table if self.comparison else table.head(0)

    @property
    def compared_day_counts(self) -> pd.Series:
        labels = [self.comparison.from_period, self.comparison.to_period] if self.comparison else []
        return self.totals.set_index("period")["days"][labels]

    @property
    def has_comparable_lengths(self) -> bool:
        return bool(self.compared_day_counts.max() < MAX_LENGTH_RATIO * self.compared_day_counts.min())

    @property
    def share_changes(self) -> pd.DataFrame:
        if self.comparison is None:
            return pd.DataFrame(columns=["type", "from_share", "to_share", "is_significant"])
        by_period = self.table.set_index(["period", "cluster"])
        earlier = by_period.loc[self.comparison.from_period]
        later = by_period.loc[self.comparison.to_period]
        variance = sum(rows["share"] * (1 - rows["share"]) / rows["cards"].sum() for rows in (earlier, later))
        thresholds = np.maximum(MIN_Z_SCORE * np.sqrt(variance), MIN_CHANGE_FRACTION)
        exceeds_threshold = (later["share"] - earlier["share"]).abs() > thresholds
        return pd.DataFrame(
            {
                "type": earlier["type"],
                "from_share": earlier["share"],
                "to_share": later["share"],
                "is_significant": exceeds_threshold & self.has_comparable_lengths,
            }
        )

    @property
    def warnings(self) -> list[str]:
        if self.comparison is None:
            return [
                "There is one period, so nothing to compare. Find the patterns again with a shorter period."
            ]
        from_period = self.comparison.from_period
        to_period = self.comparison.to_period
        warnings = []
        if not self.has_comparable_lengths:
            from_days, to_days = self.compared_day_counts
            warnings.append(
                f"{from_period} has {format_count(from_days, 'day')} of taps and {to_period} has "
                f"{to_days:,}. A longer period includes more cards that seldom travel, so their shares do "
                "not compare."
            )
        if not self.comparison.card_count:
            warnings.append(
                f"No card is in both {from_period} and {to_period}. If card numbers are pseudonymised "
                "anew in each export, no card can be followed."
            )
        return warnings


@dataclass(frozen=True)
class _CardAggregates:
    sizes: pd.DataFrame
    trips: pd.DataFrame
    unpaired_exit_count: int
    transitions: pd.DataFrame
    sampled_entries: pd.DataFrame


def track_passenger_change(
    taps: Path | str,
    cards: Path | str,
    *,
    from_period: str | None = None,
    to_period: str | None = None,
    max_trip_minutes: int = DEFAULT_MAX_TRIP_MINUTES,
    random_state: int = SEED,
    feedback: Feedback = DEFAULT_FEEDBACK,
) -> PassengerChange:
    """Tabulate the patterns by period, and test whether cards changed habit between two periods.

    Parameters
    ----------
    taps : str or pathlib.Path
        The tap file from which `cards` was made.
    cards : str or pathlib.Path
        A card file from `find_passenger_patterns`.
    from_period, to_period : str, optional
        The periods to compare, such as "2024", "2024-03" or "2024-W10". By default, the first and the last
        complete period.
    max_trip_minutes : int, default 240
        An entry and an exit further apart than this are unpaired.
    random_state : int, default 1
        The seed of the permutations.
    feedback : Feedback, optional
        Receives progress and messages. By default, warnings go to `warnings.warn`.

    Returns
    -------
    PassengerChange
        The tables by period, the transitions and the permutation tests.

    Raises
    ------
    InputError
        If an option is invalid, or the two files share no card.
    """
    check_integer("max_trip_minutes", max_trip_minutes, 1)
    check_integer("random_state", random_state, 0)
    with open_database() as database:
        tap_file = open_tap_file(database, taps)
        card_file = open_card_file(database, cards)
        periods = card_file.load_periods(database, tap_file, ProgressRange(feedback, 0, 0.04))
        main_pair = _select_period_pair(periods, from_period, to_period)
        consecutive_pairs = list(pairwise(range(len(periods.labels))))
        pairs = sorted({*consecutive_pairs, main_pair}) if main_pair else []
        assignments = card_file.build_relation(periods)
        card_fraction = min(MAX_SAMPLED_ENTRIES / periods.entry_count, 1)
        aggregates = run_with_card_keys(
            database,
            [tap_file.relation, assignments],
            partial(
                _query_aggregates, database, tap_file, assignments, pairs, max_trip_minutes, card_fraction
            ),
            ProgressRange(feedback, 0.04, 0.85),
        )
    trips = aggregates.trips
    card_file.check_coverage(tap_file, trips["cluster"], trips["trips"], feedback)

    comparisons = {}
    test_stage = ProgressRange(feedback, 0.85, 0.97)
    for index, pair in enumerate(pairs):
        max_cards = MAX_TEST_CARDS
        if pair != main_pair:
            max_cards = max(MAX_TEST_CARDS // len(consecutive_pairs), MIN_TEST_CARDS)
        excess = estimate_excess_transitions(
            aggregates.sampled_entries,
            pair,
            periods.weekday_counts,
            card_file.model,
            max_cards,
            np.random.default_rng([random_state, *pair]),
            ProgressRange(test_stage, index / len(pairs), (index + 1) / len(pairs)),
        )
        counts = _build_transition_matrix(aggregates.transitions, pair, len(card_file.names))
        comparisons[pair] = PeriodComparison(periods.labels[pair[0]], periods.labels[pair[1]], counts, excess)

    consecutive_comparisons = [comparisons[pair] for pair in consecutive_pairs]
    is_unassigned = trips["cluster"] == NO_PATTERN
    table, totals = _build_tables(
        aggregates.sizes, trips[~is_unassigned], consecutive_comparisons, periods, card_file.names
    )
    result = PassengerChange(
        table=table,
        totals=totals,
        comparison=comparisons[main_pair] if main_pair else None,
        consecutive_comparisons=consecutive_comparisons,
        card_file=card_file,
        periods=periods,
        unassigned_entry_count=int(trips["trips"][is_unassigned].sum()),
        unpaired_exit_count=aggregates.unpaired_exit_count,
        max_trip_minutes=max_trip_minutes,
    )
    _log_summary(result, feedback)
    return result


def _select_period_pair(
    periods: Periods, from_period: str | None, to_period: str | None
) -> PeriodPair | None:
    labels = periods.labels
    candidates = periods.complete_indices if len(periods.complete_indices) > 1 else np.arange(len(labels))
    from_index = _get_period_index("from_period", from_period, labels, default=int(candidates[0]))
    to_index = _get_period_index("to_period", to_period, labels, default=int(candidates[-1]))
    if len(labels) == 1:
        return None
    if from_index >= to_index:
        raise InputError(
            f"`from_period` ({labels[from_index]}) must come before `to_period` ({labels[to_index]})."
        )
    return from_index, to_index


def _get_period_index(name: str, value: str | None, labels: list[str], default: int) -> int:
    requested_label = "" if value is None else str(value).strip().upper()
    if not requested_label:
        return default
    normalized_labels = [label.upper() for label in labels]
    if requested_label not in normalized_labels:
        raise InputError(f"`{name}` is “{value}”, and the periods are {format_list(labels, 12)}.")
    return normalized_labels.index(requested_label)


def _query_aggregates(
    database: Database,
    taps: TapFile,
    assignments: str,
    pairs: list[PeriodPair],
    max_trip_minutes: int,
    card_fraction: float,
    encode_cards: CardKeyEncoder,
    feedback: Feedback,
) -> _CardAggregates:
    trips, unpaired_exit_count = count_trips(
        database, taps, assignments, max_trip_minutes, encode_cards, ProgressRange(feedback, 0, 0.87)
    )
    sizes = count_cards(database, assignments, ProgressRange(feedback, 0.87, 0.88))
    transitions = count_transitions(
        database, assignments, pairs, encode_cards, ProgressRange(feedback, 0.88, 0.94)
    )
    entries = sample_entries(
        database, taps, assignments, card_fraction, encode_cards, ProgressRange(feedback, 0.94, 1)
    )
    return _CardAggregates(sizes, trips, unpaired_exit_count, transitions, entries)


def _build_transition_matrix(transitions: pd.DataFrame, pair: PeriodPair, n_clusters: int) -> np.ndarray:
    rows = transitions[(transitions["from_period"] == pair[0]) & (transitions["to_period"] == pair[1])]
    counts = np.zeros((n_clusters, n_clusters), int)
    counts[rows["from_cluster"] - 1, rows["to_cluster"] - 1] = rows["cards"]
    return counts


def _build_tables(
    sizes: pd.DataFrame,
    trips: pd.DataFrame,
    comparisons: list[PeriodComparison],
    periods: Periods,
    names: list[str],
) -> tuple[pd.DataFrame, pd.DataFrame]:
    keys = ["period", "cluster"]
    index = pd.MultiIndex.from_product([range(len(periods.labels)), range(1, len(names) + 1)], names=keys)
    frames = [
        sizes.set_index(keys),
        trips.groupby(keys)[["trips", "paired", "seconds"]].sum(),
        trips.pivot_table(values="trips", index=keys, columns="weekday", aggfunc="sum").reindex(
            columns=range(7)
        ),
    ]
    sums = pd.concat([frame.reindex(index) for frame in frames], axis=1).fillna(0)
    continuing_counts = [comparison.counts.sum(axis=0) for comparison in comparisons]
    sums["continuing"] = np.concatenate([np.full(len(names), np.nan), *continuing_counts])
    table = _derive_measures(sums, periods)
    table.insert(1, "cluster", index.get_level_values("cluster"))
    table.insert(2, "type", names * len(periods.labels))
    totals = _derive_measures(sums.groupby("period").sum(min_count=1), periods)
    return table, totals.assign(days=periods.day_counts)


def _derive_measures(sums: pd.DataFrame, periods: Periods) -> pd.DataFrame:
    period_indices = sums.index.get_level_values("period")
    period_sums = sums.groupby(period_indices).transform("sum")
    # Trips per day, so that a month with five Mondays does not inflate Monday's share.
    daily_trips = (sums[list(range(7))] / periods.weekday_counts[period_indices]).set_axis(
        WEEKDAY_FIELDS, axis=1
    )
    columns = {
        "period": np.array(periods.labels, dtype=object)[period_indices],
        "cards": sums["cards"].astype(int),
        "share": sums["cards"] / period_sums["cards"],
        "new": (sums["cards"] - sums["continuing"]).astype("Int64"),
        "continuing": sums["continuing"].astype("Int64"),
        "trips": sums["trips"].astype(int),
        "trip_share": sums["trips"] / period_sums["trips"],
        **daily_trips.div(daily_trips.sum(axis=1), axis=0),
        "minutes": sums["seconds"] / sums["paired"] / 60,
        "paired": sums["paired"].astype(int),
        "unpaired": (sums["trips"] - sums["paired"]).astype(int),
    }
    return pd.DataFrame(columns).reset_index(drop=True)


def _log_summary(result: PassengerChange, feedback: Feedback) -> None:
    feedback.info(
        f"Travel times come from {format_count(result.totals['paired'].sum(), 'trip')}. Unpaired: "
        f"{format_count(result.totals['unpaired'].sum(), 'entry', 'entries')} and "
        f"{format_count(result.unpaired_exit_count, 'exit')}."
    )
    comparison = result.comparison
    if comparison and comparison.excess:
        conclusion = "Habits changed." if comparison.is_significant else "That is no clear change of habit."
        feedback.info(
            f"Of {format_count(comparison.card_count, 'card')} in both {comparison.from_period} and "
            f"{comparison.to_period}, {format_percent(comparison.switch_rate)} switched pattern, where "
            f"chance alone gives {format_percent(comparison.expected_switch_rate)}. {conclusion}"
        )
    for warning in result.warnings:
        feedback.warn(warning)
