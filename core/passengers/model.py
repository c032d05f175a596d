"""The mixture model of weekly profiles, fitted to all cards and periods together."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ..clustering.mixture import (
    FINAL_TOLERANCE,
    MAX_ITER,
    MixtureFit,
    MixtureSolver,
    find_degenerate_components,
    fit_mixture,
    fit_mixture_path,
    replace_degenerate_components,
)
from ..clustering.mixture_data import WeightedRows, deduplicate_rows
from ..clustering.mixture_families import (
    ColumnGrouping,
    ComponentFamily,
    ComponentParameters,
    CountFamily,
    GaussianFamily,
)
from ..constants import SEED, WEEKEND
from ..exceptions import InputError
from ..feedback import DEFAULT_FEEDBACK, Feedback, ProgressRange
from ..taps.weekly_profiles import HOURS_PER_WEEK
from ..utils.formatting import format_count
from .options import DEFAULT_N_INIT, DEFAULT_SEARCH_SIZE, MAX_CLUSTERS
from .pareto import ParetoSelection, select_by_pareto_front
from .replication import CardSplitter, PatternReplicator, Replication

# A card's trips concentrate on its own hours of the day or, for a few round trips, on its own weekdays.
COLUMN_GROUPINGS = (
    ColumnGrouping(np.arange(HOURS_PER_WEEK) % 24, min_concentration=4),
    ColumnGrouping(np.arange(HOURS_PER_WEEK) // 24, min_concentration=0.1, max_mean_total=8),
)
MIN_SELECTION_SAMPLES = 20
MIN_SAMPLES_PER_CLUSTER = 4
REFINEMENT_SIZE_FACTOR = 10  # of the search sample


@dataclass(frozen=True)
class PatternModel:
    """The parameters that assign a weekly profile to a pattern."""

    method: str  # one of `options.METHODS`
    weights: np.ndarray
    components: ComponentParameters

    def predict_labels(
        self, counts: sparse.csr_matrix, periods: np.ndarray, exposure: np.ndarray
    ) -> np.ndarray:
        """Return the zero-based pattern of each row of `counts`. No row may be empty."""
        rows, inverse = deduplicate_rows(counts, periods, exposure)
        solver = MixtureSolver(_create_family(self.method, rows), rows)
        labels, _ = solver.predict_labels(self.weights, self.components)
        return labels[inverse]


@dataclass(frozen=True)
class PatternFit:
    """A fitted model, with its assignment of the unique rows and its diagnostics."""

    model: PatternModel  # patterns in order of decreasing size
    labels: np.ndarray  # zero-based
    certainty: np.ndarray  # posterior probability of the label
    mixture: MixtureFit
    replication: Replication
    pareto: ParetoSelection | None  # only if the published rule selected the number of patterns
    degenerate_labels: np.ndarray  # patterns that still consist mostly of one repeated profile


def fit_patterns(
    rows: WeightedRows,
    n_clusters: int | None = None,
    *,
    method: str = "counts",
    selection: str = "replication",
    max_clusters: int = MAX_CLUSTERS,
    n_init: int = DEFAULT_N_INIT,
    search_size: int = DEFAULT_SEARCH_SIZE,
    weekend: Sequence[int] = WEEKEND,
    split_cards: CardSplitter | None = None,
    random_state: int = SEED,
    feedback: Feedback = DEFAULT_FEEDBACK,
) -> PatternFit:
    """Search on a sample of `search_size` card-periods, then fit and assign all `rows`.

    Without `split_cards`, every card-period is taken to be a different card.
    """
    rng = np.random.default_rng(random_state)
    sample = rows.draw_sample(search_size, rng)
    _check_sample_size(sample, n_clusters)
    family = _create_family(method, rows, feedback)
    solver = MixtureSolver(family, sample, ProgressRange(feedback, 0, 0.01))
    # The halves have their own generator, so that scoring a fit does not change it.
    split_rng = np.random.default_rng([random_state, 1])

    def split_rows(_: int) -> np.ndarray:
        return split_rng.binomial(rows.weights.astype(np.int64), 0.5).astype(float)

    replicator = PatternReplicator(solver, rows, split_cards or split_rows, weekend, split_rng)
    max_components = min(max_clusters, int(solver.n_samples) // MIN_SAMPLES_PER_CLUSTER)
    pareto = None
    if n_clusters is None and selection == "replication":
        split_count = (n_init + 1) // 2
        fit, replication = replicator.select_fit(
            max_components, split_count, ProgressRange(feedback, 0.01, 0.6)
        )
        n_clusters = replication.n_clusters
    else:
        candidates = []
        if n_clusters is None:
            fits = fit_mixture_path(solver, max_components, rng, ProgressRange(feedback, 0.01, 0.3))
            pareto = select_by_pareto_front(solver, fits, ProgressRange(feedback, 0.3, 0.35))
            n_clusters = pareto.n_clusters
            candidates.append(fits[n_clusters - 1])
        search_stage = ProgressRange(feedback, 0.35 if pareto else 0.01, 0.5)
        fit = fit_mixture(solver, n_clusters, n_init, rng, candidates, search_stage)
        replication = replicator.score_count(n_clusters, ProgressRange(feedback, 0.5, 0.6))

    # Most iterations towards the optimum are far cheaper on an intermediate sample.
    refinement_size = REFINEMENT_SIZE_FACTOR * search_size
    if rows.weights.sum() > 2 * refinement_size:
        solver = MixtureSolver(
            family, rows.draw_sample(refinement_size, rng), ProgressRange(feedback, 0.6, 0.61)
        )
        fit = solver.run_em(fit.statistics, FINAL_TOLERANCE, MAX_ITER, ProgressRange(feedback, 0.61, 0.65))
    if sample is not rows:
        solver = MixtureSolver(family, rows, ProgressRange(feedback, 0.65, 0.7))
    fit = solver.run_em(fit.statistics, FINAL_TOLERANCE, MAX_ITER, ProgressRange(feedback, 0.7, 0.97))
    fit = replace_degenerate_components(solver, fit, ProgressRange(feedback, 0.97, 0.97))
    labels, certainty = solver.predict_labels(fit.weights, fit.components, ProgressRange(feedback, 0.97, 1))

    sizes = np.bincount(labels, rows.weights, n_clusters)
    order = np.argsort(-sizes, kind="stable")
    nonempty = order[sizes[order] > 0]
    components = ComponentParameters(
        fit.components.means[:, nonempty], fit.components.dispersion[:, nonempty]
    )
    labels = np.argsort(order).astype(np.int16)[labels]
    return PatternFit(
        model=PatternModel(method, fit.weights[nonempty], components),
        labels=labels,
        certainty=certainty,
        mixture=fit,
        replication=replication,
        pareto=pareto,
        degenerate_labels=find_degenerate_components(rows, labels, len(nonempty)),
    )


def _create_family(method: str, rows: WeightedRows, feedback: Feedback = DEFAULT_FEEDBACK) -> ComponentFamily:
    return GaussianFamily(rows) if method == "gaussian" else CountFamily(rows, COLUMN_GROUPINGS, feedback)


def _check_sample_size(rows: WeightedRows, n_clusters: int | None) -> None:
    min_unique_rows = n_clusters or 2
    if len(rows) < min_unique_rows:
        hint = "Import more taps, or lower `n_clusters`." if n_clusters else "Import more taps."
        raise InputError(
            f"The cards have only {format_count(len(rows), 'distinct weekly profile')}, too few for "
            f"{min_unique_rows} patterns. {hint}"
        )
    n_samples = rows.weights.sum()
    if n_clusters is None and n_samples < MIN_SELECTION_SAMPLES:
        raise InputError(
            f"Selecting the number of patterns takes at least {MIN_SELECTION_SAMPLES} cards; got "
            f"{n_samples:,.0f}. Import more taps, or set `n_clusters`."
        )
