import numpy as np
import pytest

from tapatlas.core.clustering.metrics import compute_adjusted_rand
from tapatlas.core.clustering.refinement import combine_votes, refine_clusters
from tapatlas.core.clustering.voting import tally_votes
from tapatlas.core.exceptions import Cancelled, InputError
from tapatlas.tests.support.clustering import CancellingFeedback, make_blobs

BIC = "HDDC's BIC"


def test_refine_clusters_recovers_blobs():
    data, truth = make_blobs((14, 12, 10), 30)
    result = refine_clusters(data)
    for criterion in ("WSS elbow", "Silhouette", "Gap statistic", "Calinski-Harabasz"):
        assert result.candidates[criterion] == 3
    assert f"K-means, K = {result.candidates[BIC]}" in result.member_names
    assert compute_adjusted_rand(result.vote.labels, truth) == 1


def test_refine_clusters_deduplicates_partitions():
    names = refine_clusters(make_blobs((14, 12), 30)[0], 2).member_names
    assert [name.split(",")[0] for name in names] == ["K-means", "HDDC", "PROCLUS"]


def test_refine_clusters_fixes_member_count():
    data = np.random.default_rng(0).random((30, 8))
    result = refine_clusters(data, 4, random_state=5)
    assert result.candidates == {}
    assert {len(set(row) - {-1}) for row in result.aligned} == {4}
    assert np.array_equal(result.aligned, refine_clusters(data, 4, random_state=5).aligned)


@pytest.mark.parametrize(("n_samples", "columns"), [(2, 5), (4, 1), (5, 30)])
def test_refine_clusters_handles_tiny_data(n_samples, columns):
    assert refine_clusters(np.random.default_rng(0).random((n_samples, columns))).vote.labels.max() >= 1


def test_refine_clusters_rejects_identical_rows():
    with pytest.raises(InputError, match="got 1"):
        refine_clusters(np.ones((9, 4)))


@pytest.mark.parametrize("fraction", [0.1, 0.5, 0.8])
def test_refine_clusters_can_be_cancelled(fraction):
    feedback = CancellingFeedback(fraction)
    with pytest.raises(Cancelled):
        refine_clusters(make_blobs((8, 8), 6)[0], feedback=feedback)
    assert feedback.fractions[-1] < fraction + 0.15


@pytest.mark.parametrize(("majority_size", "kept"), [(93, True), (94, False)])
def test_combine_votes_requires_min_pair_size(majority_size, kept):
    sizes = [3, majority_size, 2, 1, 1]
    entries, exits = (
        tally_votes(np.repeat([labels], sizes, axis=1)) for labels in ([1, 0, 0, -1, 0], [1, 0, 1, 0, -1])
    )
    combined = combine_votes(entries, exits)
    assert combined.labels.tolist() == np.repeat([1 if kept else -1, 0, -1, -1, -1], sizes).tolist()
    assert combined.pairs == [(0, 0), (1, 1)][: 1 + kept]


def test_combine_votes_propagates_between():
    combined = combine_votes(
        tally_votes(np.array([[0] * 6, [0, 0, 0, 1, 1, 1]])), tally_votes(np.zeros((1, 6), int))
    )
    assert combined.status.tolist() == ["core"] * 3 + ["between"] * 3
    assert combined.share.tolist() == [1] * 3 + [0.75] * 3
