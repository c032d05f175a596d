import pandas as pd
import pytest

from tapatlas.tests.support.cartography import CENTER, make_network
from tapatlas.tests.support.map_rendering import create_styled_layer, render_layers

pytestmark = pytest.mark.usefixtures("qgis")


def test_ranked_labels_name_busiest_and_outlier_then_more_on_zoom():
    network = make_network()
    name = 'O\'Hare \\ "[% 1 + 1 %]"'
    network.loc[0, "name"] = name
    platform = network.loc[[1]].assign(lon=network["lon"][1] + 1e-4)
    layer = create_styled_layer(pd.concat([network, platform], ignore_index=True), outlier_rows=[270])
    _, overview_labels = render_layers([layer], CENTER, 3)
    assert {name, "Stop 1", "Stop 270"} <= set(overview_labels)
    assert overview_labels.count("Stop 1") == 1
    assert len(overview_labels) < 25
    assert "Stop 279" not in overview_labels
    assert "Stop 279" in render_layers([layer], network.loc[279, ["lon", "lat"]].tolist(), 200)[1]
