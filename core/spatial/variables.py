"""Reading a field as a quantity, or as an indicator for each type. Cluster numbers are never a quantity."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..columns import check_fields, to_numeric_frame, to_text
from ..exceptions import InputError
from ..feedback import Feedback
from ..legend import NO_DATA, OUTLIER
from ..no_data_codes import find_no_data_codes, mask_no_data_codes
from ..utils.formatting import format_quoted_list
from .catchment_fields import is_catchment_field
from .options import MAX_TYPES
from .sites import Sites

MIN_MEAN_TYPE_SIZE = 3  # for integers to be read as labels without a categorical field name
MAX_INFERRED_TYPES = 30

_CATEGORICAL_NAME_PATTERN = re.compile(
    r"(?<![a-z])(clust[a-z]*|type|class|label|group|category|previous|runner)(?![a-z])"
)
_TYPE_FIELD_PATTERN = re.compile(r"type(_\d+)?", re.IGNORECASE)  # suffixed if the input already had one


@dataclass(frozen=True)
class Variable:
    field: str
    values: np.ndarray  # a row for each feature: one column for a quantity, or an indicator for each type
    types: tuple[str, ...] = ()  # in descending order of size

    @property
    def column_fields(self) -> list[str]:
        """The source field of each column."""
        return [self.field] * self.values.shape[1]


def coerce_field_names(fields: str | Sequence[str] | None) -> list[str]:
    """Return the distinct names in an argument that takes one field, several or none."""
    if fields is None:
        return []
    return [fields] if isinstance(fields, str) else list(dict.fromkeys(fields))


def read_variable(sites: Sites, field: str, read_as: str, feedback: Feedback) -> Variable:
    table = sites.layer.table
    check_fields(table, [field])
    if read_as == "types" or (read_as == "auto" and _is_text(table[field])):
        return read_types(sites, field)
    if pd.api.types.is_float_dtype(table[field]):
        frame = pd.DataFrame({field: table[field].to_numpy(float, na_value=np.nan)})
        frame = frame.where(np.isfinite(frame))
    else:
        frame = to_numeric_frame(table, [field])
    numbers = mask_no_data_codes(frame, feedback).to_numpy()
    if read_as == "auto" and _is_label_encoded(table, field, numbers[~np.isnan(numbers)]):
        log = feedback.info if _has_categorical_name(field) else feedback.warn
        log(
            f"The numbers in “{field}” look like labels, so each is analysed as a type. "
            "If they are amounts, set `read_as` to quantity."
        )
        return read_types(sites, field)
    return Variable(field, numbers)


def read_quantity(sites: Sites, field: str, read_as: str, parameter: str, feedback: Feedback) -> Variable:
    """Read the field of the argument `parameter`, which does not accept types."""
    may_be_types = read_as != "quantity" and _has_categorical_name(field)
    variable = read_variable(sites, field, "auto" if may_be_types else "quantity", feedback)
    if variable.types:
        raise InputError(f"“{field}” holds types, but here `{parameter}` must be an amount, such as a count.")
    return variable


def read_types(sites: Sites, field: str) -> Variable:
    table = sites.layer.table
    check_fields(table, [field])
    labels = to_text(table[field]).astype(object)
    if _TYPE_FIELD_PATTERN.fullmatch(field):
        labels = labels.mask(labels.isin([OUTLIER.capitalize(), NO_DATA.capitalize()]))
    numbers = pd.to_numeric(labels, errors="coerce").to_numpy(float)
    is_code = np.isin(numbers, find_no_data_codes(numbers)) & (numbers < 0)
    labels = labels.mask(is_code | (sites.site_indices < 0))
    if not 0 < labels.nunique() <= MAX_TYPES:
        raise InputError(
            f"“{field}” has {labels.nunique():,} different values, and a field of types needs from 2 to "
            f"{MAX_TYPES}. Choose a field of types, or one that holds plain numbers such as 1234.5."
        )
    # Ties in size are broken by site index, never by label, so the order is invariant to renumbering.
    sort_keys = pd.Series(sites.site_indices).groupby(labels.to_numpy()).agg(["nunique", "min", "sum"])
    order = sort_keys.sort_values(["nunique", "min", "sum"], ascending=[False, True, True]).index
    indicators = np.column_stack([labels == label for label in order]).astype(float)
    indicators[labels.isna().to_numpy()] = np.nan
    names = _find_type_names(table, field, labels)
    return Variable(field, indicators, tuple(names.get(label, label) for label in order))


def is_constant(values: np.ndarray) -> np.ndarray:
    """Return, for each column, whether its range is within rounding error."""
    return np.ptp(values, axis=0) <= 1e-12 * np.abs(values).max(axis=0)


def check_not_constant(values: np.ndarray, field: str) -> None:
    if is_constant(values).all():
        raise InputError(
            f"{format_quoted_list([field])} has the same value everywhere, so it has no pattern. "
            "Choose another field."
        )


def standardize(values: np.ndarray) -> np.ndarray:
    centered = values - values.mean(axis=0)
    return centered / centered.std(axis=0)


def _has_categorical_name(field: str) -> bool:
    return bool(_CATEGORICAL_NAME_PATTERN.search(field.lower()))


def _is_text(column: pd.Series) -> bool:
    """Return whether most values are not numbers. Numbers may have separators, as in 1,427 or 0,5."""
    if pd.api.types.is_numeric_dtype(column):
        return False
    texts = to_text(column).dropna().astype(object)
    digits = texts.map(lambda text: re.sub(r"[,.\s'’]", "", text)).astype(object)
    return bool(pd.to_numeric(digits, errors="coerce").isna().mean() > 0.5)


def _is_label_encoded(table: pd.DataFrame, field: str, numbers: np.ndarray) -> bool:
    if is_catchment_field(field) or not len(numbers) or (numbers != numbers.round()).any():
        return False
    labels, sizes = np.unique(numbers, return_counts=True)
    if len(labels) < 2:
        return False
    if _has_categorical_name(field):
        return "clust" in field.lower() or len(labels) <= MAX_INFERRED_TYPES
    if labels.tolist() == [0, 1] or len(labels) > min(MAX_INFERRED_TYPES, len(numbers) / MIN_MEAN_TYPE_SIZE):
        return False
    is_consecutive = (np.diff(labels) == 1).all()
    # Counts also start at 0, but their largest values are rare.
    is_zero_based = labels[0] in (-1, 0) and sizes[1:].min() >= MIN_MEAN_TYPE_SIZE
    if is_consecutive and (labels[0] == 1 or is_zero_based):
        return True
    return bool(_find_type_names(table, field, to_text(table[field]).astype(object)))


def _find_type_names(table: pd.DataFrame, field: str, labels: pd.Series) -> dict[str, str]:
    """Map numeric labels to names, from a `type` field that matches them one to one."""
    if _is_text(table[field]):
        return {}
    for name_field in table:
        if name_field != field and _TYPE_FIELD_PATTERN.fullmatch(name_field) and _is_text(table[name_field]):
            pairs = pd.DataFrame({"label": labels, "name": to_text(table[name_field]).astype(object)})
            pairs = pairs[labels.notna()].drop_duplicates()
            if pairs["label"].is_unique and pairs["name"].is_unique and pairs["name"].notna().all():
                return dict(zip(pairs["label"], pairs["name"], strict=True))
    return {}
