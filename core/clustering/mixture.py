"""Expectation-maximisation (EM) for mixtures on sparse counts, and the search over its local optima.

A family maps each row to sparse features in which a component's log density is linear. An iteration
(Dempster, Laird and Rubin 1977) is then two sparse products over the unique rows. A component's sufficient
statistics are its size followed by its sum of each feature, so adding them merges two components. Arrays
that describe components have one column for each.

scikit-learn has no count mixture, and its `GaussianMixture` takes neither sparse input nor sample weights.
From the same start, this EM gives its result 29 times faster on 100,000 simulated rows of 168 counts and 7.8
times faster on 47,757 real ones (benchmarks `mixture-week` and `mixture-transdev`). At 19 million rows, its
dense input alone would take 25 GB.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.special import xlogy

from ..feedback import DEFAULT_FEEDBACK, Feedback, ProgressRange
from ..utils.threads import MAX_THREADS, Map, open_thread_map
from .mixture_data import BLOCK_ROWS, FactoredMatrix, WeightedRows
from .mixture_families import ComponentFamily, ComponentParameters

# Tolerances apply to the change in mean log-likelihood per sample.
INIT_TOLERANCE = 3e-3
SEARCH_TOLERANCE = 3e-4
FINAL_TOLERANCE = 1e-6
MAX_ITER = 500
INIT_SAMPLE_SIZE = 8000
ENTROPY_SAMPLE_SIZE = 4096
EXTRA_INIT_COMPONENTS = 6
SMALL_COMPONENT_FRACTION = 0.001
MIN_LOG_DENSITY = -80.0  # exp() is slow below this, and the result changes no sum
MIN_FACTORED_DENSITY = 1e-280
MIN_COMPONENT_SIZE = 1e-12


@dataclass(frozen=True)
class MixtureFit:
    """The result of one EM run."""

    weights: np.ndarray  # mixing proportions
    components: ComponentParameters
    statistics: np.ndarray  # sufficient statistics from the last E step
    log_likelihood: float
    aic: float
    bic: float
    n_iter: int
    converged: bool

    @property
    def n_components(self) -> int:
        return len(self.weights)


class MixtureSolver:
    """EM for `family` on `rows`, which are the rows that the family was built from or a subset of them."""

    def __init__(
        self, family: ComponentFamily, rows: WeightedRows, feedback: Feedback = DEFAULT_FEEDBACK
    ) -> None:
        self.family = family
        self.rows = rows
        self.n_samples = float(rows.weights.sum())
        # Larger blocks share more segments, but every thread needs blocks to work on.
        self._block_size = 2 * BLOCK_ROWS if len(rows) > 2 * MAX_THREADS * BLOCK_ROWS else BLOCK_ROWS
        self._blocks: list[_Block] = []
        offsets = range(0, len(rows), self._block_size)
        with open_thread_map(len(offsets)) as thread_map:
            for block in thread_map(self._build_block, offsets):
                feedback.set_progress(len(self._blocks) / len(offsets))
                self._blocks.append(block)

    @cached_property
    def entropy_sample(self) -> MixtureSolver:
        """A single-block random sample. The first block is biased, as a few rows hold most of the weight."""
        return MixtureSolver(
            self.family, self.rows.draw_sample(ENTROPY_SAMPLE_SIZE, np.random.default_rng(0))
        )

    def run_em(
        self, statistics: np.ndarray, tolerance: float, max_iter: int, feedback: Feedback = DEFAULT_FEEDBACK
    ) -> MixtureFit:
        """Iterate from `statistics` until the mean log-likelihood changes by less than `tolerance`."""
        previous_log_likelihood = -np.inf
        components = None
        with open_thread_map(len(self._blocks)) as thread_map:
            for n_iter in range(max_iter + 1):
                weights = statistics[0] / statistics[0].sum()
                components = self.m_step(statistics, components)
                coefficients = self._compute_coefficients(weights, components)
                progress = n_iter / (n_iter + 10)  # the final iteration count is unknown
                stage = ProgressRange(feedback, progress, progress)
                statistics, log_likelihood = self._e_step(coefficients, thread_map, stage)
                converged = abs(log_likelihood - previous_log_likelihood) < tolerance * self.n_samples
                if converged:
                    break
                previous_log_likelihood = log_likelihood
        assert components is not None  # nosec B101
        n_parameters = len(weights) * (self.family.n_parameters + 1) - 1
        aic = 2 * n_parameters - 2 * log_likelihood
        bic = n_parameters * np.log(self.n_samples) - 2 * log_likelihood
        return MixtureFit(weights, components, statistics, log_likelihood, aic, bic, n_iter, converged)

    def m_step(
        self, statistics: np.ndarray, warm_start: ComponentParameters | None = None
    ) -> ComponentParameters:
        return self.family.m_step(np.maximum(statistics[0], MIN_COMPONENT_SIZE), statistics[1:], warm_start)

    def compute_statistics(self, labels: np.ndarray, n_components: int) -> np.ndarray:
        """Return the sufficient statistics of the hard partition `labels`."""
        block_labels = np.split(labels, range(self._block_size, len(labels), self._block_size))
        component_indices = np.arange(n_components)[:, None]
        statistics = [
            block.compute_statistics((label_block == component_indices) * block.weights)
            for block, label_block in zip(self._blocks, block_labels, strict=True)
        ]
        return np.sum(statistics, axis=0)

    def iter_responsibilities(
        self, weights: np.ndarray, components: ComponentParameters
    ) -> Iterator[np.ndarray]:
        """Yield each block's posterior probabilities, of shape (n_components, n_block_rows)."""
        coefficients = self._compute_coefficients(weights, components)
        for block in self._blocks:
            densities, _ = block.compute_densities(coefficients)
            yield densities / densities.sum(axis=0)

    def predict_labels(
        self, weights: np.ndarray, components: ComponentParameters, feedback: Feedback = DEFAULT_FEEDBACK
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's most probable component, and its posterior probability."""
        labels = []
        probabilities = []
        for index, responsibilities in enumerate(self.iter_responsibilities(weights, components)):
            feedback.set_progress(index / len(self._blocks))
            labels.append(responsibilities.argmax(axis=0).astype(np.int16))
            probabilities.append(responsibilities.max(axis=0).astype(np.float32))
        return np.concatenate(labels), np.concatenate(probabilities)

    def score_fit(self, fit: MixtureFit) -> float:
        """Return the mean log-likelihood of these rows under `fit`, which may come from other rows."""
        coefficients = self._compute_coefficients(fit.weights, fit.components)
        return self._e_step(coefficients, map, DEFAULT_FEEDBACK)[1] / self.n_samples

    def _build_block(self, offset: int) -> _Block:
        rows = self.rows.take(slice(offset, offset + self._block_size))
        features = self.family.build_features(rows)
        return _Block(features, features.T, rows.weights, self.family.compute_log_constant(rows))

    def _compute_coefficients(self, weights: np.ndarray, components: ComponentParameters) -> np.ndarray:
        coefficients = np.ascontiguousarray(self.family.compute_coefficients(components))
        coefficients[0] += np.log(np.maximum(weights, MIN_COMPONENT_SIZE))
        return coefficients

    def _e_step(
        self, coefficients: np.ndarray, thread_map: Map, feedback: Feedback
    ) -> tuple[np.ndarray, float]:
        statistics = np.zeros_like(coefficients)
        log_likelihood = sum(block.log_constant for block in self._blocks)
        block_results = thread_map(lambda block: block.e_step(coefficients), self._blocks)
        for block_statistics, block_log_likelihood in block_results:
            feedback.check_cancelled()
            statistics += block_statistics
            log_likelihood += float(block_log_likelihood)
        return statistics, log_likelihood


@dataclass(frozen=True)
class _Block:
    features: sparse.csr_matrix | FactoredMatrix
    transposed_features: sparse.csc_matrix | FactoredMatrix
    weights: np.ndarray
    log_constant: float

    def compute_densities(self, coefficients: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the component densities divided by a scale for each row, and the log of that scale."""
        # With components on the first axis, NumPy's loops run along the rows and are several times faster.
        scores = np.add((self.features @ coefficients[1:]).T, coefficients[0][:, None], order="C")
        log_scale = scores.max(axis=0) + 1  # exp() is slower where some scores are exactly 0
        scores -= log_scale
        np.maximum(scores, MIN_LOG_DENSITY, out=scores)
        return np.exp(scores, out=scores), log_scale

    def compute_statistics(self, responsibilities: np.ndarray) -> np.ndarray:
        feature_sums = self.transposed_features @ np.ascontiguousarray(responsibilities.T)
        return np.vstack([responsibilities.sum(axis=1), feature_sums])

    def e_step(self, coefficients: np.ndarray) -> tuple[np.ndarray, float]:
        """Return the sufficient statistics, and the log-likelihood without `log_constant`."""
        if self._factored_block is not None:
            result = self._factored_block.e_step(coefficients)
            if result is not None:
                return result
        densities, log_scale = self.compute_densities(coefficients)
        row_densities = densities.sum(axis=0)
        densities *= self.weights / row_densities
        log_likelihood = ((np.log(row_densities) + log_scale) * self.weights).sum()
        return self.compute_statistics(densities), log_likelihood

    @cached_property
    def _factored_block(self) -> _FactoredBlock | None:
        if not isinstance(self.features, FactoredMatrix):
            return None
        n_rows, n_segments = self.features.left.shape
        if n_segments > n_rows / 2 or not self.features.left.getnnz(1).all():
            return None
        return _FactoredBlock(self.features, self.weights)


class _FactoredBlock:
    """An E step that calls exp(), otherwise a third of the time, once per unique segment and not per row."""

    def __init__(self, features: FactoredMatrix, weights: np.ndarray) -> None:
        # With the longest rows first, the rows that have an nth segment are a contiguous slice.
        order = np.argsort(-np.diff(features.left.indptr).astype(np.int16), kind="stable")
        indicator = features.left[order]
        lengths = np.diff(indicator.indptr)
        offsets = indicator.indptr[:-1]
        self._nth_segments = [indicator.indices[offsets[lengths > nth] + nth] for nth in range(lengths[0])]
        self._segment_features = features.right
        self._transposed_features = FactoredMatrix(indicator, features.right).T
        self._weights = weights[order]
        self._segment_weights = indicator.T @ self._weights

    def e_step(self, coefficients: np.ndarray) -> tuple[np.ndarray, float] | None:
        """Return the same as `_Block.e_step`, or None if a row's density underflows."""
        scores = np.ascontiguousarray((self._segment_features @ coefficients[1:]).T)
        max_scores = scores.max(axis=0)
        factors = np.ascontiguousarray(np.exp(scores - max_scores).T)
        max_intercept = coefficients[0].max()
        densities = (factors * np.exp(coefficients[0] - max_intercept)).take(self._nth_segments[0], axis=0)
        for segments in self._nth_segments[1:]:
            densities[: len(segments)] *= factors.take(segments, axis=0)
        row_densities = np.einsum("rk->r", densities)
        if row_densities.min() < MIN_FACTORED_DENSITY:
            return None
        densities *= (self._weights / row_densities)[:, None]
        row_terms = (np.log(row_densities) + max_intercept) * self._weights
        segment_terms = max_scores * self._segment_weights
        statistics = np.vstack([np.einsum("rk->k", densities), self._transposed_features @ densities])
        return statistics, row_terms.sum() + segment_terms.sum()


def fit_mixture_path(
    solver: MixtureSolver,
    max_components: int,
    rng: np.random.Generator,
    feedback: Feedback = DEFAULT_FEEDBACK,
) -> list[MixtureFit]:
    """Fit 1 to `max_components` components, each initialised by one merge in the next larger fit."""
    statistics = init_statistics(solver, max_components + EXTRA_INIT_COMPONENTS, rng)
    statistics = _reduce_components(solver, statistics, max_components, ProgressRange(feedback, 0, 0.2))
    fits: list[MixtureFit] = []
    for n_components in range(max_components, 0, -1):
        if fits:
            statistics = merge_components(fits[-1], rank_merges(solver, fits[-1])[:1])
        start, end = (1 - 0.8 * (count / max_components) ** 2 for count in (n_components, n_components - 1))
        fits.append(
            solver.run_em(statistics, SEARCH_TOLERANCE, MAX_ITER, ProgressRange(feedback, start, end))
        )
    return fits[::-1]


def fit_mixture(
    solver: MixtureSolver,
    n_components: int,
    n_init: int,
    rng: np.random.Generator,
    candidates: Sequence[MixtureFit] = (),
    feedback: Feedback = DEFAULT_FEEDBACK,
) -> MixtureFit:
    """Return the most likely of `candidates`, `n_init` initialisations, and recombinations of the best.

    An initialisation has extra components, and merges them pairwise. A recombination pools the components of
    two fits and merges them likewise.
    """

    def reduce_and_fit(init_solver: MixtureSolver, statistics: np.ndarray, step: int) -> MixtureFit:
        stage = ProgressRange(feedback, step / (2 * n_init), (step + 1) / (2 * n_init))
        statistics = _reduce_components(init_solver, statistics, n_components, ProgressRange(stage, 0, 0.5))
        return solver.run_em(statistics, SEARCH_TOLERANCE, MAX_ITER, ProgressRange(stage, 0.5, 1))

    fits = list(candidates)
    n_init_components = n_components + max(n_components // 2, EXTRA_INIT_COMPONENTS)
    for step in range(n_init):
        sample_solver = MixtureSolver(solver.family, solver.rows.draw_sample(INIT_SAMPLE_SIZE, rng))
        fits.append(
            reduce_and_fit(sample_solver, init_statistics(sample_solver, n_init_components, rng), step)
        )
    best_fit, *other_fits = sorted(fits, key=lambda fit: -fit.log_likelihood)
    for step, other_fit in enumerate(other_fits[: n_init // 2], n_init):
        recombined = reduce_and_fit(solver, np.hstack([best_fit.statistics, other_fit.statistics]), step)
        if recombined.log_likelihood > best_fit.log_likelihood:
            best_fit = recombined
    return best_fit


def replace_degenerate_components(
    solver: MixtureSolver, fit: MixtureFit, feedback: Feedback = DEFAULT_FEEDBACK
) -> MixtureFit:
    """Remove each component that has collapsed onto one row, split another in its stead, and refit.

    Rows with a total of 1 have thousands of duplicates, so a surplus component loses no likelihood on one.
    """
    rows = solver.rows
    stage = ProgressRange(feedback, 0, 0)
    for _ in range(fit.n_components):
        labels, _ = solver.predict_labels(fit.weights, fit.components, stage)
        degenerate = find_degenerate_components(rows, labels, fit.n_components)
        if not len(degenerate):
            break
        totals = rows.sum_rows()
        excess_counts = rows.weights * (totals - 1)
        split_rows = np.flatnonzero(labels == np.bincount(labels, excess_counts).argmax())
        if not excess_counts[split_rows].any():
            break
        freed_label = degenerate[0]
        singleton_weights = np.bincount(labels, rows.weights * (totals == 1), fit.n_components)
        singleton_weights[freed_label] = -1
        labels[labels == freed_label] = singleton_weights.argmax()
        upper_half = np.argsort(totals[split_rows], kind="stable")[len(split_rows) // 2 :]
        labels[split_rows[upper_half]] = freed_label
        fit = solver.run_em(
            solver.compute_statistics(labels, fit.n_components), FINAL_TOLERANCE, MAX_ITER, stage
        )
    return fit


def find_degenerate_components(rows: WeightedRows, labels: np.ndarray, n_components: int) -> np.ndarray:
    """Return the components with most weight on one row: one with a total of 1, or any if they are small."""
    counts = rows.counts
    singletons = np.flatnonzero(np.diff(counts.indptr) == 1)
    singletons = singletons[counts.data[counts.indptr[singletons]] == 1]
    singleton_columns = counts.indices[counts.indptr[singletons]]
    singleton_weights = np.zeros((n_components, counts.shape[1]))
    np.add.at(singleton_weights, (labels[singletons], singleton_columns), rows.weights[singletons])
    max_row_weights = singleton_weights.max(axis=1)
    sizes = np.bincount(labels, rows.weights, n_components)
    is_small = sizes < SMALL_COMPONENT_FRACTION * sizes.sum()
    small_component_rows = np.flatnonzero(is_small[labels])
    np.maximum.at(max_row_weights, labels[small_component_rows], rows.weights[small_component_rows])
    return np.flatnonzero(max_row_weights > sizes / 2)


def init_statistics(solver: MixtureSolver, n_components: int, rng: np.random.Generator) -> np.ndarray:
    """Initialise each component halfway between a random row and the mean row."""
    rows = solver.rows
    total_counts = rows.weights * rows.sum_rows()
    seed_indices = rng.choice(
        len(rows), n_components, replace=len(rows) < n_components, p=total_counts / total_counts.sum()
    )
    seed_features = solver.family.build_features(rows.take(seed_indices)).T @ np.eye(n_components)
    seed_statistics = np.vstack([np.ones(n_components), seed_features])
    mean_statistics = solver.compute_statistics(np.zeros(len(rows), int), 1) / solver.n_samples
    return (seed_statistics + mean_statistics) * solver.n_samples / (2 * n_components)


def _reduce_components(
    solver: MixtureSolver, statistics: np.ndarray, n_components: int, feedback: Feedback
) -> np.ndarray:
    """Alternate EM and pairwise merges until `statistics` has `n_components` columns."""
    n_steps = statistics.shape[1] - n_components + 1
    for step in range(n_steps):
        stage = ProgressRange(feedback, step / n_steps, (step + 1) / n_steps)
        fit = solver.run_em(statistics, INIT_TOLERANCE, MAX_ITER, stage)
        statistics = fit.statistics
        if fit.n_components > n_components:
            statistics = merge_components(fit, rank_merges(solver, fit)[:1])
    return statistics


def merge_components(fit: MixtureFit, pairs: Sequence[tuple[int, int]]) -> np.ndarray:
    """Return the statistics of `fit`, with each of the disjoint `pairs` merged into a column at the end."""
    indices = np.array(pairs)
    unmerged = np.delete(fit.statistics, indices.ravel(), axis=1)
    return np.hstack([unmerged, fit.statistics[:, indices].sum(axis=2)])


def rank_merges(solver: MixtureSolver, fit: MixtureFit) -> list[tuple[int, int]]:
    """Return all pairs of components, in ascending order of the log-likelihood that their merge loses."""
    if fit.n_components == 1:
        return []
    first, second = np.triu_indices(fit.n_components, 1)
    merged = fit.statistics[:, first] + fit.statistics[:, second]
    separate = _compute_complete_log_likelihood(solver, fit.statistics)
    losses = separate[first] + separate[second] - _compute_complete_log_likelihood(solver, merged)

    # A merge also loses the entropy of the assignment between the two components.
    sample = solver.entropy_sample
    responsibilities = (
        next(sample.iter_responsibilities(fit.weights, fit.components)).astype(np.float32) + 1e-20
    )
    weights = (sample.rows.weights * solver.n_samples / sample.n_samples).astype(np.float32)

    def compute_entropy(probabilities: np.ndarray) -> np.ndarray:
        return -np.einsum("kr,r->k", probabilities * np.log(probabilities), weights)

    entropy = compute_entropy(responsibilities)
    merged_entropy = compute_entropy(responsibilities[first] + responsibilities[second])
    order = np.argsort(losses + entropy[first] + entropy[second] - merged_entropy, kind="stable")
    return list(zip(first[order].tolist(), second[order].tolist(), strict=True))


def _compute_complete_log_likelihood(solver: MixtureSolver, statistics: np.ndarray) -> np.ndarray:
    coefficients = solver.family.compute_coefficients(solver.m_step(statistics))
    return (coefficients * statistics).sum(axis=0) + xlogy(statistics[0], statistics[0])
