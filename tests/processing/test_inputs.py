import pytest
from qgis.core import (
    QgsProcessingException,
    QgsVectorLayer,
)

from tapatlas.tests.support.probe_algorithm import POINTS, run_probe, write_labels
from tapatlas.tests.support.qgis_helpers import (
    create_memory_layer,
)

pytestmark = pytest.mark.usefixtures("qgis")


def test_get_parameter_returns_none_for_empty_number():
    seen = []
    for values in ({}, {"CLUSTERS": None}, {"CLUSTERS": "4"}):
        run_probe(lambda run: seen.append(run.get_parameter("CLUSTERS")), **values)
    assert seen == [None, None, 4]


def test_read_features_explains_emptied_temporary_layer():
    with pytest.raises(QgsProcessingException, match=r"temporary layer.*save its output"):
        run_probe(write_labels, INPUT=create_memory_layer(POINTS.head(0)))


def test_read_features_explains_deleted_temporary_file(tmp_path):
    layer = QgsVectorLayer(str(tmp_path / "deleted.gpkg"), "Flows")
    with pytest.raises(QgsProcessingException, match=r"\(Flows\) is missing"):
        run_probe(write_labels, INPUT=layer)
