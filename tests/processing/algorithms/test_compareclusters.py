import numpy as np
import pandas as pd
import pytest
from qgis.core import QgsProcessingException

from tapatlas.tests.support.clustering import load_reference
from tapatlas.tests.support.qgis_helpers import (
    LoggingFeedback,
    create_memory_layer,
    load_frame,
    run_algorithm,
)

pytestmark = pytest.mark.usefixtures("qgis")

OUTPUTS = {"OUTPUT": "TEMPORARY_OUTPUT", "CROSSTABLE": "TEMPORARY_OUTPUT"}


def test_compareclusters_matches_r_for_any_row_order_and_label_names(tmp_path):
    reference = load_reference("metrics")
    table = pd.DataFrame({"first": reference["labels_a"], "second": reference["labels_b"]}).sample(
        frac=1, random_state=0
    )
    table["words"] = table["first"].map({1: "<b>", 2: "NA", 3: "10", 4: "2"})
    report = tmp_path / "report.html"
    results = run_algorithm(
        "compareclusters", INPUT=create_memory_layer(table), FIELDS=list(table), REPORT=report, **OUTPUTS
    )
    indices = load_frame(results["OUTPUT"]).set_index(["field_a", "field_b"]).iloc[:, :4]
    expected = [
        reference["agreement"][name]
        for name in ("adjusted_rand", "fowlkes_mallows", "jaccard", "variation_of_information")
    ]
    np.testing.assert_allclose(indices, [expected, [1, 1, 1, 0], expected], rtol=1e-6)
    cells = load_frame(results["CROSSTABLE"]).query("field_b == 'second'")
    assert list(cells["features"]) == list(table.groupby(["first", "second"]).size())
    text = report.read_text(encoding="utf-8")
    assert "“first” and “words” are the same clustering" in text
    assert "&lt;b&gt;" in text


def test_compareclusters_excludes_and_counts_unlabeled_features(tmp_path):
    table = pd.DataFrame(
        {"a": [0, 0, 1, 1, np.nan, 1, np.inf], "b": [5, 5, 0, 0, 0, -1, 5], "c": [*[None] * 6, "x"]}
    )
    feedback = LoggingFeedback()
    report = tmp_path / "report.html"
    results = run_algorithm(
        "compareclusters",
        feedback,
        INPUT=create_memory_layer(table),
        FIELDS=list(table),
        REPORT=report,
        **OUTPUTS,
    )
    rows = load_frame(results["OUTPUT"])
    assert rows.loc[0, ["adj_rand", "features", "left_out"]].tolist() == [1, 4, 3]
    assert rows["adj_rand"][1:].isna().all()
    assert "“a” and “c” cannot be compared" in feedback.text
    assert (
        list(load_frame(results["CROSSTABLE"]).groupby(["field_a", "field_b"])["features"].sum()) == [7] * 3
    )
    assert "(no label)" in report.read_text(encoding="utf-8")


def test_compareclusters_rejects_one_field():
    with pytest.raises(QgsProcessingException, match=r"“Label fields”.*at least two fields"):
        run_algorithm(
            "compareclusters", INPUT=create_memory_layer(pd.DataFrame({"a": [1, 2]})), FIELDS=["a"], **OUTPUTS
        )
