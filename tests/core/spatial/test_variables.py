import numpy as np
import pytest
from pandas.testing import assert_frame_equal

from tapatlas.core.exceptions import InputError
from tapatlas.core.feedback import NULL_FEEDBACK
from tapatlas.core.spatial.global_moran import compute_global_moran
from tapatlas.core.spatial.join_counts import compute_join_counts
from tapatlas.core.spatial.layer import coerce_layer
from tapatlas.core.spatial.local_moran import compute_local_moran
from tapatlas.core.spatial.regression import fit_spatial_regression
from tapatlas.core.spatial.sites import find_sites
from tapatlas.core.spatial.variables import read_variable
from tapatlas.tests.support.spatial import (
    NOISE,
    TREND,
    XY,
    ZONES,
    create_points,
)


@pytest.mark.parametrize(
    ("field", "values", "read_as", "type_count"),
    [
        ("zone", ZONES + 1, "auto", 3),
        ("zone", ZONES + 1, "quantity", 0),
        ("cluster", ZONES * 10, "auto", 3),
        ("zone", ZONES * 10, "auto", 0),
        ("zone", ZONES * 10, "types", 3),
        ("c_shops", ZONES + 1, "auto", 0),
        ("zone", np.array(["a", "b", "c"])[ZONES], "auto", 3),
        ("type", np.array(["a", "b", "Outlier"])[ZONES], "auto", 2),
    ],
)
def test_read_variable_distinguishes_types_from_quantities(field, values, read_as, type_count):
    sites = find_sites(coerce_layer("layer", create_points(XY, **{field: values})), NULL_FEEDBACK)
    assert len(read_variable(sites, field, read_as, NULL_FEEDBACK).types) == type_count


def test_read_variable_parses_a_decimal_comma():
    texts = [f"{value:.6f}".replace(".", ",") for value in TREND]
    table = compute_global_moran(create_points(XY, text=texts, clean=TREND.round(6)), ["text", "clean"]).table
    assert table.at[0, "moran_i"] == pytest.approx(table.at[1, "moran_i"])


def test_read_types_rejects_more_than_the_limit():
    with pytest.raises(InputError, match="90 different values"):
        compute_join_counts(create_points(XY, v=TREND), "v")


@pytest.mark.parametrize("function", [compute_local_moran, compute_join_counts, compute_global_moran])
def test_constant_field_is_rejected_by_name(function):
    with pytest.raises(InputError, match="“flat” has the same value everywhere"):
        function(create_points(XY, flat=np.full(90, 0.1)), "flat")


@pytest.mark.parametrize("numbers", [(2, 3, 1), (3, 1, 2), (40, 7, 12)])
def test_results_are_invariant_to_cluster_numbering(numbers):
    def compute_tables(labels):
        names = np.array(["West", "Middle", "East"])[ZONES]
        frame = create_points(XY, cluster=np.array(labels)[ZONES], type=names, x=NOISE, v=TREND)
        membership = fit_spatial_regression(frame, "cluster", ["x"])
        return [
            compute_global_moran(frame, ["cluster"]).table,
            compute_local_moran(frame, "cluster").features,
            compute_join_counts(frame, "cluster").table,
            membership.features,
            membership.coefficients,
            fit_spatial_regression(frame, "v", ["x", "cluster"]).coefficients,
            fit_spatial_regression(frame, "v", ["x"], type_field="cluster").coefficients,
        ]

    for expected, actual in zip(compute_tables((1, 2, 3)), compute_tables(numbers), strict=True):
        assert_frame_equal(actual, expected)
