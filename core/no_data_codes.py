"""Recognition of the numbers that censuses, rasters and statistics packages store for a missing value."""

from __future__ import annotations

import re

import numpy as np
import pandas as pd

from .feedback import Feedback
from .utils.formatting import format_count, format_list

MAX_ABSOLUTE_VALUE = 1e30  # the limits of floating-point types are beyond this
MIN_MEDIAN_FOR_SHORT_CODES = 50
_SHORT_CODES = (-1, -8, -9)
_INTEGER_LIMITS = (-(2**15), 1 - 2**15, 2**15 - 1, 2**16 - 1, -(2**31), 1 - 2**31, 2**31 - 1, 2**32 - 1)
# -99, -999.9, 9999, and the repeated digits of the US Census Bureau, such as -666666666.
_CODE_PATTERN = re.compile(r"-99+(\.9+)?|9999+(\.9+)?|-([1-8])\3{3,}")
MAX_DISTINCT_CODES = 8  # at each end of a field's range


def mask_no_data_codes(numbers: pd.DataFrame, feedback: Feedback) -> pd.DataFrame:
    """Replace the no-data codes in each float column with NaN, and warn of them."""
    masked = numbers.copy()
    for field, column in numbers.items():
        codes = find_no_data_codes(column.to_numpy())
        if codes:
            is_code = column.isin(codes)
            masked[field] = column.mask(is_code)
            feedback.warn(
                f"“{field}” holds the no-data code {format_list(f'{code:.10g}' for code in codes)}, so it is "
                f"read as missing for {format_count(int(is_code.sum()), 'feature')}."
            )
    return masked


def find_no_data_codes(values: np.ndarray) -> list[float]:
    """Return the values that have the form of a code and lie apart from all the others."""
    distinct = np.unique(values[np.isfinite(values)])
    is_overflow = np.abs(distinct) >= MAX_ABSOLUTE_VALUE
    codes = distinct[is_overflow].tolist()
    distinct = distinct[~is_overflow]
    extremes = {*distinct[:MAX_DISTINCT_CODES].tolist(), *distinct[-MAX_DISTINCT_CODES:].tolist()}
    candidates = sorted(filter(_has_code_form, extremes))
    others = distinct[~np.isin(distinct, candidates)]
    if not len(others):
        return codes
    lowest, highest = others[0], others[-1]
    margin = max(highest - lowest, abs(highest), abs(lowest))
    for candidate in candidates:
        is_only_negative = candidate < 0 <= lowest
        if is_only_negative or candidate < lowest - margin or candidate > highest + margin:
            codes.append(candidate)

    # A small negative number is a code only among large counts.
    negatives = others[others < 0]
    is_large_count = np.median(others) >= MIN_MEDIAN_FOR_SHORT_CODES and (others == others.round()).all()
    if is_large_count and np.isin(negatives, _SHORT_CODES).all():
        codes = sorted({*codes, *negatives.tolist(), *(code for code in candidates if code < 0)})
    return codes


def _has_code_form(value: float) -> bool:
    return value in _INTEGER_LIMITS or bool(_CODE_PATTERN.fullmatch(f"{value:.12g}"))
