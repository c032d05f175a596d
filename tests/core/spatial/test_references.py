"""Comparisons with R (spdep, spatialreg, sf) and pygeoda. The values are in tests/data/spatial."""

from pathlib import Path

import geopandas
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from tapatlas.core.spatial import regression_models
from tapatlas.core.spatial.catchments import describe_catchments
from tapatlas.core.spatial.global_moran import compute_global_moran
from tapatlas.core.spatial.join_counts import compute_join_counts
from tapatlas.core.spatial.local_moran import compute_local_moran
from tapatlas.core.spatial.regression import fit_spatial_regression
from tapatlas.tests.support.spatial import load_columbus

DATA_DIRECTORY = Path(__file__).parents[2] / "data" / "spatial"
PERMUTATIONS = 99_999
REFERENCE = {
    name: np.array(values.replace("NA", "nan").split(), float)
    for file_name in ("spdep.csv", "geoda.csv")
    for name, values in pd.read_csv(DATA_DIRECTORY / file_name).to_numpy()
}


def load_simulated(name):
    table = pd.read_csv(DATA_DIRECTORY / f"simulated_{name}.csv")
    if "wkt" in table:
        return geopandas.GeoDataFrame(table, geometry=geopandas.GeoSeries.from_wkt(table["wkt"]), crs=4326)
    return geopandas.GeoDataFrame(
        table, geometry=geopandas.points_from_xy(table["lon"], table["lat"]), crs=4326
    )


@pytest.fixture(scope="module", params=["columbus", "simulated"])
def city(request):
    """A frame with `y`, `x1`, `x2`, `events`, `base` and `half`, its weights method, and R's values."""
    if request.param == "columbus":
        frame, weights = load_columbus(), "contiguity"
        y, x1, x2 = frame[["CRIME", "HOVAL", "INC"]].to_numpy().T
        events, base = y.round(), x1
    else:
        frame, weights = load_simulated("stations"), "knn"
        y = frame["entries"].to_numpy()
        x1 = REFERENCE["simulated cafes"]
        events = y.round()  # overdispersed: for underdispersed counts, spdep's rates differ from esda's
        base = x2 = REFERENCE["simulated points"]
    half = np.where(y > np.median(y), "upper", "lower")
    frame = frame.assign(y=y, x1=x1, x2=x2, events=events, base=base, half=half)
    prefix = f"{request.param} "
    expected = {
        name.removeprefix(prefix): values for name, values in REFERENCE.items() if name.startswith(prefix)
    }
    return frame, weights, expected


def assert_within_sampling_error(two_sided, one_sided):
    mean = (two_sided / 2 + one_sided) / 2
    assert (np.abs(two_sided / 2 - one_sided) < 4.5 * np.sqrt(2 * mean * (1 - mean) / PERMUTATIONS)).all()


def test_global_moran_matches_spdep(city):
    frame, weights, expected = city
    result = compute_global_moran(
        frame, ["y", "events"], weights=weights, base_field="base", read_as="quantity"
    )
    table = result.table.set_index("field")
    assert_allclose(table.loc["y", ["moran_i", "z"]].astype(float), expected["moran"], 1e-8)
    assert_allclose(table.at["events per base", "moran_i"], expected["rate moran"], 1e-8)
    result = compute_global_moran(frame, "x1", weights=weights, permutations=PERMUTATIONS, read_as="quantity")
    assert_within_sampling_error(result.table["p"].to_numpy(), expected["moran p"])


def test_local_moran_matches_spdep(city):
    frame, weights, expected = city
    features = compute_local_moran(frame, "y", weights=weights, permutations=PERMUTATIONS).features
    assert_allclose(features["local_i"], expected["local i"], 1e-8)
    assert_within_sampling_error(features["p"].to_numpy(), expected["local p"])
    rate_features = compute_local_moran(frame, "events", weights=weights, base_field="base").features
    assert_allclose(rate_features["local_i"], expected["local rate i"], 1e-8)


def test_join_counts_match_spdep(city):
    frame, weights, expected = city
    table = compute_join_counts(frame, "half", weights=weights).table.set_index("type")
    assert_allclose(table.loc["upper", ["joins", "expected", "z"]].astype(float), expected["joins"], 1e-8)


def test_regression_diagnostics_match_spdep(city):
    frame, weights, expected = city
    result = fit_spatial_regression(frame, "y", ["x1", "x2"], weights=weights, read_as="quantity")
    diagnostics = result.equations[0].diagnostics
    assert_allclose(
        diagnostics.loc[regression_models.RESIDUAL_MORAN, ["df", "value"]], expected["residual moran"], 1e-7
    )
    lm_tests = [
        regression_models.LM_LAG,
        regression_models.ROBUST_LM_LAG,
        regression_models.LM_ERROR,
        regression_models.ROBUST_LM_ERROR,
    ]
    assert_allclose(diagnostics.loc[lm_tests, "value"], expected["multipliers"], 1e-7)


@pytest.mark.parametrize("model", ["ols", "error", "lag"])
@pytest.mark.parametrize("max_dense_sites", [0, 250], ids=["sparse", "dense"])
def test_regression_estimates_match_spatialreg(city, model, max_dense_sites, monkeypatch):
    monkeypatch.setattr(regression_models, "MAX_DENSE_SITES", max_dense_sites)
    frame, weights, expected = city
    result = fit_spatial_regression(
        frame, "y", ["x1", "x2"], weights=weights, model=model, read_as="quantity", robust=False
    )
    actual = [
        *result.coefficients["estimate"],
        *result.coefficients["std_error"],
        result.equations[0].fit.aic,
    ]
    assert_allclose(actual, expected[model.upper()], 2e-5)


@pytest.mark.parametrize(("name", "second_field"), [("univariate", None), ("bivariate", "HOVAL")])
def test_local_moran_matches_geoda(name, second_field):
    result = compute_local_moran(load_columbus(), "CRIME", weights="contiguity", second_field=second_field)
    assert_allclose(result.features["local_i"], REFERENCE[f"columbus {name} i"], 1e-6)


def test_catchments_match_sf():
    features = describe_catchments(
        load_simulated("stations"),
        points=load_simulated("points"),
        category_field="category",
        areas=load_simulated("wards"),
        value_field="residents",
    ).features
    assert list(features["c_total"]) == list(REFERENCE["simulated points"])
    assert list(features["c_food"]) == list(REFERENCE["simulated cafes"])
    assert_allclose(features["c_resident"], REFERENCE["simulated residents"], 1e-3, atol=1)
