import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from tapatlas.core.clustering.consensus import ConsensusClustering
from tapatlas.core.clustering.hddc import HDDC
from tapatlas.core.clustering.kmeans import KMeans
from tapatlas.core.clustering.proclus import PROCLUS
from tapatlas.core.exceptions import InputError
from tapatlas.tests.support.clustering import make_blobs


@parametrize_with_checks(
    [KMeans(n_init=5), HDDC(2), PROCLUS(n_init=1), ConsensusClustering(n_clusters=2, n_resamples=2)]
)
def test_estimator_passes_sklearn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("estimator", "parameter"),
    [
        (KMeans(n_init=0), "n_init"),
        (HDDC(algorithm="em"), "algorithm"),
        (HDDC(criterion="AIC"), "criterion"),
        (PROCLUS(0), "n_clusters"),
        (ConsensusClustering(["K-means"]), "estimators"),
        (ConsensusClustering(n_resamples=0), "n_resamples"),
    ],
)
def test_estimator_names_invalid_parameter(estimator, parameter):
    with pytest.raises(InputError, match=f"`{parameter}`"):
        estimator.fit(make_blobs((10, 10), 4)[0])
