import numpy as np
import pandas as pd
import pytest
from esda import Moran_Local
from numpy.testing import assert_allclose

from tapatlas.core.exceptions import TapAtlasWarning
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
def test_local_moran_matches_esda(name):
    frame = load_columbus()
    weights, reference = build_pysal_weights(frame, name)
    expected = Moran_Local(frame["CRIME"], reference, permutations=9_999, seed=0, keep_simulations=False)
    features = compute_local_moran(frame, "CRIME", weights=weights, correction="none").features
    assert_allclose(features["local_i"], expected.Is)
    assert_allclose(features["p"] / 2, expected.p_sim, atol=0.03)
    is_significant = features["class"] != "not significant"
    quadrants = np.array(["high-high", "low-high", "low-low", "high-low"])[expected.q - 1]
    assert is_significant.any()
    assert features["class"][is_significant].tolist() == quadrants[is_significant].tolist()


def test_local_moran_holds_its_level_on_noise():
    xy, rng = generate_xy(300), np.random.default_rng(2)
    results = [compute_local_moran(create_points(xy, v=rng.normal(size=300)), "v") for _ in range(20)]
    features = pd.concat([result.features for result in results])
    assert 0.04 < (features["p"] <= 0.05).mean() < 0.06
    assert (features["class"] != "not significant").mean() < 0.002
    assert 2 / (results[0].permutations + 1) < 0.05 / 300


def test_local_moran_without_correction_uses_raw_p_values():
    features = compute_local_moran(create_points(XY, v=TREND), "v", correction="none").features
    assert ((features["p"] <= 0.05) & (features["p_adjusted"] > 0.05)).any()
    assert (features["class"] != "not significant").equals(features["p"] <= 0.05)


def test_local_moran_warns_of_too_few_permutations():
    with pytest.warns(TapAtlasWarning, match="`permutations` of at least 3,600"):
        compute_local_moran(create_points(XY, v=TREND), "v", permutations=999)


def test_local_moran_finds_no_pattern_in_a_single_exception():
    features = compute_local_moran(create_points(XY, v=np.eye(90)[3]), "v", correction="none").features
    assert set(features["class"]) == {"not significant"}


def test_local_moran_classes_are_invariant_to_a_shift():
    classes = compute_local_moran(create_points(XY, v=TREND), "v").features["class"]
    assert classes.equals(compute_local_moran(create_points(XY, v=TREND + 10_000), "v").features["class"])
    assert {"high-high", "low-low"} <= set(classes)
    assert (XY[classes == "high-high", 0] > 10_000).all()


def test_local_moran_tests_each_site_for_its_own_type():
    sides = np.where(XY[:, 0] < 10_000, "west", "east")
    westmost, eastmost = XY[:, 0].argmin(), XY[:, 0].argmax()
    sides[westmost] = "east"
    result = compute_local_moran(create_points(XY, side=sides), "side", n_neighbors=12)
    assert result.features["class"][[westmost, eastmost]].tolist() == ["among other types", "among its type"]
