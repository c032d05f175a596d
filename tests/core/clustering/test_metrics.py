import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn import metrics as sklearn_metrics

from tapatlas.core.clustering import metrics
from tapatlas.tests.support.clustering import load_reference

REFERENCE = load_reference("metrics")
DATA = np.array(REFERENCE["data"])
LABELS_A = np.array(REFERENCE["labels_a"])
LABELS_B = np.array(REFERENCE["labels_b"])


def compute_validity_indices(data, labels):
    distances = cdist(data, data)
    return {
        "silhouette": metrics.compute_silhouette_score(distances, labels),
        "calinski_harabasz": metrics.compute_calinski_harabasz(data, labels),
        "within_ss": metrics.compute_within_ss(data, labels),
        "dunn": metrics.compute_dunn_index(distances, labels),
        "davies_bouldin": metrics.compute_davies_bouldin(data, labels),
    }


def test_validity_indices_match_r():
    indices = compute_validity_indices(DATA, LABELS_A)
    del indices["davies_bouldin"]  # not in clValid or fpc
    neighbors = metrics.find_nearest_neighbors(cdist(DATA, DATA))
    indices["connectivity"] = metrics.compute_connectivity(neighbors, LABELS_A)
    assert indices == pytest.approx(REFERENCE["validity"], rel=1e-9)


def test_silhouette_samples_match_r():
    coefficients = metrics.compute_silhouette_samples(cdist(DATA, DATA), LABELS_B)
    assert coefficients == pytest.approx(REFERENCE["silhouettes_b"], rel=1e-9)


def test_variance_ratio_matches_r():
    total_ss = DATA.var(axis=0).sum() * len(DATA)
    ratio = metrics.compute_variance_ratio(total_ss, REFERENCE["validity"]["within_ss"], len(DATA), 4)
    assert ratio == pytest.approx(REFERENCE["validity"]["calinski_harabasz"], rel=1e-9)


def test_davies_bouldin_matches_definition():
    # Both clusters have a mean distance of 1 to their centroid, and the centroids are 10 apart.
    data = np.array([[0.0], [2], [10], [12]])
    assert metrics.compute_davies_bouldin(data, np.array([0, 0, 1, 1])) == pytest.approx(0.2)


@given(st.integers(0, 10**6))
def test_validity_indices_exclude_unassigned_samples(seed):
    rng = np.random.default_rng(seed)
    data = rng.random((40, 3))
    labels = np.append(rng.choice([-1, 0, 2, 5], 39), 7)
    expected = compute_validity_indices(data[labels >= 0], labels[labels >= 0])
    assert compute_validity_indices(data, labels) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        ([0, 0, 0, -1], [np.nan, np.nan, np.nan]),
        ([0, -1, 1, -1], [0, np.nan, 0]),
        ([0, 0, 1, 1], [1, np.inf, 0]),
    ],
    ids=["one_cluster", "singletons", "zero_variance"],
)
def test_validity_indices_handle_degenerate_partitions(labels, expected):
    indices = compute_validity_indices(np.array([[0.0], [0], [4], [4]]), np.array(labels))
    actual = [indices["silhouette"], indices["calinski_harabasz"], indices["davies_bouldin"]]
    assert actual == pytest.approx(expected, nan_ok=True)


def test_find_elbow_returns_count_furthest_below_chord():
    assert metrics.find_elbow([1, 2, 3, 4, 5, 6], [100, 60, 20, 17, 15, 14]) == 3


def test_agreement_matches_r():
    agreement = metrics.compute_agreement(LABELS_A, LABELS_B)
    for name, expected in REFERENCE["agreement"].items():
        assert getattr(agreement, name) == pytest.approx(expected, rel=1e-9)


@given(st.integers(0, 10**6))
def test_agreement_matches_scikit_learn_on_samples_assigned_in_both(seed):
    labels_a, labels_b = np.random.default_rng(seed).integers(-1, [[3], [5]], (2, 60))
    agreement = metrics.compute_agreement(labels_a, labels_b)
    is_assigned = (labels_a >= 0) & (labels_b >= 0)
    assigned = labels_a[is_assigned], labels_b[is_assigned]
    assert agreement.n_samples == is_assigned.sum()
    assert agreement.adjusted_rand == pytest.approx(sklearn_metrics.adjusted_rand_score(*assigned))
    assert agreement.fowlkes_mallows == pytest.approx(sklearn_metrics.fowlkes_mallows_score(*assigned))


@pytest.mark.parametrize("labels", [[0, 0, 0], [0, 1, 2], [0, 1, 1]])
def test_agreement_is_perfect_for_identical_partitions(labels):
    agreement = metrics.compute_agreement(labels, 2 - np.array(labels))
    assert list(agreement.to_columns().values()) == [1, 1, 1, 0]


def test_agreement_is_zero_between_one_cluster_and_singletons():
    agreement = metrics.compute_agreement([0, 0, 0], [0, 1, 2])
    assert list(agreement.to_columns().values()) == pytest.approx([0, 0, 0, np.log(3)])


def test_agreement_is_nan_without_shared_samples():
    assert np.isnan(metrics.compute_adjusted_rand([0, 0, -1, -1], [-1, -1, 0, 0]))
