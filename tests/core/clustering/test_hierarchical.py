import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist

from tapatlas.core.clustering import hierarchical
from tapatlas.core.clustering.metrics import compute_within_ss
from tapatlas.core.exceptions import Cancelled, InputError
from tapatlas.tests.support.clustering import CancellingFeedback, load_reference

HCLUST = load_reference("hclust")


@pytest.fixture(params=["scipy", "incremental"])
def implementation(request, monkeypatch):
    if request.param == "incremental":
        monkeypatch.setattr(hierarchical, "MAX_SCIPY_SAMPLES", 0)
        monkeypatch.setattr(hierarchical, "OPERATIONS_PER_DISTANCE_BLOCK", 500)


@pytest.mark.parametrize("settings", HCLUST["trees"])
def test_compute_linkage_matches_r_hclust(implementation, settings):
    data = np.array(HCLUST["data"])
    expected = HCLUST["trees"][settings]
    standardized = (data - data.mean(axis=0)) / data.std(axis=0, ddof=1)
    linkage_matrix = hierarchical.compute_linkage(standardized, *settings.split())
    r_node_ids = np.reshape(expected["merge"], (-1, 2))  # leaves count down from -1, and merges up from 1
    expected_node_ids = np.where(r_node_ids < 0, -r_node_ids, r_node_ids + len(data)) - 1
    assert linkage_matrix[:, :2].tolist() == np.sort(expected_node_ids).tolist()
    assert linkage_matrix[:, 2] == pytest.approx(expected["heights"], rel=1e-8)
    assert list(hierarchical.cut_linkage(linkage_matrix, 4) + 1) == expected["four"]


@pytest.mark.parametrize("linkage", hierarchical.LINKAGES)
def test_compute_linkage_matches_scipy_with_duplicate_rows(implementation, linkage):
    data = np.random.default_rng(1).normal(size=(450, 3)) + 1000
    data[-30:] = data[:30]
    actual = hierarchy.cophenet(hierarchical.compute_linkage(data, linkage))
    np.testing.assert_allclose(
        actual, hierarchy.cophenet(hierarchy.linkage(data, linkage)), rtol=0, atol=1e-6
    )


@pytest.mark.parametrize("linkage", hierarchical.LINKAGES)
def test_cut_linkage_returns_exact_count_with_ties_and_inversions(implementation, linkage):
    data = np.random.default_rng(0).integers(3, size=(60, 4)).astype(float)
    linkage_matrix = hierarchical.compute_linkage(data, linkage)
    assert hierarchy.is_valid_linkage(linkage_matrix)
    cuts = hierarchical.cut_linkage_many(linkage_matrix, range(1, 61))
    assert [len(set(labels)) for labels in cuts] == list(range(1, 61))
    has_inversion = (np.diff(linkage_matrix[:, 2]) < -1e-9).any()
    assert has_inversion == (linkage in ("centroid", "median"))


@given(st.integers(0, 10**6))
def test_incremental_ward_heights_sum_to_within_ss_with_ties(seed):
    data = np.random.default_rng(seed).integers(4, size=(50, 2)) / 10
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(hierarchical, "MAX_SCIPY_SAMPLES", 0)
        linkage_matrix = hierarchical.compute_linkage(data, "ward")
    expected = compute_within_ss(data, hierarchical.cut_linkage(linkage_matrix, 5))
    assert (linkage_matrix[:-4, 2] ** 2).sum() / 2 == pytest.approx(expected)


def test_compute_linkage_from_condensed_returns_heights():
    linkage_matrix = hierarchical.compute_linkage_from_condensed(pdist([[0.0], [1], [5], [7]]), "complete")
    assert linkage_matrix[:, 2].tolist() == [1, 2, 7]


def test_cut_linkage_rejects_more_clusters_than_samples():
    with pytest.raises(InputError, match=r"`n_clusters`.*n_samples=4; got 5"):
        hierarchical.cut_linkage(hierarchical.compute_linkage(np.eye(4)), 5)


@pytest.mark.parametrize("linkage", ["ward", "centroid", "median"])
def test_centroid_linkages_reject_non_euclidean_measures(linkage):
    with pytest.raises(InputError, match=r"`measure` must be Euclidean.*Manhattan"):
        hierarchical.compute_linkage(np.eye(3), linkage, "cityblock")


@pytest.mark.parametrize("linkage", ["ward", "average"])
def test_compute_linkage_is_cancellable_while_merging(linkage):
    data = np.random.default_rng(0).random((2600, 2))
    with pytest.raises(Cancelled):
        hierarchical.compute_linkage(data, linkage, feedback=CancellingFeedback(0.6))
