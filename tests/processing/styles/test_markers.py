import numpy as np
import pytest

from tapatlas.core.cartography.design import MapDesign
from tapatlas.core.legend import BLUE, OUTLIER, create_outlier_category
from tapatlas.processing.styles import renderers
from tapatlas.tests.support.cartography import make_network
from tapatlas.tests.support.map_rendering import count_pixels, create_styled_layer, render_layers
from tapatlas.tests.support.qgis_helpers import create_memory_layer

pytestmark = pytest.mark.usefixtures("qgis")
NETWORK = make_network()


def render_station(layer, row, mm_per_km, crs="EPSG:32632"):
    layer.setLabelsEnabled(False)
    layer.setSubsetString(f"name = 'Stop {row}'")
    return render_layers([layer], NETWORK.loc[row, ["lon", "lat"]].tolist(), mm_per_km, crs)[0]


@pytest.mark.parametrize("crs", ["EPSG:32632", "EPSG:3857"])
@pytest.mark.parametrize("row", [0, 60])
def test_marker_diameter_follows_design(crs, row):
    design = MapDesign(NETWORK)
    scale = design.fit_marker_scale()
    layer = create_styled_layer(NETWORK)
    for mm_per_km in (1, 5 / scale.ground_km, 500):
        area = count_pixels(render_station(layer, row, mm_per_km, crs), BLUE)
        expected_mm = design.diameters[row] * scale.get_diameter(mm_per_km)
        # The outline and its antialiasing take about 0.35 mm.
        assert 2 * np.sqrt(area / np.pi) / 5 + 0.35 == pytest.approx(expected_mm, abs=0.2)


def test_no_data_marker_is_smaller_and_paler_than_any_other():
    layer = create_styled_layer(NETWORK, no_data_rows=[100])
    dot, smallest = (255 - render_station(layer, row, 500).astype(int) for row in (100, 279))
    assert 0 < dot.sum() < 0.3 * smallest.sum()


@pytest.mark.parametrize("selected_index", [0, 1])
def test_selected_outlier_shows_in_either_layer(selected_index):
    outliers = create_memory_layer(NETWORK.loc[[3]].assign(status=OUTLIER))
    legend = [create_outlier_category(OUTLIER, 1)]
    style = renderers.create_categorized_style("status", legend, size="size", design=MapDesign(NETWORK))
    style(outliers, {"status": "status", "size": "size"})
    layers = [outliers, create_styled_layer(NETWORK, outlier_rows=[3])]
    location = NETWORK.loc[3, ["lon", "lat"]].tolist()
    assert count_pixels(render_layers(layers, location, 100)[0], "#00ffff") == 0
    layers[selected_index].selectByExpression("name = 'Stop 3'")
    assert count_pixels(render_layers(layers, location, 100)[0], "#00ffff") > 500


def test_legend_has_size_key():
    layer = create_styled_layer(NETWORK)
    labels = [item.label() for item in layer.renderer().legendSymbolItems()]
    assert labels == ["Riders, when zoomed in", "10,000", "40,000", "80,000", "Homes (280)"]
