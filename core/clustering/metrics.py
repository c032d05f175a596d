"""Internal validity indices of one clustering, and agreement indices between two.

`distances` has shape (n_samples, n_samples) and `data` has shape (n_samples, n_features). Samples labelled -1
are excluded. An undefined index, as most are for one cluster, is NaN where scikit-learn would raise.

scikit-learn is imported on first use, because the import takes most of a second.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .labels import compute_centroids, relabel_by_appearance


def compute_silhouette_samples(distances: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return each sample's silhouette coefficient: 0 in a singleton cluster, NaN if unassigned."""
    from sklearn import config_context
    from sklearn.metrics import silhouette_samples

    labels = np.asarray(labels)
    is_assigned = labels >= 0
    assigned_labels = labels[is_assigned]
    n_clusters = len(np.unique(assigned_labels))
    coefficients = np.full(len(labels), np.nan)
    if n_clusters < 2:
        return coefficients
    if n_clusters == len(assigned_labels):
        coefficients[is_assigned] = 0
        return coefficients
    if not is_assigned.all():
        distances = distances[np.ix_(is_assigned, is_assigned)]
    with config_context(assume_finite=True):  # skips two scans of `distances` in every call
        coefficients[is_assigned] = silhouette_samples(distances, assigned_labels, metric="precomputed")
    return coefficients


def compute_silhouette_score(distances: np.ndarray, labels: np.ndarray) -> float:
    """Return the mean silhouette coefficient; higher is better."""
    coefficients = compute_silhouette_samples(distances, labels)[np.asarray(labels) >= 0]
    return float(coefficients.mean()) if len(coefficients) else np.nan


def compute_calinski_harabasz(data: np.ndarray, labels: np.ndarray) -> float:
    """Return the ratio of between-cluster to within-cluster variance; higher is better."""
    from sklearn.metrics import calinski_harabasz_score

    data, labels = _drop_unassigned(data, labels)
    if not 1 < labels.max(initial=-1) + 1 < len(labels):
        return np.nan
    score = float(calinski_harabasz_score(data, labels))
    # For zero within-cluster variance scikit-learn returns 1, which would rank a perfect fit last.
    return np.inf if score == 1 and compute_within_ss(data, labels) == 0 else score


def compute_variance_ratio(total_ss: float, within_ss: float, n_samples: int, n_clusters: int) -> float:
    """Return the Calinski-Harabasz index from sums of squares, for weighted, sparse or fitted data."""
    if not 1 < n_clusters < n_samples:
        return np.nan
    if within_ss == 0:
        return np.inf
    between_variance = (total_ss - within_ss) / (n_clusters - 1)
    within_variance = within_ss / (n_samples - n_clusters)
    return between_variance / within_variance


def compute_davies_bouldin(data: np.ndarray, labels: np.ndarray) -> float:
    """Return the mean similarity of each cluster to its most similar cluster; lower is better."""
    from sklearn.metrics import davies_bouldin_score

    data, labels = _drop_unassigned(data, labels)
    n_clusters = labels.max(initial=-1) + 1
    if n_clusters < 2:
        return np.nan
    if n_clusters == len(labels):
        return 0.0
    return float(davies_bouldin_score(data, labels))


def compute_dunn_index(distances: np.ndarray, labels: np.ndarray) -> float:
    """Return the minimum between-cluster distance over the maximum cluster diameter; higher is better."""
    both_assigned = (labels >= 0)[:, None] & (labels >= 0)
    same_cluster = labels[:, None] == labels
    max_diameter = distances.max(where=both_assigned & same_cluster, initial=0)
    min_separation = distances.min(where=both_assigned & ~same_cluster, initial=np.inf)
    if max_diameter == 0 or min_separation == np.inf:
        return np.nan
    return float(min_separation / max_diameter)


def find_nearest_neighbors(distances: np.ndarray, n_neighbors: int = 10) -> np.ndarray:
    """Return the indices of each sample's nearest other samples, by increasing distance."""
    # A stable sort breaks ties by index, as R's clValid does. scikit-learn leaves their order unspecified.
    off_diagonal = distances + np.diag(np.full(len(distances), np.inf))
    return np.argsort(off_diagonal, axis=1, kind="stable")[:, : min(n_neighbors, len(distances) - 1)]


def compute_connectivity(neighbors: np.ndarray, labels: np.ndarray) -> float:
    """Return the sum of 1/j over each sample's j-th neighbours in other clusters; lower is better."""
    neighbor_labels = labels[neighbors]
    sample_labels = labels[:, None]
    in_other_cluster = (neighbor_labels != sample_labels) & (neighbor_labels >= 0) & (sample_labels >= 0)
    ranks = np.arange(1, neighbors.shape[1] + 1)
    return float((in_other_cluster / ranks).sum())


def compute_within_ss(data: np.ndarray, labels: np.ndarray) -> float:
    """Return the sum of squared distances from each sample to its cluster's centroid."""
    data, labels = _drop_unassigned(data, labels)
    residuals = compute_centroids(data, labels)[labels]
    residuals -= data
    return float(np.einsum("ij,ij->i", residuals, residuals).sum())


def find_elbow(cluster_counts: Sequence[int], scores: Sequence[float] | np.ndarray) -> int:
    """Return the count at which a decreasing curve is furthest below the chord between its end points."""
    x = np.asarray(cluster_counts)
    y = np.asarray(scores)
    if len(x) < 3:
        return int(x[-1])
    depths = np.interp(x, x[[0, -1]], y[[0, -1]]) - y
    return int(x[1 + depths[1:-1].argmax()])


@dataclass(frozen=True)
class Agreement:
    """The agreement indices of two clusterings."""

    n_samples: int  # assigned in both clusterings
    adjusted_rand: float  # 1 if identical, about 0 if independent
    fowlkes_mallows: float
    jaccard: float
    variation_of_information: float  # in nats; 0 if identical

    def to_columns(self) -> dict[str, float]:
        """Return the indices, keyed by their column names in output tables."""
        return {
            "adj_rand": self.adjusted_rand,
            "fowlkes": self.fowlkes_mallows,
            "jaccard": self.jaccard,
            "var_info": self.variation_of_information,
        }


def compute_agreement(labels_a: np.ndarray, labels_b: np.ndarray) -> Agreement:
    """Compare two clusterings on the samples assigned in both. With fewer than two, the indices are NaN."""
    # One contingency table gives all four indices. scikit-learn has no pair-counting Jaccard index and no
    # variation of information, and rebuilds the table for each index, at ten times the cost of this function
    # (0.15 s for a million samples, paid for each index and each pair of clusterings).
    contingency = compute_contingency_table(labels_a, labels_b)
    n_samples = int(contingency.sum())
    if n_samples < 2:
        return Agreement(n_samples, np.nan, np.nan, np.nan, np.nan)
    sizes_a = contingency.sum(axis=1)
    sizes_b = contingency.sum(axis=0)
    pairs_a = _count_pairs(sizes_a)
    pairs_b = _count_pairs(sizes_b)
    shared_pairs = _count_pairs(contingency)
    if shared_pairs == pairs_a == pairs_b:  # identical partitions, including those that would divide by zero
        return Agreement(n_samples, 1.0, 1.0, 1.0, 0.0)
    expected_pairs = pairs_a * pairs_b / (n_samples * (n_samples - 1) / 2)
    joint_entropy = _compute_entropy(contingency)
    return Agreement(
        n_samples=n_samples,
        adjusted_rand=(shared_pairs - expected_pairs) / ((pairs_a + pairs_b) / 2 - expected_pairs),
        fowlkes_mallows=shared_pairs / (pairs_a * pairs_b) ** 0.5 if shared_pairs else 0.0,
        jaccard=shared_pairs / (pairs_a + pairs_b - shared_pairs),
        variation_of_information=2 * joint_entropy - _compute_entropy(sizes_a) - _compute_entropy(sizes_b),
    )


def compute_adjusted_rand(labels_a: np.ndarray, labels_b: np.ndarray) -> float:
    """Return the adjusted Rand index on the samples assigned in both clusterings."""
    return compute_agreement(labels_a, labels_b).adjusted_rand


def compute_contingency_table(labels_a: np.ndarray, labels_b: np.ndarray) -> np.ndarray:
    """Count the samples by label in `labels_a` (rows) and in `labels_b` (columns), unused labels included."""
    labels_a = np.asarray(labels_a, dtype=np.intp)
    labels_b = np.asarray(labels_b, dtype=np.intp)
    row_count = int(labels_a.max(initial=-1)) + 1
    column_count = int(labels_b.max(initial=-1)) + 1
    cell_indices = (labels_a * column_count + labels_b)[(labels_a >= 0) & (labels_b >= 0)]
    return np.bincount(cell_indices, minlength=row_count * column_count).reshape(row_count, column_count)


def _drop_unassigned(data: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the assigned samples and their labels, renumbered to 0..k-1."""
    labels = relabel_by_appearance(labels)
    is_assigned = labels >= 0
    if is_assigned.all():
        return data, labels
    return data[is_assigned], labels[is_assigned]


def _count_pairs(group_sizes: np.ndarray) -> float:
    return float((group_sizes * (group_sizes - 1) // 2).sum())


def _compute_entropy(counts: np.ndarray) -> float:
    probabilities = counts[counts > 0] / counts.sum()
    return float(-(probabilities * np.log(probabilities)).sum())
