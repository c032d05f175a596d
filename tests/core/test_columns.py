import numpy as np
import pandas as pd
import pytest

from tapatlas.core.columns import parse_numbers, select_name_field, to_numeric_frame

NAMES = ["Ash", "Elm", "Oak"]
CODES = ["S1", "S2", "S3"]
CONSTANT = ["subway"] * 3


@pytest.mark.parametrize(
    "cells",
    [
        ["1427", "-0.5", "12", "2500.25"],
        ["1,427", "-0.5", "12", "2,500.25"],
        ["1.427", "-0,5", "12", "2.500,25"],
        ["1 427", "-0,500", " 12 ", "2\u00a0500,25"],
    ],
)
def test_to_numeric_frame_parses_locale_formats(cells):
    actual = to_numeric_frame(pd.DataFrame({"x": [*cells, None, "n/a", "1,2,3", "inf"]}), ["x"])["x"]
    np.testing.assert_array_equal(actual, [1427, -0.5, 12, 2500.25, *[np.nan] * 4])


@pytest.mark.parametrize(
    ("fields", "station_field", "expected"),
    [
        ({"name": NAMES, "stop": NAMES}, "stop", "stop"),
        ({"id": CODES, "name_latin": NAMES, "name": NAMES}, "id", "name"),
        ({"id": [1, 2, 3], "line_name": CONSTANT, "street": NAMES}, "id", "id"),
        ({"short_name": NAMES, "Station": NAMES}, None, "Station"),
        ({"station": CONSTANT, "ref": CODES, "name": NAMES}, None, "name"),
        ({"ref": CODES, "station_id": CODES}, None, "station_id"),
        ({"line_name": CONSTANT, "riders": [1.5, 2, 3]}, None, ""),
    ],
)
def test_select_name_field_prefers_distinct_names(fields, station_field, expected):
    assert select_name_field(pd.DataFrame(fields), station_field) == expected


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["1.427", "980"], [1427, 980]),
        (["1.427", "2.5"], [1.427, 2.5]),
        (["1.125", "2"], [1.125, 2]),
        (["1,427", "3"], [1427, 3]),
        (["1,427", "0,5"], [1.427, 0.5]),
        (["1.427", "1.000.000"], [1427, 1_000_000]),
    ],
)
def test_parse_numbers_lets_whole_column_decide_decimal_mark(texts, expected):
    assert parse_numbers(pd.Series(texts)).tolist() == expected
