import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.spatial import cKDTree
from spreg.ml_error import BaseML_Error
from spreg.ml_lag import BaseML_Lag
from spreg.ols import BaseOLS

from tapatlas.core.exceptions import InputError
from tapatlas.core.spatial import options
from tapatlas.core.spatial.regression import POOLED, fit_spatial_regression
from tapatlas.tests.support.spatial import (
    PYSAL_WEIGHTS,
    build_pysal_weights,
    create_points,
    generate_xy,
    load_columbus,
)

SITE_COUNT = 400
XY = generate_xy(SITE_COUNT)
X, Z, NOISE = np.random.default_rng(5).normal(size=(3, SITE_COUNT))
PARITY = np.where(np.arange(SITE_COUNT) % 2, "odd", "even")


def apply_autoregression(values, rho=0.6):
    neighbors = cKDTree(XY).query(XY, 7)[1][:, 1:]
    result = values
    for _ in range(60):
        result = values + rho * result[neighbors].mean(axis=1)
    return result


@pytest.mark.parametrize("name", PYSAL_WEIGHTS)
@pytest.mark.parametrize("model", ["ols", "error", "lag"])
def test_regression_matches_spreg(name, model):
    frame = load_columbus()
    weights, reference = build_pysal_weights(frame, name)
    y = frame[["CRIME"]].to_numpy()
    x = np.column_stack([np.ones(len(frame)), frame[["INC", "HOVAL"]]])
    if model == "ols":
        expected = BaseOLS(y, x, sig2n_k=True)
    else:
        expected = {"error": BaseML_Error, "lag": BaseML_Lag}[model](y, x, reference)
    result = fit_spatial_regression(
        frame, "CRIME", ["INC", "HOVAL"], weights=weights, model=model, robust=False
    )
    assert_allclose(result.coefficients["estimate"], expected.betas.ravel(), 1e-4)
    assert_allclose(result.coefficients["std_error"], np.sqrt(expected.vm.diagonal()), 1e-4)


@pytest.mark.parametrize(
    ("y", "model"),
    [
        (2 * X + NOISE, "ols"),
        (2 * X + apply_autoregression(NOISE), "error"),
        (apply_autoregression(2 * X + NOISE), "lag"),
    ],
)
def test_regression_recovers_the_simulated_model_and_slope(y, model):
    result = fit_spatial_regression(create_points(XY, y=y, x=X), "y", ["x"])
    assert result.equations[0].fit.model == model
    assert result.coefficients.set_index("term").at["x", "estimate"] == pytest.approx(2, abs=0.15)
    assert_allclose(result.features["predicted"] + result.features["residual"], y)


def test_regression_finds_no_effect_in_noise():
    result = fit_spatial_regression(create_points(XY, y=NOISE, x=X, z=Z), "y", ["x", "z"])
    assert result.coefficients["p_adjusted"].min() > 0.05
    assert result.overall_p_values[0] > 0.05


@pytest.mark.parametrize("noise_scale", [X**2, np.exp(-(X**2))], ids=["HC3 larger", "classical larger"])
def test_robust_error_is_the_larger_of_classical_and_hc3(noise_scale):
    y = X + noise_scale * NOISE
    line = stats.linregress(X, y)
    centered = X - X.mean()
    leverages = 1 / SITE_COUNT + centered**2 / (centered**2).sum()
    residuals = (y - line.intercept - line.slope * X) / (1 - leverages)
    hc3 = np.linalg.norm(centered * residuals) / (centered**2).sum()
    result = fit_spatial_regression(create_points(XY, y=y, x=X), "y", "x", model="ols", robust=True)
    assert result.coefficients.at[1, "std_error"] == pytest.approx(max(hc3, line.stderr))


def compare_regimes(y, types=PARITY):
    frame = create_points(XY, y=y, x=X, parity=types)
    return fit_spatial_regression(frame, "y", ["x"], type_field="parity", model="ols").regime_comparison


def test_regimes_match_the_chow_test():
    y = np.where(PARITY == "odd", 1.4, 1) * X + NOISE

    def compute_rss(rows):
        return np.polyfit(X[rows], y[rows], 1, full=True)[1][0]

    separate_rss = compute_rss(PARITY == "odd") + compute_rss(PARITY == "even")
    statistic = (compute_rss(slice(None)) - separate_rss) / 2 / (separate_rss / (SITE_COUNT - 4))
    comparison = compare_regimes(y)
    assert comparison.table.at[POOLED, "p"] == pytest.approx(stats.f.sf(statistic, 2, SITE_COUNT - 4))
    assert comparison.regimes_differ
    assert not compare_regimes(X + NOISE).regimes_differ


def test_regimes_must_also_lower_the_leave_one_out_error():
    is_small_type = np.arange(SITE_COUNT) < 12
    y = X + NOISE * np.where(is_small_type, 30, 1)
    comparison = compare_regimes(y, np.where(is_small_type, "small", "large"))
    assert comparison.table.at[POOLED, "p"] < 0.05
    assert not comparison.regimes_differ


def test_membership_fits_a_robust_equation_for_each_type():
    levels = np.select([X + NOISE > 1, X + NOISE < -1], ["high", "low"], "middle")
    result = fit_spatial_regression(create_points(XY, level=levels, x=X), "level", ["x"], model="ols")
    slopes = result.coefficients.query("term == 'x'").set_index("type")
    for level in ("high", "low", "middle"):
        assert slopes.at[level, "estimate"] == pytest.approx(np.polyfit(X, levels == level, 1)[0])
    assert all(equation.fit.is_robust for equation in result.equations)
    assert (result.features["fit"] == "as predicted").equals(result.features["likeliest"] == levels)


def test_regression_rejects_too_many_neighbor_pairs(monkeypatch):
    monkeypatch.setattr(options, "MAX_REGRESSION_NEIGHBOR_PAIRS", 2000)
    with pytest.raises(InputError, match="limit for a regression is 2,000"):
        fit_spatial_regression(create_points(XY, y=NOISE, x=X), "y", "x")


def test_regression_finds_no_effect_of_one_outlier_at_high_leverage():
    x, y = np.exp(X[:60]), np.exp(NOISE[:60])
    x[0], y[0] = 25, 30
    frame = create_points(XY[:60], y=y, x=x)
    default = fit_spatial_regression(frame, "y", "x")
    classical = fit_spatial_regression(frame, "y", "x", robust=False)
    assert classical.coefficients.at[1, "p"] < 0.001
    assert classical.overall_p_values[0] < 0.001
    assert default.coefficients.at[1, "p"] > 0.05
    assert default.overall_p_values[0] > 0.05


def test_regression_finds_an_effect_on_a_skewed_outcome():
    result = fit_spatial_regression(create_points(XY, y=np.exp(0.5 * X + NOISE), x=X), "y", "x")
    assert result.coefficients.at[1, "p_adjusted"] < 0.01
    assert result.overall_p_values[0] < 0.01


def test_robust_test_has_fewer_degrees_of_freedom_for_a_skewed_predictor():
    x = np.exp(X)
    result = fit_spatial_regression(create_points(XY, y=0.1 * x + NOISE, x=x), "y", "x", model="ols")
    deviations = x - x.mean()
    effective_size = (deviations**2).sum() ** 2 / (deviations**4).sum()
    slope = result.coefficients.loc[1]
    assert slope["p"] == pytest.approx(2 * stats.t.sf(abs(slope["z"]), 1.5 * effective_size))
