import numpy as np
import pandas as pd
import pytest
from qgis.core import QgsProcessingException

from tapatlas.tests.support.qgis_helpers import (
    LoggingFeedback,
    create_memory_layer,
    load_frame,
    load_layer,
    run_algorithm,
)
from tapatlas.tests.support.spatial_algorithms import MEMORY, VALUES, create_layer, run_to_frame

pytestmark = pytest.mark.usefixtures("qgis")


def test_localmoran_styles_a_second_run_by_its_suffixed_fields(tmp_path):
    first = run_algorithm(
        "localmoran", INPUT=create_layer(v=VALUES), FIELD="v", OUTPUT=tmp_path / "first.shp"
    )["OUTPUT"]
    second = load_layer(
        run_algorithm("localmoran", INPUT=first, FIELD="v", OUTPUT=tmp_path / "second.shp")["OUTPUT"]
    )
    assert second.renderer().classAttribute() == "class_2"
    assert second.renderer().categories()[0].symbol().color().name() == "#ff0000"


def test_localmoran_cancellation_leaves_no_output(tmp_path):
    outputs = {"OUTPUT": tmp_path / "out.gpkg", "REPORT": tmp_path / "out.html"}
    with pytest.raises(QgsProcessingException, match="Cancelled"):
        run_algorithm(
            "localmoran",
            LoggingFeedback(5),
            INPUT=create_layer(v=VALUES),
            FIELD="v",
            PERMUTATIONS=9_999_999,
            **outputs,
        )
    assert not list(tmp_path.iterdir())


def test_localmoran_builds_neighbors_from_gtfs_links(data):
    network = run_algorithm("importgtfs", INPUT=data / "gtfs" / "new-york.zip", OUTPUT=MEMORY, LINKS=MEMORY)
    stations = network["OUTPUT"]
    point_xy = np.array([tuple(feature.geometry().asPoint()) for feature in stations.getFeatures()])
    northing = create_memory_layer(
        pd.DataFrame({"lon": point_xy[:, 0], "lat": point_xy[:, 1], "v": point_xy[:, 1]})
    )
    features = run_to_frame("localmoran", INPUT=northing, FIELD="v", WEIGHTS=3, LINKS=network["LINKS"])
    assert features["neighbors"].eq(0).equals(load_frame(stations)["mode"].eq("no service"))
    assert features["neighbors"].sum() == pytest.approx(2 * network["LINKS"].featureCount(), rel=0.03)


def test_localmoran_warns_of_an_unused_distance():
    feedback = LoggingFeedback()
    run_to_frame("localmoran", feedback, INPUT=create_layer(v=VALUES), FIELD="v", DISTANCE=900)
    assert "“Distance in metres” (DISTANCE) has no effect" in feedback.text
