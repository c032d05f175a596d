"""The input of the sparse mixtures: weighted unique rows of counts, and their factorisation into segments."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from ..feedback import DEFAULT_FEEDBACK, Feedback, ProgressRange

CHUNK_ROWS = 1_000_000  # between cancellation checks
BLOCK_ROWS = 8192  # the scores of one block fit in the CPU cache
SEGMENT_WIDTHS = (24, 3)  # in columns, in order of preference
MAX_MEAN_SEGMENT_NNZ = 1.25  # denser segments seldom have duplicates


@dataclass(frozen=True)
class WeightedRows:
    """Sparse rows of counts, each stored once with its multiplicity."""

    counts: sparse.csr_matrix  # (n_rows, n_columns)
    weights: np.ndarray  # (n_rows,): multiplicity
    groups: np.ndarray  # (n_rows,): row index into `exposure`
    exposure: np.ndarray  # (n_groups, n_columns): observation time

    def __len__(self) -> int:
        return len(self.weights)

    def take(self, index: slice | np.ndarray) -> WeightedRows:
        return WeightedRows(self.counts[index], self.weights[index], self.groups[index], self.exposure)

    def iter_blocks(self, feedback: Feedback) -> Iterator[WeightedRows]:
        """Yield `BLOCK_ROWS` rows at a time, which bounds memory and cancellation latency."""
        for start in range(0, len(self), BLOCK_ROWS):
            feedback.check_cancelled()
            yield self.take(slice(start, start + BLOCK_ROWS))

    def collect_unique(
        self, get_values: Callable[[WeightedRows], np.ndarray], feedback: Feedback
    ) -> np.ndarray:
        """Return the sorted unique values of `get_values` over all blocks."""
        block_values = [pd.unique(get_values(block)) for block in self.iter_blocks(feedback)]
        return np.unique(np.concatenate(block_values))

    def sum_columns(self, feedback: Feedback) -> np.ndarray:
        return sum(block.counts.T @ block.weights for block in self.iter_blocks(feedback))

    def sum_rows(self) -> np.ndarray:
        return np.asarray(self.counts.sum(axis=1), dtype=np.int64).ravel()

    def compute_mean_exposure(self) -> np.ndarray:
        group_weights = np.bincount(self.groups, self.weights, len(self.exposure))
        return group_weights @ self.exposure / self.weights.sum()

    def get_nonzero_exposure(self) -> np.ndarray:
        """Return the exposure of each element of `counts.data`."""
        groups = np.repeat(self.groups, np.diff(self.counts.indptr))
        return self.exposure[groups, self.counts.indices]

    def compute_rates(self) -> sparse.csr_matrix:
        """Return the counts per unit of exposure."""
        rates = self.counts.astype(float)
        if (self.exposure != 1).any():
            rates.data /= self.get_nonzero_exposure()
        return rates

    def draw_sample(self, n_samples: int, rng: np.random.Generator) -> WeightedRows:
        """Draw `n_samples` occurrences without replacement; return `self` if it has no more than that."""
        cumulative_weights = np.cumsum(self.weights).astype(np.int64)
        if cumulative_weights[-1] <= n_samples:
            return self
        occurrences = rng.choice(cumulative_weights[-1], n_samples, replace=False)
        row_indices = np.searchsorted(cumulative_weights, occurrences, side="right")
        index, weights = np.unique(row_indices, return_counts=True)
        return WeightedRows(self.counts[index], weights.astype(float), self.groups[index], self.exposure)


@dataclass(frozen=True)
class FactoredMatrix:
    """The unevaluated product `left @ right` of two sparse matrices."""

    left: sparse.spmatrix
    right: sparse.spmatrix

    def __matmul__(self, dense: np.ndarray) -> np.ndarray:
        return self.left @ (self.right @ dense)

    @property
    def T(self) -> FactoredMatrix:
        return FactoredMatrix(self.right.T, self.left.T)


def deduplicate_rows(
    counts: sparse.csr_matrix,
    groups: np.ndarray | None = None,
    exposure: np.ndarray | None = None,
    feedback: Feedback = DEFAULT_FEEDBACK,
) -> tuple[WeightedRows, np.ndarray]:
    """Return the unique rows of integer `counts`, ordered by content alone, and the inverse index.

    Without `groups` and `exposure`, every count has an exposure of 1.
    """
    if groups is None or exposure is None:
        groups = np.zeros(counts.shape[0], np.int16)
        exposure = np.ones((1, counts.shape[1]))
    exposure, group_inverse = np.unique(exposure, axis=0, return_inverse=True)
    groups = group_inverse.ravel().astype(np.int16)[groups]
    hashes = _hash_rows(counts, groups, len(exposure), ProgressRange(feedback, 0, 0.2))

    # Sorting bucket by bucket gives the order of a single sort, with a cancellation check between buckets.
    bucket_bits = min((len(hashes) // CHUNK_ROWS).bit_length(), 8)
    buckets = (hashes >> np.uint64(56)).astype(np.uint8) >> (8 - bucket_bits)
    inverse = np.empty(len(hashes), np.int32)
    unique_counts = []
    unique_groups = []
    offset = 0
    for bucket in range(2**bucket_bits):
        feedback.set_progress(0.2 + 0.8 * bucket / 2**bucket_bits)
        row_indices = np.flatnonzero(buckets == bucket)
        codes, unique_hashes = pd.factorize(hashes[row_indices], sort=True)
        inverse[row_indices] = codes + offset
        representatives = np.empty(len(unique_hashes), np.int64)
        representatives[codes] = row_indices
        unique_counts.append(counts[representatives])
        unique_groups.append(groups[representatives])
        offset += len(representatives)
    rows = WeightedRows(
        counts=sparse.vstack(unique_counts, format="csr"),
        weights=np.bincount(inverse).astype(float),
        groups=np.concatenate(unique_groups),
        exposure=exposure,
    )
    return rows, inverse


def factor_into_segments(rows: WeightedRows) -> tuple[sparse.csr_matrix, WeightedRows]:
    """Split rows into column ranges; return the row-by-segment indicator and the unique segments."""
    counts = rows.counts
    n_columns = counts.shape[1]
    density = counts.nnz / (len(rows) * n_columns)
    width = next((width for width in SEGMENT_WIDTHS if width * density <= MAX_MEAN_SEGMENT_NNZ), 1)
    column_range = counts.indices // width
    is_boundary = np.concatenate([[True], column_range[1:] != column_range[:-1], [True]])
    is_boundary[counts.indptr] = True
    boundaries = np.flatnonzero(is_boundary)
    lengths = np.diff(boundaries)
    row_indptr = np.searchsorted(boundaries, counts.indptr)
    groups = np.repeat(rows.groups, np.diff(row_indptr))

    column_keys, group_keys = _create_hash_keys(n_columns, len(rows.exposure))
    hashes = np.add.reduceat(counts.data.astype(np.uint64) * column_keys[counts.indices], boundaries[:-1])
    codes, unique_hashes = pd.factorize(hashes + group_keys[groups])
    n_segments = len(unique_hashes)
    is_first = np.diff(np.maximum.accumulate(codes), prepend=-1) > 0  # codes are in order of appearance
    nonzero_mask = np.repeat(is_first, lengths)
    segment_indptr = np.concatenate([[0], lengths[is_first].cumsum()])
    segments = sparse.csr_matrix(
        (counts.data[nonzero_mask], counts.indices[nonzero_mask], segment_indptr), (n_segments, n_columns)
    )
    indicator = sparse.csr_matrix((np.ones(len(codes)), codes, row_indptr), (len(rows), n_segments))
    return indicator, WeightedRows(segments, np.ones(n_segments), groups[is_first], rows.exposure)


def build_indicator(labels: np.ndarray, n_labels: int) -> sparse.csr_matrix:
    """Return the sparse one-hot matrix of `labels`, of shape (n_samples, n_labels)."""
    n_samples = len(labels)
    return sparse.csr_matrix((np.ones(n_samples), labels, np.arange(n_samples + 1)), (n_samples, n_labels))


def _create_hash_keys(n_columns: int, n_groups: int) -> tuple[np.ndarray, np.ndarray]:
    keys = np.random.default_rng(0).integers(2**64, size=n_columns + n_groups, dtype=np.uint64)
    return keys[:n_columns], keys[n_columns:]


def _hash_rows(
    counts: sparse.csr_matrix, groups: np.ndarray, n_groups: int, feedback: Feedback
) -> np.ndarray:
    """Return 64-bit linear hashes. Among 1e7 unique rows, the probability of a collision is below 1e-5."""
    column_keys, group_keys = _create_hash_keys(counts.shape[1], n_groups)
    hashes = group_keys[groups]
    for start in range(0, len(hashes), CHUNK_ROWS):
        feedback.set_progress(start / len(hashes))
        chunk = counts[start : start + CHUNK_ROWS]
        unsigned = sparse.csr_matrix((chunk.data.astype(np.uint64), chunk.indices, chunk.indptr), chunk.shape)
        hashes[start : start + CHUNK_ROWS] += unsigned @ column_keys
    return hashes
