"""The published rule for the number of patterns: a compromise between AIC and Calinski-Harabasz."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..clustering.metrics import compute_variance_ratio
from ..clustering.mixture import MixtureFit, MixtureSolver
from ..clustering.mixture_data import build_indicator
from ..feedback import DEFAULT_FEEDBACK, Feedback, ProgressRange

TIE_TOLERANCE = 1e-9


@dataclass(frozen=True)
class ParetoSelection:
    """The selected number of patterns, and the scores of every candidate."""

    n_clusters: int
    tied_counts: list[int]  # the other numbers with the same score
    # By number of patterns: aic, ch, gain, converged, on_front, scaled_aic and scaled_ch (of 1/CH). The
    # scaled scores are NaN for unconverged fits and for the two that the published rule drops.
    scores: pd.DataFrame


def select_by_pareto_front(
    solver: MixtureSolver, fits: Sequence[MixtureFit], feedback: Feedback = DEFAULT_FEEDBACK
) -> ParetoSelection:
    """Select from `fits`, which have 1, 2, 3 … components. One component is never a candidate."""
    scores = pd.DataFrame(
        {
            "aic": [fit.aic for fit in fits],
            "ch": compute_calinski_harabasz(solver, fits, feedback),
            "gain": np.diff([fit.log_likelihood for fit in fits], prepend=np.nan),
            "converged": [fit.converged for fit in fits],
        },
        index=[fit.n_components for fit in fits],
    )
    scores = scores.iloc[1:]
    candidates = scores[scores["converged"]] if scores["converged"].any() else scores
    scores = scores.join(compute_pareto_front(candidates["aic"], candidates["ch"]))
    scores["on_front"] = scores["on_front"].eq(True)
    n_clusters, *tied_counts = find_pareto_compromises(scores)
    return ParetoSelection(n_clusters, tied_counts, scores)


def compute_pareto_front(aic: pd.Series, ch: pd.Series) -> pd.DataFrame:
    """Drop the worst fit by each criterion, scale both to [0, 1], and mark the non-dominated fits."""
    criteria = pd.DataFrame({"scaled_aic": aic, "scaled_ch": 1 / ch.fillna(0).clip(1e-300)})
    remaining = criteria.drop(criteria.idxmax())
    if remaining.empty:
        remaining = criteria
    scaled = ((remaining - remaining.min()) / (remaining.max() - remaining.min())).fillna(0)
    points = scaled.to_numpy()
    is_no_better = (points[:, None] >= points).all(axis=2)
    is_worse = (points[:, None] > points).any(axis=2)
    is_dominated = (is_no_better & is_worse).any(axis=1)
    return scaled.reindex(aic.index).assign(on_front=aic.index.isin(scaled.index[~is_dominated]))


def find_pareto_compromises(scores: pd.DataFrame) -> list[int]:
    """Return the points of the front furthest from the worst values (Lin et al. 2022), smallest first."""
    scaled = scores.loc[scores["on_front"], ["scaled_aic", "scaled_ch"]]
    distances = ((1 - scaled) ** 2).sum(axis=1)
    return distances.index[distances >= distances.max() - TIE_TOLERANCE].tolist()


def compute_calinski_harabasz(
    solver: MixtureSolver, fits: Sequence[MixtureFit], feedback: Feedback = DEFAULT_FEEDBACK
) -> list[float]:
    """Return the index of each fit's partition. scikit-learn's takes neither sparse rows nor weights."""
    rates = solver.rows.compute_rates()
    weights = solver.rows.weights
    weighted_rates = rates.multiply(weights[:, None]).tocsr()
    sum_of_squares = weighted_rates.multiply(rates).sum()

    def compute_inertia(labels: np.ndarray) -> float:
        sums = (build_indicator(labels, labels.max() + 1).T @ weighted_rates).toarray()
        sizes = np.maximum(np.bincount(labels, weights), 1)
        return max(sum_of_squares - ((sums**2).sum(axis=1) / sizes).sum(), 0)

    total_inertia = compute_inertia(np.zeros(len(weights), int))
    scores = []
    for index, fit in enumerate(fits):
        stage = ProgressRange(feedback, index / len(fits), (index + 1) / len(fits))
        labels, _ = solver.predict_labels(fit.weights, fit.components, stage)
        scores.append(
            compute_variance_ratio(
                total_inertia, compute_inertia(labels), int(solver.n_samples), fit.n_components
            )
        )
    return scores
