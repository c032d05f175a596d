import numpy as np
import pytest

from tapatlas.core.exceptions import InputError, TapAtlasWarning
from tapatlas.core.spatial.catchments import describe_catchments
from tapatlas.core.spatial.global_moran import compute_global_moran
from tapatlas.core.spatial.join_counts import compute_join_counts
from tapatlas.core.spatial.local_moran import compute_local_moran
from tapatlas.core.spatial.regression import fit_spatial_regression
from tapatlas.tests.support.spatial import (
    TREND,
    XY,
    create_points,
)


@pytest.mark.parametrize(
    ("function", "name", "value"),
    [
        (compute_global_moran, "weights", "queen"),
        (compute_global_moran, "weights", np.eye(3)),
        (compute_global_moran, "read_as", "type"),
        (compute_global_moran, "permutations", 0),
        (compute_global_moran, "permutations", 100_000),
        (compute_local_moran, "correction", False),
        (compute_local_moran, "n_neighbors", 2.5),
        (compute_local_moran, "distance", -1),
        (compute_local_moran, "random_state", None),
        (compute_join_counts, "significance", 5),
        (compute_join_counts, "line_distance", np.nan),
        (fit_spatial_regression, "model", "OLS"),
        (fit_spatial_regression, "robust", "no"),
    ],
)
def test_invalid_option_is_rejected_before_the_layer_is_read(function, name, value):
    with pytest.raises(InputError, match=f"`{name}` must be"):
        function("absent.gpkg", "v", **{name: value})


@pytest.mark.parametrize(
    ("name", "value"), [("radius", 50_001), ("overlap", True), ("grouping", "yes"), ("land_uses", ["cafe"])]
)
def test_invalid_catchment_option_is_rejected_before_the_layer_is_read(name, value):
    with pytest.raises(InputError, match=f"`{name}` must be"):
        describe_catchments("absent.gpkg", points="absent.gpkg", category_field="category", **{name: value})


def test_unused_distance_warns():
    with pytest.warns(TapAtlasWarning, match="`distance` has no effect"):
        compute_global_moran(create_points(XY, v=TREND), "v", distance=900)
