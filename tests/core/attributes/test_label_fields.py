import pandas as pd
import pytest

from tapatlas.core.attributes.label_fields import read_label_fields
from tapatlas.core.exceptions import InputError, TapAtlasWarning


def read_values(values):
    field, _ = read_label_fields(pd.DataFrame({"a": values, "b": 1}), ["a", "b"])
    return [field.label_names[label] if label >= 0 else None for label in field.labels]


@pytest.mark.parametrize("value", [None, " ", "-1", "Outlier", "No data"])
def test_unassigned_values_have_no_label(value):
    assert read_values(["Jobs", value]) == ["Jobs", None]


def test_integers_stored_as_text_are_normalized():
    assert read_values(["1", "2.0", "2", "NA", "-1.0"]) == ["1", "2", "2", None, None]


def test_na_is_a_label_among_text():
    assert read_values(["NA", "EU"]) == ["NA", "EU"]


def test_label_names_are_in_natural_order():
    field, _ = read_label_fields(pd.DataFrame({"a": ["Zone 10", "Zone 2"], "b": 1}), ["a", "b"])
    assert field.label_names == ["Zone 2", "Zone 10"]


def test_unique_values_raise_id_warning():
    with pytest.warns(TapAtlasWarning, match="looks like an id"):
        read_values([1, 2, 3])


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        (["a", "a"], "`fields` must name at least two"),
        ("empty", "`fields` must name at least two"),
        (["a", "missing"], "no field “missing”"),
        (["a", "empty"], "“empty” is empty"),
        (["a", "id"], "“id” has 1,001 different"),
    ],
)
def test_invalid_fields_are_rejected(fields, message):
    with pytest.raises(InputError, match=message):
        read_label_fields(pd.DataFrame({"id": range(1001), "a": 1, "empty": None}), fields)
