import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from pyproj import Transformer

from tapatlas.core.exceptions import InputError, TapAtlasWarning
from tapatlas.core.feedback import NULL_FEEDBACK
from tapatlas.core.spatial.catchments import describe_catchments
from tapatlas.core.spatial.geodesy import to_ecef
from tapatlas.core.spatial.layer import Layer, coerce_layer
from tapatlas.core.spatial.local_moran import compute_local_moran
from tapatlas.core.spatial.regression import fit_spatial_regression
from tapatlas.tests.support.spatial import (
    NOISE,
    TREND,
    XY,
    create_points,
    generate_xy,
    offset_to_lonlat,
)


@pytest.mark.parametrize("extent", [60_000, 3_000_000], ids=["city", "continent"])
def test_compute_ecef_is_accurate_to_a_millimeter(extent):
    def to_lonlat(xy):
        return np.column_stack(Transformer.from_crs(3857, 4326, always_xy=True).transform(*xy.T))

    xy = generate_xy(30_000, 0, extent) + np.array([2e6, 8e6])
    xy[5] = np.nan
    assert_allclose(
        Layer(pd.DataFrame(), xy, to_lonlat).compute_ecef(), to_ecef(to_lonlat(xy)), rtol=0, atol=0.001
    )


@pytest.mark.parametrize("crs", [3857, 32643, "+proj=utm +zone=43 +datum=WGS84 +units=us-ft"])
def test_geodataframe_results_do_not_depend_on_the_crs(crs):
    frame = create_points(XY, v=TREND)
    arguments = {"weights": "distance_band", "distance": 5000}
    expected = compute_local_moran(frame, "v", **arguments).features
    assert_frame_equal(compute_local_moran(frame.to_crs(crs), "v", **arguments).features, expected)


def test_feature_results_keep_the_input_index():
    frame = (
        create_points(XY, v=TREND, x=NOISE).rename(index=lambda row: f"s{row % 80}").rename_geometry("site")
    )
    frame.iloc[3, 0] = np.nan
    for result in (
        compute_local_moran(frame, "v", feedback=NULL_FEEDBACK),
        fit_spatial_regression(frame, "v", "x", feedback=NULL_FEEDBACK),
        describe_catchments(frame, points=frame),
    ):
        assert result.features.index.equals(frame.index)
        assert len(repr(result)) < 90


def test_coerce_layer_reads_a_path(tmp_path):
    create_points(XY, v=TREND).to_file(tmp_path / "stops.geojson")
    layer = coerce_layer("layer", tmp_path / "stops.geojson")
    assert layer.name == "stops"
    assert_allclose(layer.lonlat, offset_to_lonlat(XY))


@pytest.mark.parametrize("source", [pd.DataFrame({"v": [1]}), "absent.gpkg", create_points(XY)[:0]])
def test_coerce_layer_rejects_other_input_by_parameter(source):
    with pytest.raises(InputError, match="`points`"):
        coerce_layer("points", source)


def test_metric_distance_requires_a_crs():
    frame = create_points(XY, v=TREND).set_crs(None, allow_override=True)
    with pytest.warns(TapAtlasWarning, match="planar"), pytest.raises(InputError, match="no coordinate"):
        compute_local_moran(frame, "v", weights="distance_band", distance=500)
