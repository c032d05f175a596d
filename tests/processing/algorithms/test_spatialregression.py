import pytest
from qgis.core import QgsProcessingException

from tapatlas.core.spatial import options
from tapatlas.tests.support.qgis_helpers import (
    load_frame,
    run_algorithm,
)
from tapatlas.tests.support.spatial_algorithms import MEMORY, VALUES, XY, create_layer, run_to_frame

pytestmark = pytest.mark.usefixtures("qgis")


def test_spatialregression_rejects_too_many_features(monkeypatch):
    monkeypatch.setattr(options, "MAX_REGRESSION_FEATURES", 39)
    with pytest.raises(QgsProcessingException, match="has 40 features, and the limit for this tool is 39"):
        run_to_frame("spatialregression", INPUT=create_layer(v=VALUES), FIELD="v")


@pytest.mark.parametrize(("model", "name"), [(1, "least squares"), (2, "spatial error"), (3, "spatial lag")])
def test_spatialregression_fits_and_reports_the_requested_model(tmp_path, model, name):
    outputs = {"OUTPUT": MEMORY, "COEFFICIENTS": MEMORY, "REPORT": tmp_path / "report.html"}
    layer = create_layer(v=VALUES, x=XY[:, 0])
    results = run_algorithm(
        "spatialregression", INPUT=layer, FIELD="v", PREDICTORS=["x"], MODEL=model, **outputs
    )
    assert set(load_frame(results["COEFFICIENTS"])["model"]) == {name}
    assert "“v” is higher with more “x”" in outputs["REPORT"].read_text(encoding="utf-8")
