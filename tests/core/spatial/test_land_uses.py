import pandas as pd
import pytest

from tapatlas.core.exceptions import InputError, TapAtlasWarning
from tapatlas.core.feedback import NULL_FEEDBACK
from tapatlas.core.spatial.catchments import describe_catchments
from tapatlas.core.spatial.land_uses import load_default_land_uses, parse_land_uses
from tapatlas.tests.support.spatial import create_points


def count_categories(categories, **arguments):
    points = create_points([(10, 0)] * len(categories), category=categories)
    result = describe_catchments(
        create_points([(0, 0)]), points=points, category_field="category", **arguments
    )
    return result.features.loc[0, result.measure_fields].drop(["c_total", "c_mix"], errors="ignore").to_dict()


@pytest.mark.parametrize(
    "table",
    [
        pd.DataFrame({"Category": ["cafe", "Bench"], "Land use": ["Rest", "rest."]}),
        {"CAFE": "Rest", "bench": "Rest"},
    ],
)
def test_custom_table_replaces_the_default(table):
    assert count_categories(["cafe", "bench", "school"], land_uses=table, feedback=NULL_FEEDBACK) == {
        "c_rest": 2,
        "c_other": 1,
    }


def test_grouping_keeps_custom_categories_unless_forced():
    assert count_categories(["cafe", "Zone A"]) == {"c_cafe": 1, "c_zone_a": 1}
    assert count_categories(["cafe", "Zone A"], grouping="always", feedback=NULL_FEEDBACK) == {
        "c_food": 1,
        "c_other": 1,
    }
    assert count_categories(["cafe", "school"], grouping="never") == {"c_cafe": 1, "c_school": 1}


def test_ungrouped_categories_are_limited_to_the_most_frequent():
    with pytest.warns(TapAtlasWarning, match="only the 40 most common"):
        assert count_categories([f"k{index}" for index in range(43)])["c_other"] == 3


def test_parse_land_uses_rejects_a_conflict():
    with pytest.raises(InputError, match="“cafe” in both"):
        parse_land_uses(pd.DataFrame({"category": ["cafe", "cafe"], "land_use": ["Food", "Leisure"]}))


def test_default_table_is_normalized_and_has_twelve_land_uses():
    default_table = load_default_land_uses()
    assert parse_land_uses(default_table) == default_table
    assert len(set(default_table.values()) - {"Other"}) == 12
