"""Label vectors. Clusters are numbered from 0, and `UNASSIGNED` marks a sample that is in no cluster."""

from __future__ import annotations

import numpy as np

UNASSIGNED = -1


def relabel_by_appearance(labels: np.ndarray) -> np.ndarray:
    """Renumber to 0..k-1 in order of first appearance, so that equal partitions get equal vectors."""
    return _relabel(labels, by_size=False)


def relabel_by_size(labels: np.ndarray) -> np.ndarray:
    """Renumber to 0..k-1 by decreasing cluster size, breaking ties by first appearance."""
    return _relabel(labels, by_size=True)


def encode_one_hot(labels: np.ndarray, n_clusters: int | None = None) -> np.ndarray:
    """Map labels of shape (..., n_samples) to indicators of shape (..., n_clusters, n_samples)."""
    if n_clusters is None:
        n_clusters = int(labels.max()) + 1
    return (labels[..., None, :] == np.arange(n_clusters)[:, None]).astype(float)


def compute_centroids(data: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return the cluster means, of shape (n_clusters, n_features). An empty cluster gets zeros."""
    indicators = encode_one_hot(labels)
    cluster_sizes = indicators.sum(axis=1, keepdims=True)
    return indicators @ data / np.maximum(cluster_sizes, 1)


def _relabel(labels: np.ndarray, by_size: bool) -> np.ndarray:
    labels = np.asarray(labels)
    is_assigned = labels >= 0
    _, first_indices, codes, cluster_sizes = np.unique(
        labels[is_assigned], return_index=True, return_inverse=True, return_counts=True
    )
    order = np.lexsort((first_indices, -cluster_sizes)) if by_size else np.argsort(first_indices)
    new_labels = np.full(len(labels), UNASSIGNED)
    new_labels[is_assigned] = np.argsort(order)[codes]
    return new_labels
