import numpy as np

from tapatlas.core.clustering.labels import (
    compute_centroids,
    encode_one_hot,
    relabel_by_appearance,
    relabel_by_size,
)

LABELS = np.array([7, -1, 2, 5, 5, 2, 5, 9, 9])


def test_relabel_by_appearance_keeps_unassigned():
    assert relabel_by_appearance(LABELS).tolist() == [0, -1, 1, 2, 2, 1, 2, 3, 3]


def test_relabel_by_size_breaks_ties_by_appearance():
    assert relabel_by_size(LABELS).tolist() == [3, -1, 1, 0, 0, 1, 0, 2, 2]


def test_encode_one_hot_supports_stacked_labels():
    assert encode_one_hot(np.array([[0, -1], [1, 1]])).tolist() == [[[1, 0], [0, 0]], [[0, 0], [1, 1]]]


def test_compute_centroids_ignores_unassigned_and_zeroes_empty_clusters():
    data = np.array([[1.0], [3], [100], [5]])
    assert compute_centroids(data, np.array([0, 0, -1, 2])).tolist() == [[2], [0], [5]]
