"""A permutation test of the transitions between patterns from one period to another.

Under the null hypothesis of no change of habit, a card's travel days are exchangeable between the two periods
within each weekday. The days are permuted, and both periods are classified again. This needs no model of how
trips vary, and allows for periods of unequal length.

A card that kept its pattern, and keeps it in a third of the permutations, represents three unchanged cards,
two of which switched by chance (Horvitz and Thompson 1952). The remaining cards have changed.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from ..feedback import Feedback
from ..taps.weekly_profiles import HOURS_PER_WEEK
from .model import PatternModel

N_PERMUTATIONS = 11
MAX_PERMUTATION_ATTEMPTS = 12  # for a card whose days all fall in one period
MAX_MEAN_ENTRIES = 30  # per card; above this, fewer cards are sampled
# A change is significant if it exceeds both of these.
MIN_Z_SCORE = 3.0
MIN_CHANGE_FRACTION = 0.01  # of the cards


@dataclass(frozen=True)
class ExcessTransitions:
    """Observed minus expected transitions, as fractions of the cards that are in both periods."""

    fractions: np.ndarray  # by earlier and later pattern
    switch_rate: float
    standard_error: float  # of `switch_rate`
    z_score: float  # of the shortfall of cards that kept their pattern
    n_samples: int


@dataclass(frozen=True)
class PeriodComparison:
    """The transitions of the cards that are in both of two periods."""

    from_period: str
    to_period: str
    counts: np.ndarray  # by earlier and later pattern
    excess: ExcessTransitions | None  # None if no sampled card is in both periods

    @property
    def card_count(self) -> int:
        return int(self.counts.sum())

    @property
    def switch_rate(self) -> float:
        return float(1 - np.trace(self.counts) / self.card_count) if self.card_count else np.nan

    @property
    def expected_switch_rate(self) -> float:
        return max(self.switch_rate - self.excess.switch_rate, 0) if self.excess else np.nan

    @property
    def expected_counts(self) -> np.ndarray:
        excess_fractions = self.excess.fractions if self.excess else np.nan
        return (self.counts - self.card_count * excess_fractions).clip(0)

    @property
    def is_significant(self) -> bool:
        if self.excess is None:
            return False
        return self.excess.z_score > MIN_Z_SCORE and self.excess.switch_rate > MIN_CHANGE_FRACTION

    @property
    def detection_limit(self) -> float:
        """The fraction of the cards that could have changed habit undetected."""
        if self.excess is None:
            return 1
        return min(max(MIN_Z_SCORE * self.excess.standard_error, MIN_CHANGE_FRACTION), 1)

    @property
    def net_transitions(self) -> pd.DataFrame:
        """Significant net flows by `from_cluster` and `to_cluster`, largest first."""
        # Between periods of unequal length, the expected transitions are asymmetric too.
        excess_counts = (
            self.card_count * self.excess.fractions if self.excess else np.zeros(self.counts.shape)
        )
        net = excess_counts - excess_counts.T
        sampling_factor = self.card_count / self.excess.n_samples if self.excess else 1
        standard_errors = np.sqrt((self.counts + self.counts.T + 1) * sampling_factor)
        # One more standard error allows for the multiple comparisons.
        thresholds = np.maximum(
            (MIN_Z_SCORE + 1) * standard_errors, MIN_CHANGE_FRACTION / 4 * self.card_count
        )
        sources, targets = np.nonzero(net > thresholds)
        columns = {
            "from_cluster": sources + 1,
            "to_cluster": targets + 1,
            "cards": self.counts[sources, targets],
            "reverse_cards": self.counts[targets, sources],
            "net": net[sources, targets],
        }
        return pd.DataFrame(columns).sort_values("net", ascending=False, kind="stable")


def estimate_excess_transitions(
    entries: pd.DataFrame,
    period_pair: tuple[int, int],
    weekday_counts: np.ndarray,
    model: PatternModel,
    max_cards: int,
    rng: np.random.Generator,
    feedback: Feedback,
) -> ExcessTransitions | None:
    """Run the test on `entries` from `sample_entries`. Return None if no card is in both periods."""
    entries = _select_continuing_cards(entries, period_pair, max_cards)
    if entries.empty:
        return None
    cards, unique_cards = pd.factorize(entries["card_index"])
    n_cards = len(unique_cards)
    hours = entries["hour"].to_numpy(int)
    weekday_counts = weekday_counts[list(period_pair)].astype(int)
    is_day_start = (np.diff(cards, prepend=-1) != 0) | (np.diff(entries["day"], prepend=0) != 0)
    card_days = is_day_start.cumsum() - 1
    observed_is_later = (entries["period"] == period_pair[1]).to_numpy()[is_day_start]

    def predict_label_pairs(is_later: np.ndarray) -> np.ndarray:
        row_indices = 2 * cards + is_later[card_days]
        counts = sparse.csr_matrix(
            (np.ones(len(hours), np.int32), (row_indices, hours)), (2 * n_cards, HOURS_PER_WEEK)
        )
        exposure = np.repeat(weekday_counts, 24, axis=1)
        return model.predict_labels(counts, np.tile([0, 1], n_cards), exposure).reshape(-1, 2)

    label_pairs = [predict_label_pairs(observed_is_later)]
    for _ in range(N_PERMUTATIONS):
        feedback.set_progress(len(label_pairs) / (N_PERMUTATIONS + 1))
        is_later = _permute_days(
            cards[is_day_start], hours[is_day_start] // 24, observed_is_later, weekday_counts, rng
        )
        label_pairs.append(predict_label_pairs(is_later))
    return _compute_excess(np.array(label_pairs), len(model.weights))


def _compute_excess(label_pairs: np.ndarray, n_clusters: int) -> ExcessTransitions:
    """`label_pairs` has shape (1 + N_PERMUTATIONS, n_cards, 2), with the observed labels first."""
    n_draws, n_cards, _ = label_pairs.shape
    stays = label_pairs[..., 0] == label_pairs[..., 1]
    stay_rates = stays.mean(axis=0)
    # A card that never keeps its pattern is uninformative, and is attributed to chance.
    unchanged_weights = np.divide(stays[0], stay_rates, out=np.ones(n_cards), where=stay_rates > 0)
    cells = label_pairs @ [n_clusters, 1]
    expected = np.bincount(cells.ravel(), np.tile(unchanged_weights, n_draws), n_clusters**2) / n_draws
    observed = np.bincount(cells[0], minlength=n_clusters**2)
    fractions = (observed - expected).reshape(n_clusters, n_clusters) / n_cards
    fractions -= np.diag(fractions.sum(axis=1))  # without their change, these cards would be on the diagonal
    # Variances under the null hypothesis. Adding 1 keeps a few agreeing cards from giving zero variance.
    variance = ((1 / stay_rates[stay_rates > 0] - 1).sum() + 1) / n_cards**2
    z_score = (stay_rates - stays[0]).sum() / np.sqrt((stay_rates * (1 - stay_rates)).sum() + 1)
    return ExcessTransitions(
        fractions=fractions,
        switch_rate=float(1 - unchanged_weights.mean()),
        standard_error=float(np.sqrt(variance)),
        z_score=float(z_score),
        n_samples=n_cards,
    )


def _select_continuing_cards(
    entries: pd.DataFrame, period_pair: tuple[int, int], max_cards: int
) -> pd.DataFrame:
    """Return the entries of the first `max_cards` cards that are in both periods."""
    entries = entries[entries["period"].isin(period_pair)]
    card_periods = entries.groupby("card_index")["period"]
    entries = entries[card_periods.transform("min") != card_periods.transform("max")]
    entry_counts = entries.groupby("card_index").size()
    offsets = entry_counts.cumsum() - entry_counts
    return entries.head(entry_counts[offsets < MAX_MEAN_ENTRIES * max_cards].head(max_cards).sum())


def _permute_days(
    cards: np.ndarray,
    weekdays: np.ndarray,
    observed_is_later: np.ndarray,
    weekday_counts: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """Return, for each travel day of each card, whether the permutation puts it in the later period."""
    is_later = observed_is_later.copy()
    pending = np.arange(len(cards))
    for _ in range(MAX_PERMUTATION_ATTEMPTS):
        strata = 7 * cards[pending] + weekdays[pending]
        order = np.argsort(strata + rng.random(len(strata)))
        unique_strata, offsets, sizes = np.unique(strata[order], return_index=True, return_counts=True)
        earlier_days, later_days = weekday_counts[:, unique_strata % 7]
        later_counts = rng.hypergeometric(later_days, earlier_days, sizes)
        pending = pending[order]
        proposal = np.arange(len(strata)) < np.repeat(offsets + later_counts, sizes)
        # A card is compared only if it travels in both periods, so a permutation must preserve that.
        pending_cards = cards[pending]
        later_totals = np.bincount(pending_cards, proposal)[pending_cards]
        is_valid = (later_totals > 0) & (later_totals < np.bincount(pending_cards)[pending_cards])
        is_later[pending[is_valid]] = proposal[is_valid]
        pending = pending[~is_valid]
    return is_later
