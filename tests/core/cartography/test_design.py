import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist, squareform

from tapatlas.core.cartography.design import MapDesign
from tapatlas.tests.support.cartography import add_stray, make_network

SIZE = (150, 110)


def compute_covered_fraction(design, panel, rows):
    """The fraction of `rows` whose marker holds the centre of another."""
    distances = squareform(pdist(panel.frame.to_page(design.xy)))
    np.fill_diagonal(distances, np.inf)
    return np.mean((distances < design.diameters[:, None] * panel.marker_mm / 2).any(axis=1)[rows])


@pytest.mark.parametrize("seed", range(3))
def test_plan_panels_enlarges_crowded_center(seed):
    design = MapDesign(make_network(seed=seed))
    assert design.is_crowded(SIZE)
    overview, inset = design.plan_panels(SIZE, SIZE)
    core_rows = np.arange(80)
    assert inset.frame.contains(design.xy[core_rows]).mean() > 0.6
    assert compute_covered_fraction(design, overview, core_rows) > 0.7
    assert compute_covered_fraction(design, inset, core_rows) < 0.2
    assert inset.marker_mm >= overview.marker_mm
    assert not inset.frame.contains(design.xy[[label.row for label in overview.labels]]).any()
    busiest_inside = np.flatnonzero(inset.frame.contains(design.xy, 2))[0]
    assert inset.labels[0].row == busiest_inside


def test_plan_panels_adds_no_inset_without_center():
    design = MapDesign(make_network(0, 3000).drop(columns="size"))
    assert design.is_crowded(SIZE)
    assert len(design.plan_panels(SIZE, SIZE)) == 1


def test_is_crowded_rejects_sparse_network():
    assert not MapDesign(make_network(0, 40)).is_crowded(SIZE)


def test_fit_frame_ignores_stray_and_names_it():
    network = make_network()
    design = MapDesign(add_stray(network))
    frame = design.fit_frame(SIZE)
    assert frame.mm_per_km == pytest.approx(MapDesign(network).fit_frame(SIZE).mm_per_km, rel=0.02)
    assert "“Stop 279”." in design.describe_omissions(frame)


def test_fit_frame_ignores_points_without_data():
    network = make_network().assign(has_data=np.arange(280) < 80)
    design = MapDesign(network)
    frame = design.fit_frame(SIZE)
    assert frame.mm_per_km > 4 * MapDesign(make_network()).fit_frame(SIZE).mm_per_km
    assert design.describe_omissions(frame) == ""
    assert design.diameters[80:].max() < design.diameters[:80].min()


@pytest.mark.parametrize("count", [1, 2, 50])
@pytest.mark.parametrize("size", [0.0, np.nan, 5.0])
def test_plan_panels_accepts_coincident_points(count, size):
    design = MapDesign(pd.DataFrame({"lon": [10.0] * count, "lat": 50.0, "size": size, "name": "Alder"}))
    (panel,) = design.plan_panels(SIZE, SIZE)
    assert panel.frame.contains(design.xy).all()
    assert panel.marker_mm == 7


def test_fit_marker_scale_corrects_for_sampling():
    network = make_network(4000, 16_000).drop(columns="size")
    expected = MapDesign(network).fit_marker_scale()
    estimate = MapDesign(network.iloc[::10], sample_step=10).fit_marker_scale()
    assert estimate.ground_km == pytest.approx(expected.ground_km, rel=0.25)
    assert estimate.min_mm == pytest.approx(expected.min_mm, rel=0.01)
