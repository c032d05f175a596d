import numpy as np
import pytest
import shapely

from tapatlas.core.exceptions import InputError
from tapatlas.core.feedback import NULL_FEEDBACK
from tapatlas.core.spatial.catchment_fields import find_coverage_fields
from tapatlas.core.spatial.catchments import describe_catchments
from tapatlas.tests.support.spatial import create_geometries, create_points

WEST, EAST = shapely.box(-2000, -1000, 0, 1000), shapely.box(0, -1000, 2000, 1000)
DISTRICT = shapely.box(-2000, -1000, 2000, 1000)
HALF_FRACTION = np.pi * 500**2 / 2 / WEST.area  # of each ward, in a catchment on their border


def interpolate(polygons, values, field="people", **options):
    areas = create_geometries(polygons, **{field: values})
    result = describe_catchments(
        create_points([(0, 0)]), areas=areas, value_field=field, feedback=NULL_FEEDBACK, **options
    )
    return result.features.at[0, result.interpolated_fields[0]]


@pytest.mark.parametrize(
    "field", ["percent_no_car", "PCT_RENT", "popDensity", "POPDEN", "MedianAge", "% idle"]
)
def test_field_named_as_a_rate_is_averaged(field):
    assert interpolate([WEST, EAST], [20, 60], field) == pytest.approx(40, 1e-3)
    total = interpolate([WEST, EAST], [20, 60], field, recognize_averages=False)
    assert total == pytest.approx(80 * HALF_FRACTION, 1e-3)


@pytest.mark.parametrize(
    ("field", "values", "is_averaged"),
    [
        ("b17", [0.2, 0.6], True),
        ("b17", [20, 60], False),
        ("b17", [200.5, 600.5], False),
        ("population", [0.2, 0.6], False),
        ("persons", [20, 60], False),
        ("residents", [20, 60], False),
        ("migrated", [20, 60], False),
    ],
)
def test_field_with_another_name_is_averaged_only_for_small_fractions(field, values, is_averaged):
    expected = np.mean(values) if is_averaged else sum(values) * HALF_FRACTION
    assert interpolate([WEST, EAST], values, field) == pytest.approx(expected, 1e-3)


def test_weight_field_weights_rates_but_not_densities():
    areas = create_geometries([WEST, EAST], homes=[300, 100], jobs=[8, None], rent=[20, 60], density=[20, 60])
    features = describe_catchments(
        create_points([(0, 0)]),
        areas=areas,
        value_field=["homes", "jobs"],
        average_fields=["rent", "density"],
        weight_field="homes",
        feedback=NULL_FEEDBACK,
    ).features
    fields = ["c_homes", "c_jobs", "c_rent", "c_density"]
    expected = [400 * HALF_FRACTION, 8 * HALF_FRACTION, 30, 40, 0.5]
    assert list(features.loc[0, [*fields, "c_cover"]]) == pytest.approx(expected, 1e-3)
    assert find_coverage_fields(features) == dict.fromkeys(fields, "c_cover")


@pytest.mark.parametrize(
    ("polygons", "values"),
    [
        ([DISTRICT, WEST, EAST], [4000, 1000, 3000]),
        ([WEST, DISTRICT], [1000, 4000]),
        ([WEST, EAST, DISTRICT], [1000, -666666666, 4000]),
        ([WEST, EAST, WEST, EAST], [1000, 3000, 1000, 3000]),
        ([WEST, EAST, DISTRICT, shapely.box(-9000, -9000, 9000, 9000)], [1000, 3000, 4000, 90_000]),
    ],
    ids=["two levels", "missing ward", "coded ward", "duplicates", "three levels"],
)
def test_nested_polygons_are_counted_once(polygons, values):
    assert interpolate(polygons, values) == pytest.approx(4000 * HALF_FRACTION, 2e-3)


@pytest.mark.parametrize(
    "polygons",
    [[WEST, EAST, WEST, EAST], [WEST, EAST, shapely.box(-1500, -500, 500, 1500)]],
    ids=["two years", "two zonings"],
)
def test_conflicting_polygons_are_rejected(polygons):
    with pytest.raises(InputError, match="on top of each other"):
        interpolate(polygons, [10, 30, 20, 50][: len(polygons)])
