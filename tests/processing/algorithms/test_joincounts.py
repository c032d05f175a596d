import numpy as np
import pytest
from qgis.core import QgsProcessingException

from tapatlas.tests.support.spatial_algorithms import XY, create_layer, run_to_frame

pytestmark = pytest.mark.usefixtures("qgis")


def test_joincounts_reports_clustered_types(tmp_path):
    layer = create_layer(side=np.where(XY[:, 0] < 2000, "west", "east"))
    table = run_to_frame("joincounts", INPUT=layer, FIELD="side", REPORT=tmp_path / "report.html")
    assert set(table["pattern"]) == {"clustered"}
    assert "2 of 2 types cluster in space" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_joincounts_error_names_the_dialog_parameter():
    with pytest.raises(QgsProcessingException, match=r"Lower “Number of nearest neighbours” \(NEIGHBORS\)"):
        run_to_frame("joincounts", INPUT=create_layer(side=["a", "b"] * 20), FIELD="side", NEIGHBORS=39)
