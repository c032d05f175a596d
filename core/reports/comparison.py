"""The report of `compare_clusterings`."""

from __future__ import annotations

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

from ..attributes.comparison import FIELD_ALIASES, INDEX_ALIASES, ClusteringComparison, FieldPair
from ..utils.formatting import format_count, format_percent
from .document import Block, Notice, Report, Section, Table

# The minimum adjusted Rand index for each description.
AGREEMENT_LEVELS = (
    (1.0, "are the same clustering"),
    (0.9, "are nearly the same"),
    (0.65, "largely agree"),
    (0.3, "agree in part"),
    (0.1, "have little in common"),
    (-np.inf, "agree only slightly more than chance would"),
)
MAX_CONTINGENCY_TABLES = 45
MAX_DISPLAYED_LABELS = 40
UNASSIGNED_NAME = "(no label)"
METHOD_PARAGRAPHS = (
    "Each pair of fields is compared over the features that have a label in both. No index depends on "
    "how the clusters are numbered or named.",
    "The first three count pairs of features. Jaccard's is the share that are together in both "
    "clusterings, of those together in either. Fowlkes and Mallows' is the geometric mean of that "
    "share for each side. The adjusted Rand index is corrected so that chance scores 0, which makes it "
    "the one to compare across different numbers of clusters. The variation of information, in natural "
    "units, is what is lost and gained in going from one clustering to the other.",
    "Agreement is beyond chance if fewer than 1% of random relabellings with the same cluster sizes reach "
    "it, allowing for the number of pairs. Clusterings of the same fields can agree even where the features "
    "form no distinct clusters.",
)


def build_comparison_report(comparison: ClusteringComparison) -> Report:
    """Build the report, with the pairs of fields in order of decreasing agreement."""
    ranked_pairs = [pair for pair in comparison.pairs if pair.is_comparable]
    ranked_pairs.sort(key=lambda pair: -pair.agreement.adjusted_rand)
    score_table = Table(
        comparison.scores.rename(columns=FIELD_ALIASES),
        "For identical clusterings the first three indices are 1, and the variation of information is 0.",
        dict.fromkeys([*INDEX_ALIASES.values(), FIELD_ALIASES["p_adjusted"]], ".3f"),
    )
    pair_sections = [
        Section(_format_field_names(pair), _build_contingency_blocks(pair))
        for pair in ranked_pairs[:MAX_CONTINGENCY_TABLES]
    ]
    return Report(
        "Clusterings compared",
        _build_findings(ranked_pairs, len(comparison.pairs)),
        [Section("Agreement", [score_table]), Section("Cross-tables", pair_sections)],
        [Section("Method", list(METHOD_PARAGRAPHS))],
    )


def _build_findings(ranked_pairs: list[FieldPair], pair_count: int) -> list[str | Notice]:
    findings: list[str | Notice] = []
    if len(ranked_pairs) == 1:
        findings.append(_describe_agreement(ranked_pairs[0]))
    elif ranked_pairs and not any(pair.is_significant for pair in ranked_pairs):
        findings.append("No two of the clusterings agree more than chance could explain.")
        findings.append(f"Most alike: {_describe_agreement(ranked_pairs[0])}")
    elif ranked_pairs:
        best_pair = next(pair for pair in ranked_pairs if pair.is_significant)
        findings.append(f"Most alike: {_describe_agreement(best_pair)}")
        findings.append(f"Least alike: {_describe_agreement(ranked_pairs[-1])}")
    if len(ranked_pairs) < pair_count:
        findings.append(
            Notice("Some fields cannot be compared: fewer than two features have a label in both.")
        )
    return findings


def _format_field_names(pair: FieldPair) -> str:
    return f"“{pair.field_a.name}” and “{pair.field_b.name}”"


def _describe_agreement(pair: FieldPair) -> str:
    adjusted_rand = pair.agreement.adjusted_rand
    description = next(text for minimum, text in AGREEMENT_LEVELS if adjusted_rand >= minimum)
    if not pair.is_significant:
        is_identical = adjusted_rand >= 1
        description = (
            "match, but chance could explain that"
            if is_identical
            else "agree no more than chance could explain"
        )
    return f"{_format_field_names(pair)} {description} (adjusted Rand index {adjusted_rand:.2f})."


def _build_contingency_blocks(pair: FieldPair) -> list[Block]:
    contingency = pair.build_contingency_table()
    counts = contingency.to_numpy()
    matched_rows, matched_columns = linear_sum_assignment(counts[:-1, :-1], maximize=True)
    is_matched = np.zeros(counts.shape, bool)
    is_matched[matched_rows, matched_columns] = counts[matched_rows, matched_columns] > 0
    matched_count = counts[is_matched].sum()
    n_samples = pair.agreement.n_samples
    summary = (
        f"With the clusters paired as well as they can be, {matched_count:,} of "
        f"{format_count(n_samples, 'feature')} match ({format_percent(matched_count / n_samples)})."
    )
    if max(counts.shape) > MAX_DISPLAYED_LABELS:
        return [summary, "There are too many labels to show here. The cross-table output has them all."]

    # Matched columns come first, in the order of their rows, so that they lie on the diagonal.
    column_order = dict.fromkeys([*matched_columns, *range(counts.shape[1])])
    columns = [column for column in column_order if counts[:, column].any()]
    rows = np.flatnonzero(counts.any(axis=1))
    cells = np.ix_(rows, columns)
    frame = pd.DataFrame(counts[cells], columns=contingency.columns.fillna(UNASSIGNED_NAME)[columns])
    row_header = f"{pair.field_a.name} ↓  {pair.field_b.name} →"
    frame.insert(0, row_header, contingency.index.fillna(UNASSIGNED_NAME)[rows])
    marked = pd.DataFrame(np.pad(is_matched[cells], ((0, 0), (1, 0))))
    return [summary, Table(frame, "Features by label. Paired clusters are marked.", marked=marked)]
