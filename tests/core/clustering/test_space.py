import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.decomposition import PCA

from tapatlas.core.clustering.space import FeatureSpace


@pytest.fixture(params=[(30, 4), (12, 40), (420, 230)], ids=["tall", "wide", "large_wide"])
def matrix(request):
    return np.random.default_rng(0).normal(5, 1, request.param)


def test_pca_scores_match_scikit_learn(matrix):
    rank = min(len(matrix) - 1, matrix.shape[1])
    expected = PCA(rank, svd_solver="full").fit_transform(matrix)
    np.testing.assert_allclose(abs(FeatureSpace(matrix).pca_scores), abs(expected), atol=1e-7)


def test_distances_match_scipy(matrix):
    matrix[1] = matrix[0]
    distances = FeatureSpace(matrix).compute_distances()
    np.testing.assert_allclose(distances, cdist(matrix, matrix))


def test_products_match_centered_data(matrix):
    space = FeatureSpace(matrix)
    centered = matrix - matrix.mean(axis=0)
    rows = np.array([3, 0])
    expected = centered[rows] @ centered.T
    np.testing.assert_allclose(space.compute_row_products(rows), expected, atol=1e-9)
    weights = 2 * np.eye(len(matrix))[rows]
    np.testing.assert_allclose(space.compute_weighted_products(weights), 2 * expected, atol=1e-9)
