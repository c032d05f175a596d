import numpy as np
import pytest

from tapatlas.core.exceptions import InputError
from tapatlas.core.spatial.regression import fit_spatial_regression
from tapatlas.tests.support.spatial import (
    create_points,
    generate_xy,
)

XY = generate_xy(100)
X, Z, NOISE = np.random.default_rng(5).normal(size=(3, 100))


def test_collinear_predictors_are_rejected_by_name():
    frame = create_points(XY, y=NOISE, a=X, b=Z, both=X + Z, unrelated=np.roll(X, 1))
    with pytest.raises(InputError, match="“a”, “b” and “both” are collinear"):
        fit_spatial_regression(frame, "y", ["a", "b", "both", "unrelated"])


def test_each_predictor_requires_five_sites():
    frame = create_points(XY[:12], y=NOISE[:12], a=X[:12], b=Z[:12], c=X[12:24])
    with pytest.raises(InputError, match="12 locations are too few for 3 predictors"):
        fit_spatial_regression(frame, "y", ["a", "b", "c"])


def test_default_predictors_omit_the_total_and_metadata():
    frame = create_points(
        XY, y=X + NOISE, c_shops=X, c_food=Z, c_total=X + Z, c_overlap=NOISE**2, c_radius=500.0
    )
    assert list(fit_spatial_regression(frame, "y").predictors) == ["c_shops", "c_food"]


def test_default_predictors_drop_collinear_sparse_and_incomplete_fields():
    incomplete = np.where(np.arange(100) < 30, np.nan, Z)
    frame = create_points(XY, y=NOISE, c_shops=X + 9, c_food=X + 5, c_parks=np.eye(100)[0], c_pop=incomplete)
    result = fit_spatial_regression(frame, "y")
    assert list(result.predictors) == ["c_shops"]
    assert set(result.dropped_fields) == {"c_food", "c_parks", "c_pop"}


def test_default_predictors_ignore_the_outcome():
    values = np.random.default_rng(0).normal(size=(6, 20)) + np.arange(60, 0, -10)[:, None]
    fields = {f"c_use{index}": row for index, row in enumerate(values)}
    frame = create_points(XY[:20], y=10 * values[-1] + NOISE[:20], **fields)
    assert list(fit_spatial_regression(frame, "y").predictors) == list(fields)[:4]
