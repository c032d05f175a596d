import numpy as np
import pytest
from esda import Moran, Moran_Rate
from libpysal.weights import KNN
from numpy.testing import assert_allclose

from tapatlas.core.feedback import NULL_FEEDBACK
from tapatlas.core.spatial.catchments import describe_catchments
from tapatlas.core.spatial.global_moran import compute_global_moran
from tapatlas.core.spatial.local_moran import compute_local_moran
from tapatlas.tests.support.spatial import (
    PYSAL_WEIGHTS,
    TREND,
    XY,
    build_pysal_weights,
    create_points,
    generate_xy,
    load_columbus,
)


@pytest.mark.parametrize("name", PYSAL_WEIGHTS)
def test_global_moran_matches_esda(name):
    frame = load_columbus()
    weights, reference = build_pysal_weights(frame, name)
    expected = Moran(frame["CRIME"], reference, permutations=0)
    table = compute_global_moran(frame, "CRIME", weights=weights).table
    assert_allclose(
        table.loc[0, ["moran_i", "z", "expected"]].astype(float), [expected.I, expected.z_rand, expected.EI]
    )


@pytest.mark.parametrize("site_count", [30, 90])
def test_global_moran_finds_no_pattern_in_a_single_exception(site_count):
    fields = {f"v{index}": row for index, row in enumerate(np.eye(site_count))}
    frame = create_points(XY[:site_count], **fields)
    for field in fields:
        assert compute_global_moran(frame, field).table.at[0, "pattern"] == "no clear pattern"


def test_global_moran_adjusts_for_the_number_of_fields():
    noise = np.random.default_rng(3).normal(size=(60, 90))
    fields = {f"v{index}": row for index, row in enumerate(noise)}
    table = compute_global_moran(create_points(XY, **fields), list(fields), permutations=999).table
    assert (table["p"] <= 0.05).any()
    assert set(table["pattern"]) == {"no clear pattern"}


@pytest.mark.parametrize(("has_gradient", "pattern"), [(False, "may be overlap"), (True, "clustered")])
def test_catchment_pattern_must_hold_without_overlap(has_gradient, pattern):
    point_xy = generate_xy(40_000, 4, 8000)
    if has_gradient:
        point_xy[:, 0] = np.sqrt(8000 * point_xy[:, 0])
    stations = create_points(generate_xy(150, 3, 6000) + 1000)
    stations = stations.join(describe_catchments(stations, points=create_points(point_xy)).features)
    assert compute_global_moran(stations).table["pattern"].tolist() == [pattern]
    assert compute_local_moran(stations, "c_total").is_robust_to_overlap == has_gradient


def test_rate_matches_esda_for_underdispersed_counts():
    base = np.random.default_rng(0).integers(20, 200, 90)
    events = np.round(base * (0.4 + 0.005 * TREND))
    frame = create_points(XY, events=events, base=base)
    table = compute_global_moran(frame, "events", base_field="base", weights=KNN(XY, 6)).table
    assert table.at[1, "moran_i"] == pytest.approx(Moran_Rate(events, base, KNN(XY, 6), permutations=0).I)


def test_global_moran_reads_a_no_data_code_as_missing():
    frame = create_points(XY, coded=np.r_[-666666666, TREND[1:]], blank=np.r_[np.nan, TREND[1:]])
    table = compute_global_moran(frame, ["coded", "blank"], feedback=NULL_FEEDBACK).table
    assert table["moran_i"].nunique() == 1
    assert list(table["places"]) == [89, 89]
