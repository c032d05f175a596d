"""A permutation test of whether clusterings agree more than independent ones with the same cluster sizes."""

from __future__ import annotations

import numpy as np
from scipy.stats import random_table

from ..clustering.metrics import compute_contingency_table
from ..feedback import Feedback

SIGNIFICANCE = 0.01
MIN_PERMUTATIONS, MAX_PERMUTATIONS = 999, 19_999
PERMUTATIONS_PER_PAIR = 200  # the smallest p-value is then half of the strictest adjusted threshold
TABLES_PER_BATCH = 500
MAX_EXTREME_COUNT = 100  # the p-value is then known to a tenth of itself, so sampling stops
MAX_TESTED_LABELS = 20  # in each field; the smaller clusters are pooled, which bounds the cost


def compute_agreement_p_value(
    labels_a: np.ndarray, labels_b: np.ndarray, pair_count: int, feedback: Feedback
) -> float:
    """Return the one-sided p-value of the adjusted Rand index; NaN if fewer than two rows have both labels.

    `pair_count` is the number of tests that the p-value will be adjusted for.
    """
    is_labeled = (labels_a >= 0) & (labels_b >= 0)
    if is_labeled.sum() < 2:
        return np.nan
    counts = compute_contingency_table(labels_a[is_labeled], labels_b[is_labeled])
    counts = _pool_small_rows(_pool_small_rows(counts).T)
    if min(counts.shape) < 2:
        return 1.0
    permutations = int(np.clip(PERMUTATIONS_PER_PAIR * pair_count - 1, MIN_PERMUTATIONS, MAX_PERMUTATIONS))
    distribution = random_table(counts.sum(axis=1), counts.sum(axis=0), seed=np.random.default_rng(0))
    extreme_count = drawn_count = 0
    while drawn_count < permutations and extreme_count < MAX_EXTREME_COUNT:
        feedback.check_cancelled()
        tables = distribution.rvs(size=min(TABLES_PER_BATCH, permutations - drawn_count))
        # With the margins fixed, the index increases with the sum of squared counts.
        extreme_count += int(((tables**2).sum(axis=(1, 2)) >= (counts**2).sum()).sum())
        drawn_count += len(tables)
    return (extreme_count + 1) / (drawn_count + 1)


def _pool_small_rows(counts: np.ndarray) -> np.ndarray:
    """Return the non-empty rows by decreasing sum, pooled into at most `MAX_TESTED_LABELS`."""
    sizes = counts.sum(axis=1)
    ordered = counts[np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]].astype(np.int64)
    return np.add.reduceat(ordered, np.arange(min(len(ordered), MAX_TESTED_LABELS)))
