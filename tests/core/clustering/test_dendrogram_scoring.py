import numpy as np
import pytest
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist
from sklearn.metrics import silhouette_score

from tapatlas.core.clustering import dendrogram_scoring
from tapatlas.core.clustering.dendrogram_scoring import DendrogramScorer, select_n_clusters
from tapatlas.tests.support.clustering import make_blobs


def test_score_cuts_covers_2_to_12_and_requested_count():
    data = np.random.default_rng(0).random((60, 3))
    linkage_matrix = hierarchy.linkage(data, "ward")
    expected = {
        count: silhouette_score(data, hierarchy.fcluster(linkage_matrix, count, "maxclust"))
        for count in [*range(2, 13), 20]
    }
    assert DendrogramScorer(data, "euclidean", 3).score_cuts(linkage_matrix, 60, 20) == pytest.approx(
        expected
    )


def test_scorer_uses_fixed_subsample_of_large_data(monkeypatch):
    monkeypatch.setattr(dendrogram_scoring, "MAX_SCORED_SAMPLES", 25)
    data, labels = make_blobs((30, 30), 2)
    scorer = DendrogramScorer(data, "euclidean", 3)
    rows = scorer.sample_indices
    assert len(rows) == 25
    assert list(rows) == list(DendrogramScorer(data, "euclidean", 3).sample_indices)
    silhouettes = scorer.score_cuts(hierarchy.linkage(data, "ward"), 60)
    assert silhouettes[2] == pytest.approx(silhouette_score(data[rows], labels[rows]))


@pytest.mark.parametrize(
    ("sizes", "expected"),
    [((20, 20, 2), 3), ((20, 20, 3), 2), ((150, 150, 5), 3), ((150, 150, 7), 2)],
)
def test_select_n_clusters_skips_cut_that_only_splits_off_outliers(sizes, expected):
    data = np.repeat([0.0, 1, 100], sizes)[:, None]
    assert select_n_clusters(hierarchy.linkage(data, "single"), {2: 0.9, 3: 0.5}) == expected


def test_select_n_clusters_uses_silhouette_if_every_cut_splits_off_outliers():
    data = np.repeat([0.0, 10, 100], (20, 1, 1))[:, None]
    assert select_n_clusters(hierarchy.linkage(data, "single"), {2: 0.5, 3: 0.9}) == 3


def test_compare_linkages_scores_compatible_linkages():
    data, labels = make_blobs((20, 12, 8), 3)
    scores = DendrogramScorer(data, "cityblock", 3).compare_linkages(labels)
    assert list(scores.index) == ["single", "complete", "average", "weighted"]
    columns = ["adjusted_rand", "largest_fraction", "singleton_count"]
    assert scores[columns].to_numpy().tolist() == [[1, 0.5, 0]] * 4
    distances = pdist(data, "cityblock")
    expected = [hierarchy.cophenet(hierarchy.linkage(distances, name), distances)[0] for name in scores.index]
    assert list(scores["cophenetic_correlation"]) == pytest.approx(expected)
