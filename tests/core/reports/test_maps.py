import json

import numpy as np

from tapatlas.core.exceptions import replace_parameter_names
from tapatlas.core.legend import OUTLIER, Category, create_outlier_category
from tapatlas.core.reports.document import Report, Section
from tapatlas.core.reports.maps import render_point_map
from tapatlas.tests.support.cartography import add_stray, make_network

LEGEND = [Category(1, "One", "#0072b2"), create_outlier_category(OUTLIER, 1)]


def test_render_point_map_labels_busiest_and_outlier():
    points = add_stray(make_network()).assign(value=[1] * 270 + [OUTLIER] + [1] * 9)
    point_map = render_point_map(points, LEGEND, "Caption.", "Riders")
    overview, inset = ({label.lines[0] for label in panel.labels} for panel in point_map.panels)
    assert "Stop 270" in overview
    assert "Stop 0" in inset
    assert list(point_map.size_key) == ["10,000", "40,000", "80,000"]
    assert "“Stop 279”" in point_map.caption


def test_render_point_map_explains_missing_coordinates():
    assert "no coordinates" in render_point_map(make_network().assign(value=1, lon=np.nan), LEGEND, "")


def test_render_point_map_keeps_names_through_parameter_substitution():
    name = "</script> `seed`"
    point_map = render_point_map(make_network(0, 3).assign(value=1, name=name), LEGEND, "")
    assert "<" not in point_map.script_data
    assert json.loads(replace_parameter_names(point_map.script_data, {"seed": "x"}))["name"] == [name] * 3


def test_render_html_has_no_script_without_map():
    assert "script" not in Report("Title", ["Finding"], [Section("Heading", ["Text"])]).render_html()
