from collections import Counter
from typing import ClassVar

import numpy as np
import pytest
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.cluster import DBSCAN, KMeans, MiniBatchKMeans
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from tapatlas.core.clustering.consensus import ConsensusClustering
from tapatlas.tests.support.clustering import make_blobs


class RandomClusterer(ClusterMixin, BaseEstimator):
    """Ignores the data, and records the shape of each fit."""

    shapes: ClassVar[list] = []

    def __init__(self, n_clusters=2):
        self.n_clusters = n_clusters

    def fit(self, X, y=None):
        self.shapes.append(X.shape)
        self.labels_ = np.arange(len(X)) % self.n_clusters
        return self


def test_consensus_accepts_any_sklearn_clusterer():
    data, expected = make_blobs((15, 12, 10), 6)
    pipeline = make_pipeline(StandardScaler(), MiniBatchKMeans(n_init=3))
    estimators = [GaussianMixture(), DBSCAN(eps=5, min_samples=3), ("scaled", pipeline)]
    model = ConsensusClustering(estimators, n_resamples=3, random_state=0).fit(data)
    assert adjusted_rand_score(expected, model.labels_) == 1
    assert set(model.voter_names_) == {"GaussianMixture", "DBSCAN", "scaled"}
    assert (model.cast_votes(data) == model.labels_).all()
    assert estimators[0].n_components == 1


def test_consensus_runs_three_members_on_each_resample():
    data, _ = make_blobs((15, 12, 10), 6)
    model = ConsensusClustering(random_state=0).fit(data)
    assert Counter(model.voter_names_) == {"K-means": 32, "Ward": 32, "HDDC": 32}


@pytest.mark.parametrize(("cluster_size", "subsample_size"), [(20, 35), (400, 350)])
def test_consensus_subsamples_and_drops_weak_members(monkeypatch, cluster_size, subsample_size):
    monkeypatch.setattr(RandomClusterer, "shapes", [])
    data, _ = make_blobs([cluster_size] * 2, 30)
    model = ConsensusClustering([KMeans(), RandomClusterer()], 2, n_resamples=2, random_state=0).fit(data)
    assert RandomClusterer.shapes == [(subsample_size, 30)] * 2
    assert model.dropped_names_ == ["RandomClusterer"] * 2


def test_consensus_finds_one_cluster_without_structure():
    data = np.random.default_rng(0).normal(size=(150, 5))
    assert ConsensusClustering(n_resamples=2).fit(data).n_clusters_ == 1


def test_consensus_fits_on_perturbed_samples():
    data, _ = make_blobs((16, 16), 6)
    model = ConsensusClustering(n_clusters=2, n_resamples=8, random_state=0)
    centers = model.fit(data).cluster_centers_
    np.testing.assert_allclose(
        model.fit(data, perturbations=np.ones((1, 32, 6))).cluster_centers_, centers + 1
    )


class ThresholdClusterer(ClusterMixin, BaseEstimator):
    def __init__(self, threshold=0.5):
        self.threshold = threshold

    def fit(self, X, y=None):
        self.labels_ = (X[:, 0] > self.threshold).astype(int)
        return self


@pytest.mark.parametrize(("thresholds", "expected"), [((0.45, 0.45, 0.55), 1), ((0.45, 0.55, 0.55), 0)])
def test_consensus_label_is_the_majority_of_the_members(thresholds, expected):
    data = np.linspace(0, 1, 201)[:, None]
    members = [(str(index), ThresholdClusterer(value)) for index, value in enumerate(thresholds)]
    model = ConsensusClustering(members, prior_centroids=[[0.25], [0.75]], n_resamples=2).fit(data)
    assert model.labels_[100] == expected


def test_consensus_priors_fix_the_division_of_a_continuum():
    """An isotropic cloud can be halved in any direction."""
    data = np.random.default_rng(0).normal(size=(120, 3))
    for axis in np.eye(3):
        model = ConsensusClustering(prior_centroids=[-axis, axis], n_resamples=8).fit(data)
        assert (model.labels_ == (data @ axis > 0)).mean() > 0.85
        assert set(model.voter_names_) == {"K-means", "Ward", "HDDC"}
