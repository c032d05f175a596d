"""Parsing of the label fields that clustering tools write, whether numbers or text."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..clustering.labels import UNASSIGNED
from ..columns import check_fields, to_text
from ..exceptions import InputError
from ..feedback import DEFAULT_FEEDBACK, Feedback
from ..legend import NO_DATA, OUTLIER
from ..utils.formatting import format_count

MAX_LABELS = 1000
# The values by which scikit-learn, the tools built on it and TapAtlas's `type` fields mean "in no cluster".
UNASSIGNED_TOKENS = ("-1", "inf", "-inf", OUTLIER, NO_DATA)
# The values that R, pandas, databases and spreadsheets write for a missing number in a CSV file.
MISSING_NUMBER_TOKENS = ("na", "n/a", "#n/a", "nan", "<na>", "null", "none", "-")
INTEGER_PATTERN = re.compile(r"(-?[0-9]+)(?:[.,]0*)?")


@dataclass(frozen=True, eq=False)
class LabelField:
    """One clustering, read from the field `name`."""

    name: str
    labels: np.ndarray  # for each row, an index into `label_names`, or UNASSIGNED
    label_names: list[str]


def read_label_fields(
    table: pd.DataFrame, fields: Sequence[str], feedback: Feedback = DEFAULT_FEEDBACK
) -> list[LabelField]:
    """Parse two or more fields. NULL, a blank and any of `UNASSIGNED_TOKENS` become `UNASSIGNED`."""
    fields = [fields] if isinstance(fields, str) else list(dict.fromkeys(fields))
    if len(fields) < 2:
        raise InputError(
            f"`fields` must name at least two fields, each with cluster labels; got {len(fields)}."
        )
    check_fields(table, fields)
    return [_read_label_field(table[field], feedback) for field in fields]


def get_natural_sort_key(name: str) -> list[str | tuple[int, str]]:
    """Return a key that sorts "2" before "10", also within text."""
    parts = re.split(r"([0-9]+)", name)
    return [(len(part), part) if index % 2 else part for index, part in enumerate(parts)]


def _read_label_field(column: pd.Series, feedback: Feedback) -> LabelField:
    categorical = to_text(column).array
    name_by_value = _normalize_labels(list(categorical.categories))
    label_names = list(set(name_by_value.values()))
    if not label_names:
        raise InputError(f"The field “{column.name}” is empty. Choose `fields` that hold cluster labels.")
    if len(label_names) > MAX_LABELS:
        raise InputError(
            f"The field “{column.name}” has {len(label_names):,} different values, and the limit is "
            f"{MAX_LABELS:,}. Choose `fields` that hold cluster labels, not ids or measurements."
        )
    label_names.sort(key=get_natural_sort_key)
    label_by_name = {name: label for label, name in enumerate(label_names)}
    label_by_code = [
        label_by_name[name_by_value[value]] if value in name_by_value else UNASSIGNED
        for value in categorical.categories
    ]
    label_by_code.append(UNASSIGNED)  # NULL has the code -1
    labels = np.array(label_by_code, np.intp)[categorical.codes]
    field = LabelField(str(column.name), labels, label_names)
    _log_summary(field, feedback)
    return field


def _normalize_labels(values: list[str]) -> dict[str, str]:
    """Map the values that denote a cluster to its name.

    Among integers stored as text, "2.0" is "2" and "NA" is missing. Among other text, "NA" is a name.
    """
    present_values = [value for value in values if value.lower() not in MISSING_NUMBER_TOKENS]
    matches = filter(None, map(INTEGER_PATTERN.fullmatch, present_values))
    name_by_value = {match[0]: match[1] for match in matches}
    if len(name_by_value) < len(present_values):
        name_by_value = {value: value for value in values}
    return {value: name for value, name in name_by_value.items() if name.lower() not in UNASSIGNED_TOKENS}


def _log_summary(field: LabelField, feedback: Feedback) -> None:
    n_clusters = len(field.label_names)
    unassigned_count = int((field.labels == UNASSIGNED).sum())
    summary = f"“{field.name}” has {format_count(n_clusters, 'cluster')}"
    if unassigned_count:
        summary += f", and leaves out {format_count(unassigned_count, 'feature')}"
    feedback.info(f"{summary}.")
    if n_clusters > 2 and n_clusters == len(field.labels) - unassigned_count:
        feedback.warn(f"No two features share a value of “{field.name}”. It looks like an id, not a cluster.")
