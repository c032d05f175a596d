from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tapatlas.core.clustering.voting import align_labels, tally_votes
from tapatlas.tests.support.clustering import PAPER_LABEL_MATRIX, make_blobs


@pytest.mark.parametrize("by_centroid", [True, False])
@given(st.lists(st.permutations(range(4)), min_size=2, max_size=6))
def test_align_labels_undoes_permutation(by_centroid, permutations):
    data, truth = make_blobs((9, 7, 5, 5), 4)
    members = np.array([10 * np.array(order)[truth] for order in permutations])
    assert (align_labels(members, data if by_centroid else None) == truth).all()


@given(st.integers(0, 10**6), st.booleans())
def test_align_labels_preserves_partitions(seed, by_centroid):
    rng = np.random.default_rng(seed)
    members = rng.integers(-1, rng.integers(0, 7, (5, 1)), (5, 15))
    aligned = align_labels(members, rng.random((15, 2)) if by_centroid else None)
    assert ((aligned < 0) == (members < 0)).all()
    assert ((aligned[:, None] == aligned[..., None]) == (members[:, None] == members[..., None])).all()


def test_align_labels_adds_label_for_unmatched_cluster():
    data = np.array([[0.0], [1], [2], [6], [20], [21]])
    members = np.array([[2, 2, 2, 0, 1, 1], [5, 5, 5, 5, 3, 3]])
    for given_data in (data, None):
        assert align_labels(members, given_data).tolist() == [[0, 0, 0, 2, 1, 1], [0, 0, 0, 0, 1, 1]]


def test_align_labels_is_one_to_one():
    data = np.array([[0.0], [1], [2], [3], [100]])
    assert align_labels(np.array([[0, 0, 0, 0, 1], [1, 1, 0, 0, -1]]), data)[1].tolist() == [0, 0, 1, 1, -1]


def test_align_labels_skips_disjoint_clusters():
    assert align_labels(np.array([[0, 0, 1, -1], [0, 0, -1, 1]]))[1].tolist() == [0, 0, -1, 2]


def test_align_labels_uses_sample_weights():
    members, weights = np.array([[0, 0, 1, 1], [0, 1, 0, 1]]), np.array([1, 5, 5, 1])
    assert align_labels(members, weights=weights)[1].tolist() == [1, 0, 1, 0]


def test_tally_votes_reproduces_paper_example():
    result = tally_votes(PAPER_LABEL_MATRIX - 1)
    assert result.labels.tolist() == [0, 4, 4, 0, 0, -1, 1, 1, 1, 1]
    assert result.status.tolist() == ["core", "between", "between", "core", "core", "outlier", *["core"] * 4]
    assert result.pairs == {4: (0, 1)}
    assert (6 * result.share).tolist() == [6, 3, 3, 4, 6, 2, 3, 6, 6, 6]
    assert result.runner_up.tolist() == [-1, 1, 1, 2, -1, 1, 3, -1, -1, -1]


def test_tally_votes_counts_abstentions():
    result = tally_votes(np.array([[0, 0, -1], [-1, 0, -1], [-1, -1, -1]]))
    assert result.status.tolist() == ["outlier", "core", "outlier"]
    assert result.leader.tolist() == [0, 0, -1]


@given(st.integers(0, 10**6), st.integers(1, 9))
def test_tally_votes_groups_equal_winners(seed, members):
    aligned = np.random.default_rng(seed).integers(-1, 3, (members, 30))
    result = tally_votes(aligned)
    for member_labels, label in zip(aligned.T, result.labels, strict=True):
        winners = sorted(
            name for name, votes in Counter(member_labels).items() if name >= 0 and votes > members / 3
        )
        assert winners == ([] if label < 0 else list(result.pairs.get(label, [label])))
    assert len(set(result.pairs.values())) == len(result.pairs)
