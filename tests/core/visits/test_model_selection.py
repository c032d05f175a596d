import numpy as np
import pytest
from scipy.spatial.distance import pdist, squareform
from sklearn.cluster import AgglomerativeClustering
from sklearn.metrics import adjusted_rand_score, silhouette_score

from tapatlas.core.visits.model_selection import LINKAGES, fit_hierarchy


@pytest.mark.parametrize("linkage", LINKAGES)
def test_fit_hierarchy_matches_scikit_learn(linkage):
    matrix = squareform(pdist(np.random.default_rng(1).normal(size=(40, 2))))
    hierarchy = fit_hierarchy(matrix, linkage, 5)
    labels = AgglomerativeClustering(5, metric="precomputed", linkage=linkage).fit_predict(matrix)
    within = sum(matrix[np.ix_(labels == label, labels == label)].sum() for label in range(5))
    assert adjusted_rand_score(hierarchy.labels, labels) == 1
    assert list(hierarchy.scores.loc[linkage, 5]) == pytest.approx(
        [within / matrix.sum(), silhouette_score(matrix, labels, metric="precomputed")]
    )


@pytest.mark.parametrize("planted", [2, 3, 4, 6])
def test_fit_hierarchy_selects_planted_count(planted):
    points = 10 * np.repeat(np.eye(planted), 12, axis=0)
    points += np.random.default_rng(planted).normal(0, 0.3, points.shape)
    assert fit_hierarchy(squareform(pdist(points))).n_clusters == planted


def test_fit_hierarchy_finds_second_split():
    points = np.repeat([2, 5, 40], [8, 12, 25]) + np.random.default_rng(1).normal(0, 0.2, 45)
    assert fit_hierarchy(squareform(pdist(points[:, None]))).n_clusters == 3


def test_fit_hierarchy_selects_linkage_by_silhouette():
    matrix = squareform(pdist(np.random.default_rng(2).normal(size=(40, 2))))
    silhouettes = [
        silhouette_score(matrix, fit_hierarchy(matrix, name, 4).labels, metric="precomputed")
        for name in LINKAGES
    ]
    assert fit_hierarchy(matrix, "best", 4).linkage == LINKAGES[np.argmax(silhouettes)]
