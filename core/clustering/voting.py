"""Label alignment across several clusterings of the same samples, and the one-third vote over them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from ..legend import BETWEEN, CORE, OUTLIER
from .labels import UNASSIGNED, encode_one_hot, relabel_by_appearance


@dataclass(frozen=True)
class VoteResult:
    """A core sample keeps its aligned label. In-between clusters are numbered after all aligned labels.

    A label that wins no sample leaves a gap in the numbering.
    """

    labels: np.ndarray  # -1 for an outlier
    status: np.ndarray
    pairs: dict[int, tuple[int, int]]  # each in-between cluster, and the two labels that it lies between
    counts: np.ndarray  # (n_samples, n_labels)
    leader: np.ndarray  # the label with most votes, the lower on a tie; -1 if every member abstains
    share: np.ndarray  # the leader's fraction of all members
    runner_up: np.ndarray  # the label with the next most votes; -1 if no other label has any


def align_labels(
    labels: np.ndarray, data: np.ndarray | None = None, weights: np.ndarray | None = None
) -> np.ndarray:
    """Relabel each row of `labels` (n_members, n_samples; -1 abstains) without changing its partition.

    Members are processed in ascending order of cluster count. Their clusters are matched one-to-one to the
    existing labels: by nearest centroid in `data`, or by overlap if `data` is None. An unmatched cluster gets
    a new label. A label represents every cluster matched to it so far. `weights` are sample weights.
    """
    label_matrix = np.array([relabel_by_appearance(row) for row in labels])
    aligned = np.full(label_matrix.shape, UNASSIGNED)
    vote_counts = np.zeros((0, label_matrix.shape[1]))  # (n_labels, n_samples)
    member_counts = np.zeros(0)  # the number of members that use each label
    for member in np.argsort(label_matrix.max(axis=1), kind="stable"):
        memberships = encode_one_hot(label_matrix[member])
        reference = vote_counts / member_counts[:, None]
        mapping = _match_clusters(memberships, reference, data, 1 if weights is None else weights)
        new_count = int(np.count_nonzero(mapping == UNASSIGNED))
        mapping[mapping == UNASSIGNED] = len(vote_counts) + np.arange(new_count)
        vote_counts = np.pad(vote_counts, ((0, new_count), (0, 0)))
        member_counts = np.pad(member_counts, (0, new_count))
        vote_counts[mapping] += memberships
        member_counts[mapping] += 1
        aligned[member] = np.append(mapping, UNASSIGNED)[label_matrix[member]]
    return aligned


def tally_votes(aligned: np.ndarray) -> VoteResult:
    """Decide each column of `aligned` (n_members, n_samples; -1 abstains).

    A label needs more than a third of all members, abstentions included. A sample with one such label is
    core, with two it is between them, and with none it is an outlier.
    """
    aligned = np.asarray(aligned)
    n_members, n_samples = aligned.shape
    n_labels = int(aligned.max()) + 1
    counts = np.zeros((n_samples, max(n_labels, 2)), dtype=np.int32)
    for row in aligned:
        counts[np.flatnonzero(row >= 0), row[row >= 0]] += 1
    top_labels = np.argsort(-counts, axis=1, kind="stable")[:, :2]
    top_counts = np.take_along_axis(counts, top_labels, axis=1)
    leader, runner_up = np.where(top_counts > 0, top_labels, UNASSIGNED).T
    winner_counts = (3 * top_counts > n_members).sum(axis=1)

    labels = np.where(winner_counts > 0, leader, UNASSIGNED)
    is_between = winner_counts == 2
    pairs, pair_indices = np.unique(np.sort(top_labels[is_between], axis=1), axis=0, return_inverse=True)
    labels[is_between] = n_labels + pair_indices.ravel()
    return VoteResult(
        labels=labels,
        status=np.array([OUTLIER, CORE, BETWEEN], dtype=object)[winner_counts],
        pairs={n_labels + index: (int(low), int(high)) for index, (low, high) in enumerate(pairs)},
        counts=counts[:, :n_labels],
        leader=leader,
        share=top_counts[:, 0] / n_members,
        runner_up=runner_up,
    )


def _match_clusters(
    memberships: np.ndarray, reference: np.ndarray, data: np.ndarray | None, weights: np.ndarray | int
) -> np.ndarray:
    """Return the row of `reference` assigned to each row of `memberships`, or `UNASSIGNED`."""
    mapping = np.full(len(memberships), UNASSIGNED)
    if data is None:
        overlap = (memberships * weights) @ reference.T
        rows, columns = linear_sum_assignment(overlap, maximize=True)
        # Disjoint clusters never match, even if no other label is available.
        mapping[rows] = np.where(overlap[rows, columns] > 0, columns, UNASSIGNED)
    else:
        centroids = _compute_weighted_means(data, memberships * weights)
        reference_centroids = _compute_weighted_means(data, reference * weights)
        rows, columns = linear_sum_assignment(((centroids[:, None] - reference_centroids) ** 2).sum(axis=2))
        mapping[rows] = columns
    return mapping


def _compute_weighted_means(data: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return weights @ data / weights.sum(axis=1, keepdims=True)
