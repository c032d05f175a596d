"""A data matrix with the cached products that repeated fits on it share."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from ..exceptions import InputError
from ..feedback import Feedback, run_cancellable

MAX_GRAM_ROWS = 5000  # 200 MB
MIN_ROWS_FOR_SPARSE = 400
MAX_SPARSE_DENSITY = 1 / 30
RELATIVE_TOLERANCE = 1e-12  # a sum of squares below this fraction of `total_ss` is rounding error


class FeatureSpace:
    """Mean-centred samples and their dot products.

    If `is_wide`, products come from the Gram matrix, so the cost of a fit does not depend on `n_features`.
    """

    def __init__(self, data: np.ndarray) -> None:
        data = np.asarray(data, dtype=float)
        self.n_samples, self.n_features = data.shape
        self.mean = data.mean(axis=0)
        self.points = data - self.mean
        self.squared_norms = np.einsum("ij,ij->i", self.points, self.points)
        self.total_ss = float(self.squared_norms.sum())
        self.is_wide = self.n_samples <= min(2 * self.n_features, MAX_GRAM_ROWS)

    @cached_property
    def gram(self) -> np.ndarray:
        """The dot products of all pairs of samples, of shape (n_samples, n_samples)."""
        return self.points @ self.points.T

    @cached_property
    def pca_scores(self) -> np.ndarray:
        """The coordinates on the principal components with non-zero variance, by decreasing variance."""
        # scikit-learn's PCA cannot reuse `gram`, which the fits on wide data have already computed.
        use_gram = self.n_samples <= self.n_features
        eigenvalues, eigenvectors = np.linalg.eigh(self.gram if use_gram else self.points.T @ self.points)
        components = np.flatnonzero(eigenvalues > RELATIVE_TOLERANCE * self.total_ss)[::-1]
        if use_gram:
            return eigenvectors[:, components] * np.sqrt(eigenvalues[components])
        return self.points @ eigenvectors[:, components]

    def precompute_pca(self, feedback: Feedback) -> FeatureSpace:
        """Cache `pca_scores` while polling `feedback` for cancellation, and return self."""
        run_cancellable(lambda: self.pca_scores, feedback)
        return self

    def compute_row_products(self, rows: np.ndarray) -> np.ndarray:
        """Return the dot products of the samples at the indices `rows` with every sample."""
        return self.gram[rows] if self.is_wide else self.points[rows] @ self.points.T

    def compute_weighted_products(self, weights: np.ndarray) -> np.ndarray:
        """Return the dot products of the rows of `weights @ points` with every sample."""
        if not self.is_wide:
            return (weights @ self.points) @ self.points.T
        is_large = self.n_samples >= MIN_ROWS_FOR_SPARSE
        if is_large and np.count_nonzero(weights) < MAX_SPARSE_DENSITY * weights.size:
            from scipy.sparse import csr_array

            return csr_array(weights) @ self.gram
        return weights @ self.gram

    def compute_distances(self) -> np.ndarray:
        """Return the Euclidean distance matrix, of shape (n_samples, n_samples)."""
        squared_distances = self.squared_norms[:, None] + self.squared_norms - 2 * self.gram
        squared_distances[squared_distances < RELATIVE_TOLERANCE * self.total_ss / self.n_samples] = 0
        np.fill_diagonal(squared_distances, 0)
        return np.sqrt(squared_distances, out=squared_distances)


def check_n_clusters(n_samples: int, n_clusters: int) -> None:
    """Raise `InputError` unless `1 <= n_clusters <= n_samples`."""
    if not 1 <= n_clusters <= n_samples:
        raise InputError(f"`n_clusters` must be between 1 and n_samples={n_samples}; got {n_clusters}.")
