"""Consensus of the clusterings in a table's label fields, by label alignment and a one-third vote.

Rows with the same labels in all fields get the same result, so the work is done once for each distinct label
combination, weighted by its row count.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import combinations

import numpy as np
import pandas as pd

from ..clustering.labels import UNASSIGNED
from ..clustering.voting import VoteResult, align_labels, tally_votes
from ..feedback import DEFAULT_FEEDBACK, Feedback
from ..legend import (
    BETWEEN,
    CORE,
    NO_DATA,
    OUTLIER,
    Category,
    create_cluster_categories,
    get_categorical_colors,
    interpolate_color,
)
from ..utils.formatting import format_count, format_list
from .agreement_significance import SIGNIFICANCE, compute_agreement_p_value
from .label_fields import LabelField, get_natural_sort_key, read_label_fields

STATUSES = (CORE, BETWEEN, OUTLIER, NO_DATA)
MIN_TESTED_ROWS = 20  # with fewer, even close agreement is often within chance
NO_SHARED_CLUSTERS = "No shared clusters"
CHANCE_NOTE = "The fields agree no more than chance could explain, so they were not put to a vote."


@dataclass(frozen=True, eq=False, repr=False)
class CombinedClustering:
    """The result of `combine_clusterings`.

    Attributes
    ----------
    assignments : pandas.DataFrame
        A row for each input row, with its index: `cluster` (from 1; missing for outliers and rows without
        labels), `type` (the cluster's name), `status` ("core", "between", "outlier" or "no data"), `note`
        (the vote counts), `stability` (the leading label's fraction of the votes) and `runner_up`.
    outliers : pandas.DataFrame
        The rows of `assignments` with the status "outlier".
    status_counts : pandas.Series
        The number of rows with each status.
    label_mapping : pandas.DataFrame
        A row for each aligned label, indexed by its name, with the corresponding label of each field.
    field_agreement : list of float
        For each field, the fraction of core rows on which it voted for the winning label.
    fields : list of LabelField
        The parsed fields.
    is_aligned : bool
        Whether the labels were matched across fields.
    is_unstructured : bool
        Whether no two fields agree beyond chance. `require_agreement` then puts all rows in one cluster.
    legend : list of Category
        The map legend.
    """

    assignments: pd.DataFrame
    label_mapping: pd.DataFrame
    field_agreement: list[float]
    fields: list[LabelField]
    is_aligned: bool
    is_unstructured: bool
    legend: list[Category]

    @property
    def outliers(self) -> pd.DataFrame:
        return self.assignments[self.assignments["status"] == OUTLIER]

    @property
    def status_counts(self) -> pd.Series:
        return self.assignments["status"].value_counts().reindex(STATUSES, fill_value=0)

    def __repr__(self) -> str:
        return (
            f"CombinedClustering(n_samples={len(self.assignments)}, n_fields={len(self.fields)}, "
            f"n_clusters={self.assignments['cluster'].nunique()}, n_outliers={len(self.outliers)})"
        )


def combine_clusterings(
    table: pd.DataFrame,
    fields: Sequence[str],
    *,
    align: bool = True,
    require_agreement: bool = True,
    feedback: Feedback = DEFAULT_FEEDBACK,
) -> CombinedClustering:
    """Combine several clusterings of the same rows into one, by vote.

    A label needs the votes of more than a third of all fields. A row with one such label is "core", with two
    it is "between" them, and with none it is an "outlier". The result does not depend on the row order.

    Parameters
    ----------
    table : pandas.DataFrame
        The features, one in each row.
    fields : sequence of str
        Two or more columns of cluster labels, as numbers or text, with at most 1,000 labels each. A missing
        value, a blank, -1, "Outlier" and "No data" are abstentions.
    align : bool, default True
        Whether to match the clusters across fields by their overlap. If False, equal labels denote the same
        cluster in every field.
    require_agreement : bool, default True
        Whether to put all rows in one cluster if no two fields agree beyond chance. The test needs 20 rows.
    feedback : Feedback, optional
        Receives progress and messages. By default, warnings go to `warnings.warn`.

    Returns
    -------
    CombinedClustering
        The cluster, status and votes of each row, and the correspondence of labels between the fields.

    Raises
    ------
    InputError
        If there are fewer than two fields, or one is missing, empty or has too many labels.

    Examples
    --------
    >>> import pandas as pd
    >>> table = pd.DataFrame({"a": [0, 0, 0, 1, 1], "b": [7, 7, 7, 3, 3], "c": [1, 1, 2, 2, 2]})
    >>> combine_clusterings(table, ["a", "b", "c"]).assignments["cluster"].tolist()
    [1, 1, 1, 2, 2]
    """
    label_fields = read_label_fields(table, fields, feedback)
    if len(label_fields) == 2:
        feedback.warn("With two fields, each disagreement is a tie. A third would settle most of them.")
    label_matrix, combination_indices, row_counts = _find_label_combinations(label_fields)
    feedback.set_progress(0.2)
    if align:
        aligned = align_labels(label_matrix, weights=row_counts)
    else:
        aligned = _align_by_name(label_fields, label_matrix)
    feedback.set_progress(0.6)
    votes = tally_votes(aligned)

    label_mapping = _build_label_mapping(label_fields, label_matrix, aligned)
    cluster_numbers = _number_clusters(votes, row_counts, by_size=align)
    names = _build_label_names(label_mapping, cluster_numbers, votes, align)
    combination_results = _tabulate_votes(aligned, votes, cluster_numbers, names, feedback)
    assignments = combination_results.iloc[combination_indices].set_axis(table.index)
    label_order = sorted(label_mapping.index, key=lambda label: cluster_numbers.get(label, np.inf))
    core_counts = row_counts * (votes.status == CORE)
    field_agreement = (aligned == votes.labels) @ core_counts / (core_counts.sum() or np.nan)
    legend = _build_legend(assignments, cluster_numbers, names, votes.pairs)
    is_unstructured = _is_agreement_within_chance(label_fields, feedback)
    if is_unstructured:
        feedback.warn("No two of the fields agree more than chance could explain.")
        # Fields with one cluster each can still agree on their outliers.
        if require_agreement and any(len(field.label_names) > 1 for field in label_fields):
            assignments, legend = _merge_into_one_cluster(assignments)
            feedback.info(
                "All features are put in one cluster. To vote anyway, switch off `require_agreement`."
            )
    result = CombinedClustering(
        assignments=assignments,
        label_mapping=label_mapping.loc[label_order].rename(index=names),
        field_agreement=field_agreement.tolist(),
        fields=label_fields,
        is_aligned=align,
        is_unstructured=is_unstructured,
        legend=legend,
    )
    summary = format_list(f"{count:,} {status}" for status, count in result.status_counts.items())
    feedback.info(f"{format_count(len(table), 'feature')}: {summary}.")
    return result


def _is_agreement_within_chance(fields: list[LabelField], feedback: Feedback) -> bool:
    """Return whether some pairs of `fields` can be tested, and none passes Bonferroni's threshold."""
    pairs = [
        (first.labels, second.labels)
        for first, second in combinations(fields, 2)
        if ((first.labels >= 0) & (second.labels >= 0)).sum() >= MIN_TESTED_ROWS
    ]
    p_values = (compute_agreement_p_value(first, second, len(pairs), feedback) for first, second in pairs)
    return bool(pairs) and all(p_value > SIGNIFICANCE / len(pairs) for p_value in p_values)


def _merge_into_one_cluster(assignments: pd.DataFrame) -> tuple[pd.DataFrame, list[Category]]:
    """Return the assignments and the legend with every labelled row in cluster 1."""
    merged = assignments.copy()
    is_labeled = (merged["status"] != NO_DATA).to_numpy()
    values = {"cluster": 1, "type": NO_SHARED_CLUSTERS, "status": CORE, "note": CHANCE_NOTE}
    for column, value in {**values, "stability": np.nan, "runner_up": None}.items():
        merged.loc[is_labeled, column] = value
    styles = {1: (NO_SHARED_CLUSTERS, get_categorical_colors(1)[0])}
    return merged, create_cluster_categories(
        merged["cluster"].dropna().tolist(), merged["status"].tolist(), styles
    )


def _find_label_combinations(fields: list[LabelField]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the combinations (n_fields, n_combinations), each row's index into them, and their row counts.

    They are sorted by decreasing count and then by label, so tie-breaking is independent of the row order.
    """
    labels = pd.DataFrame(np.column_stack([field.labels for field in fields]))
    groups = labels.groupby(list(labels.columns))
    group_sizes = groups.size()
    row_counts = group_sizes.to_numpy()
    order = np.argsort(-row_counts, kind="stable")
    label_matrix = group_sizes.index.to_frame().to_numpy()[order].T
    combination_indices = np.argsort(order)[groups.ngroup().to_numpy()]
    return label_matrix, combination_indices, row_counts[order]


def _align_by_name(fields: list[LabelField], label_matrix: np.ndarray) -> np.ndarray:
    """Give labels with the same name the same code in every field."""
    all_names = {name for field in fields for name in field.label_names}
    name_index = pd.Index(sorted(all_names, key=get_natural_sort_key))
    aligned = np.empty_like(label_matrix)
    for index, field in enumerate(fields):
        shared_codes = np.append(name_index.get_indexer(field.label_names), UNASSIGNED)
        aligned[index] = shared_codes[label_matrix[index]]
    return aligned


def _build_label_mapping(
    fields: list[LabelField], label_matrix: np.ndarray, aligned: np.ndarray
) -> pd.DataFrame:
    """Return each field's original label name (columns) for each aligned label (index)."""
    columns = {}
    for index, field in enumerate(fields):
        original_labels = dict(zip(aligned[index].tolist(), label_matrix[index].tolist(), strict=True))
        original_labels.pop(UNASSIGNED, None)
        columns[field.name] = {
            label: field.label_names[original] for label, original in original_labels.items()
        }
    return pd.DataFrame(columns, dtype=object).sort_index()


def _number_clusters(votes: VoteResult, row_counts: np.ndarray, by_size: bool) -> dict[int, int]:
    """Number the labels that win rows from 1: core clusters first, then in-between clusters."""
    is_assigned = votes.labels != UNASSIGNED
    cluster_sizes = np.bincount(votes.labels[is_assigned], row_counts[is_assigned])
    labels = np.flatnonzero(cluster_sizes).tolist()
    if by_size:
        labels.sort(key=lambda label: -cluster_sizes[label])
    labels.sort(key=lambda label: label in votes.pairs)
    return {label: number for number, label in enumerate(labels, start=1)}


def _build_label_names(
    label_mapping: pd.DataFrame, cluster_numbers: dict[int, int], votes: VoteResult, align: bool
) -> dict[int, str]:
    """Return a unique name for each label: a field's text label if there is one, and otherwise a number."""
    names: dict[int, str] = {}
    for label, row in label_mapping.to_dict("index").items():
        original_names = {field: name for field, name in row.items() if pd.notna(name)}
        first_field, first_name = next(iter(original_names.items()))
        text_names = [name for name in original_names.values() if any(map(str.isalpha, name))]
        if not align:
            default_name = first_name if text_names else f"Cluster {first_name}"
        elif label in cluster_numbers:
            default_name = f"Cluster {cluster_numbers[label]}"
        else:
            default_name = f"Label {first_name} of {first_field}"
        unused_names = (name for name in [*text_names, default_name] if name not in names.values())
        names[label] = next(unused_names, f"{default_name} ({label + 1})")
    for label, pair in votes.pairs.items():
        first, second = sorted(pair, key=lambda member: cluster_numbers.get(member, np.inf))
        names[label] = f"Between {names[first]} and {names[second]}"
    return names


def _tabulate_votes(
    aligned: np.ndarray,
    votes: VoteResult,
    cluster_numbers: dict[int, int],
    names: dict[int, str],
    feedback: Feedback,
) -> pd.DataFrame:
    """Return the output fields for each label combination."""
    has_no_votes = votes.leader == UNASSIGNED
    statuses = np.where(has_no_votes, NO_DATA, votes.status)
    type_names = [
        names.get(label, status.capitalize()) for label, status in zip(votes.labels, statuses, strict=True)
    ]
    return pd.DataFrame(
        {
            "cluster": pd.Series(votes.labels).map(cluster_numbers).astype("Int64"),
            "type": type_names,
            "status": statuses,
            "note": _format_notes(aligned, votes, names, feedback),
            "stability": np.where(has_no_votes, np.nan, votes.share),
            "runner_up": [names.get(label) for label in votes.runner_up],
        }
    )


def _format_notes(
    aligned: np.ndarray, votes: VoteResult, names: dict[int, str], feedback: Feedback
) -> list[str]:
    @cache  # many combinations have the same vote counts
    def format_note(sorted_labels: tuple[int, ...], status: str) -> str:
        feedback.check_cancelled()
        vote_counts = Counter(sorted_labels)
        abstention_count = vote_counts.pop(UNASSIGNED, 0)
        if not vote_counts:
            return "None of the fields has a label."
        phrases = [f"{count} for {names[label]}" for label, count in vote_counts.most_common()]
        if abstention_count:
            phrases.append(f"{abstention_count} for none")
        note = f"Votes: {format_list(phrases)}."
        if status == OUTLIER:
            return f"No cluster has more than a third of the votes. {note}"
        return note

    sorted_combinations = map(tuple, np.sort(aligned.T).tolist())
    return list(map(format_note, sorted_combinations, votes.status))


def _build_legend(
    assignments: pd.DataFrame,
    cluster_numbers: dict[int, int],
    names: dict[int, str],
    pairs: dict[int, tuple[int, int]],
) -> list[Category]:
    """Return the legend. An in-between cluster is a square in the mean colour of its two labels."""
    core_labels = [label for label in dict.fromkeys([*cluster_numbers, *names]) if label not in pairs]
    colors = dict(zip(core_labels, get_categorical_colors(len(core_labels)), strict=True))
    for label, (first, second) in pairs.items():
        colors[label] = interpolate_color([colors[first], colors[second]], 0.5)
    styles = {number: (names[label], colors[label]) for label, number in cluster_numbers.items()}
    between_numbers = {cluster_numbers[label] for label in pairs}
    categories = create_cluster_categories(
        assignments["cluster"].dropna().tolist(), assignments["status"].tolist(), styles
    )
    return [
        replace(category, shape="square") if category.value in between_numbers else category
        for category in categories
    ]
