"""Model selection for hierarchical clustering: the number of clusters, and sensitivity to the linkage."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import cophenet
from scipy.spatial.distance import squareform

from ..feedback import DEFAULT_FEEDBACK, Feedback
from . import hierarchical
from .labels import relabel_by_appearance
from .metrics import compute_adjusted_rand, compute_silhouette_score

MAX_SCORED_SAMPLES = 1500
MAX_AUTO_CLUSTERS = 12
# A cluster below either threshold counts as a group of outliers.
MIN_CLUSTER_FRACTION = 0.02
MIN_CLUSTER_SIZE = 3


class DendrogramScorer:
    """Scores cuts and linkages on a fixed subsample of at most `MAX_SCORED_SAMPLES` rows of `data`."""

    def __init__(
        self, data: np.ndarray, measure: str, power: float, feedback: Feedback = DEFAULT_FEEDBACK
    ) -> None:
        self.measure = measure
        self.sample_indices = np.sort(np.random.default_rng(0).permutation(len(data))[:MAX_SCORED_SAMPLES])
        self.subsample = data[self.sample_indices]
        self._distances = hierarchical.compute_distance_matrix(self.subsample, measure, power, feedback)
        self._silhouette_cache: dict[bytes, float] = {}

    def score_cuts(
        self, linkage_matrix: np.ndarray, n_distinct: int, n_clusters: int | None = None
    ) -> dict[int, float]:
        """Return the silhouette for each candidate count, given `n_distinct` rows, and for `n_clusters`."""
        cluster_counts = list_cluster_counts(len(linkage_matrix) + 1, n_distinct, n_clusters)
        cuts = hierarchical.cut_linkage_many(linkage_matrix, cluster_counts)[:, self.sample_indices]
        return dict(zip(cluster_counts, map(self.score_partition, cuts), strict=True))

    def compare_linkages(self, labels: np.ndarray, feedback: Feedback = DEFAULT_FEEDBACK) -> pd.DataFrame:
        """Return a row of scores for each compatible linkage, cut into as many clusters as `labels` has."""
        distances = squareform(self._distances, checks=False)
        normalized_distances = _center_and_normalize(distances)
        n_clusters = int(labels.max()) + 1
        scores = {}
        for linkage in hierarchical.LINKAGES:
            if not hierarchical.is_compatible(linkage, self.measure):
                continue
            feedback.check_cancelled()
            is_squared = linkage in hierarchical.EUCLIDEAN_LINKAGES and self.measure == "sqeuclidean"
            linkage_matrix = hierarchical.compute_linkage_from_condensed(
                np.sqrt(distances) if is_squared else distances, linkage
            )
            cophenetic_distances = cophenet(linkage_matrix)
            if is_squared:
                cophenetic_distances **= 2
            cut_labels = hierarchical.cut_linkage(linkage_matrix, n_clusters)
            correlation = _center_and_normalize(cophenetic_distances) @ normalized_distances
            scores[linkage] = self.compare_partition(labels, cut_labels, correlation)
        return pd.DataFrame.from_dict(scores, orient="index")

    def compare_partition(
        self, labels: np.ndarray, subsample_labels: np.ndarray, cophenetic_correlation: float = np.nan
    ) -> dict[str, float]:
        """Return the scores of a partition of the subsample, against the `labels` of all rows."""
        cluster_sizes = np.bincount(subsample_labels)
        return {
            "adjusted_rand": compute_adjusted_rand(labels[self.sample_indices], subsample_labels),
            "silhouette": self.score_partition(subsample_labels),
            "cophenetic_correlation": cophenetic_correlation,
            "largest_fraction": cluster_sizes.max() / len(subsample_labels),
            "singleton_count": int((cluster_sizes == 1).sum()),
        }

    def score_partition(self, labels: np.ndarray) -> float:
        """Return the silhouette of subsample labels. Linkages often agree, so each partition is cached."""
        key = relabel_by_appearance(labels).tobytes()
        if key not in self._silhouette_cache:
            self._silhouette_cache[key] = compute_silhouette_score(self._distances, labels)
        return self._silhouette_cache[key]


def list_cluster_counts(n_samples: int, n_distinct: int, n_clusters: int | None = None) -> list[int]:
    """Return the candidate numbers of clusters, with `n_clusters` if it is given."""
    max_clusters = min(MAX_AUTO_CLUSTERS, n_distinct, n_samples // 2)
    return sorted({2, *range(2, max_clusters + 1), n_clusters or 2})


def select_n_clusters(linkage_matrix: np.ndarray, silhouettes: Mapping[int, float]) -> int:
    """Apply `select_partition` to the cuts of a dendrogram."""
    return select_partition(hierarchical.cut_linkage_many(linkage_matrix, list(silhouettes)), silhouettes)


def select_partition(partitions: Iterable[np.ndarray], silhouettes: Mapping[int, float]) -> int:
    """Return the count with the highest silhouette, among `partitions` with two or more non-trivial clusters.

    One that only splits off a few outliers scores high, so it is eligible only if all are like that.
    """
    cluster_counts = list(silhouettes)
    scores = np.nan_to_num(list(silhouettes.values()), nan=-1)
    is_eligible = np.array([_count_nontrivial_clusters(labels) >= 2 for labels in partitions])
    if is_eligible.any():
        scores[~is_eligible] = -np.inf
    return cluster_counts[scores.argmax()]


def _count_nontrivial_clusters(labels: np.ndarray) -> int:
    min_size = max(MIN_CLUSTER_FRACTION * len(labels), MIN_CLUSTER_SIZE)
    return int(np.count_nonzero(np.bincount(labels) >= min_size))


def _center_and_normalize(values: np.ndarray) -> np.ndarray:
    """Return the centred unit vector, whose dot products are Pearson's r, or NaN if `values` is constant."""
    if np.ptp(values) == 0:
        return np.full(len(values), np.nan)
    centered = values - values.mean()
    centered /= np.linalg.norm(centered)
    return centered
