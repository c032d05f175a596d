import numpy as np
import pytest
from scipy import sparse

from tapatlas.core.clustering.mixture_data import deduplicate_rows
from tapatlas.core.passengers.distinctness import PatternComparer, has_antimode

CARD_COUNT = 4000
IS_SECOND = np.arange(CARD_COUNT) % 2 == 1


def are_distinct(labels, shifts=0.0, day_counts=10, weekdays=None, jitter_std=0.4):
    """Compare two groups of commuters, whose cards have their own `shifts`, `day_counts` and `weekdays`."""
    rng = np.random.default_rng(0)
    cards = np.repeat(np.arange(CARD_COUNT), day_counts)
    days = rng.integers(5, size=len(cards)) if weekdays is None else weekdays[cards]
    hours = np.broadcast_to(shifts, CARD_COUNT)[cards, None] + rng.normal(
        [8.5, 17.5], jitter_std, (len(cards), 2)
    )
    columns = (24 * days[:, None] + hours.astype(int)).ravel()
    counts = sparse.csr_matrix((np.ones(len(columns), int), (cards.repeat(2), columns)), (CARD_COUNT, 168))
    rows, inverse = deduplicate_rows(counts)
    row_labels = np.zeros(len(rows), int)
    row_labels[inverse] = labels
    return PatternComparer(rows, (5, 6), rng).are_distinct(row_labels, 0, 1)


@pytest.mark.parametrize("jitter_std", [0.02, 0.4])
def test_comparer_separates_shifts_only_at_antimode(jitter_std):
    shifts = np.random.default_rng(1).normal(0, 1, CARD_COUNT)
    assert not are_distinct(shifts > 0.5, shifts, jitter_std=jitter_std)
    assert are_distinct(IS_SECOND, 0.35 * shifts + 2 * IS_SECOND, jitter_std=jitter_std)


def test_comparer_separates_rates_only_at_antimode():
    rng = np.random.default_rng(1)
    day_counts = np.ceil(rng.lognormal(1.5, 1, CARD_COUNT)).astype(int)
    assert not are_distinct(day_counts > 4, day_counts=day_counts)
    assert are_distinct(IS_SECOND, day_counts=1 + rng.poisson(np.where(IS_SECOND, 18, 2)))


def test_comparer_separates_weekend_riders():
    assert are_distinct(IS_SECOND, day_counts=2, weekdays=5 * IS_SECOND)


@pytest.mark.parametrize(("day_count", "expected"), [(1, False), (4, True)])
def test_comparer_separates_weekdays_only_of_repeated_travel(day_count, expected):
    assert are_distinct(IS_SECOND, day_counts=day_count, weekdays=2 * IS_SECOND) == expected


@pytest.mark.parametrize("distribution", ["normal", "uniform", "exponential", "lognormal"])
@pytest.mark.parametrize("size", [100, 100_000])
def test_has_antimode_rejects_any_cut_of_unimodal_sample(distribution, size):
    values = np.sort(getattr(np.random.default_rng(0), distribution)(size=size))
    assert not any(has_antimode(*np.split(values, [size * tenths // 10])) for tenths in range(1, 10))
