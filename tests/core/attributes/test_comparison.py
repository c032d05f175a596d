import numpy as np
import pandas as pd
import pytest

from tapatlas.core.attributes.comparison import compare_clusterings
from tapatlas.core.exceptions import TapAtlasWarning
from tapatlas.tests.support.clustering import load_reference


def test_scores_match_r():
    reference = load_reference("metrics")
    table = pd.DataFrame({"a": reference["labels_a"], "b": reference["labels_b"]})
    comparison = compare_clusterings(table, ["a", "b"])
    scores = comparison.scores.loc[0, ["adj_rand", "fowlkes", "jaccard", "var_info"]]
    assert list(scores) == pytest.approx(list(reference["agreement"].values()), rel=1e-9)
    assert repr(comparison) == "ClusteringComparison(n_samples=40, n_fields=2)"


def test_adjusted_rand_is_near_zero_for_independent_labels():
    table = pd.DataFrame(np.random.default_rng(0).integers(4, size=(2000, 3)), columns=list("abc"))
    assert list(compare_clusterings(table, list(table)).scores["adj_rand"]) == pytest.approx(
        [0] * 3, abs=0.01
    )


def test_unassigned_rows_are_excluded_from_scores_but_counted():
    table = pd.DataFrame({"a": [0, 0, 1, 1, None], "b": [5, 5, 0, 0, 0]})
    comparison = compare_clusterings(table, ["a", "b"])
    assert comparison.scores.loc[0, ["adj_rand", "features", "left_out"]].tolist() == [1, 4, 1]
    counts = comparison.contingency_counts[["label_a", "label_b", "features"]].fillna("none")
    assert counts.to_numpy().tolist() == [["0", "5", 2], ["1", "0", 2], ["none", "0", 1]]


def test_disjoint_fields_warn_and_score_nan():
    table = pd.DataFrame({"a": [0, 0, None, None], "b": [None, None, 1, 1]})
    with pytest.warns(TapAtlasWarning, match="cannot be compared"):
        assert compare_clusterings(table, ["a", "b"]).scores["adj_rand"].isna().all()


def test_agreement_is_beyond_chance_only_for_related_fields():
    table = pd.DataFrame(np.random.default_rng(0).integers(3, size=(90, 2)), columns=["a", "noise"])
    table["similar"] = table["a"].where(table.index >= 20, 0)
    scores = compare_clusterings(table, list(table)).scores
    assert list(scores["agreement"]) == ["within chance", "beyond chance", "within chance"]
