import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tapatlas.core.attributes.label_refinement import combine_clusterings
from tapatlas.core.exceptions import TapAtlasWarning


def test_combine_clusterings_aligns_numbers_with_text_and_keeps_names():
    table = pd.DataFrame(
        {
            "qgis": [0, 0, 1, 1, 1, 1, None],
            "type": ["Jobs", "Jobs", "Homes", "Homes", "Homes", "Jobs", "No data"],
            "dbscan": ["7", "-1", "3", "3", "3", "3", "-1"],
        }
    )
    result = combine_clusterings(table, list(table))
    assignments = result.assignments
    assert assignments["type"].tolist() == ["Jobs"] * 2 + ["Homes"] * 4 + ["No data"]
    assert assignments["cluster"].fillna(0).tolist() == [2, 2, 1, 1, 1, 1, 0]
    assert assignments.loc[5, "note"] == "Votes: 2 for Homes and 1 for Jobs."
    assert assignments.loc[5, "runner_up"] == "Jobs"
    assert assignments.loc[6, "status"] == "no data"
    assert result.label_mapping.loc["Homes"].tolist() == ["1", "Homes", "3"]
    assert result.field_agreement == pytest.approx([1, 5 / 6, 5 / 6])
    assert repr(result) == "CombinedClustering(n_samples=7, n_fields=3, n_clusters=2, n_outliers=0)"


@pytest.mark.parametrize(
    ("labels", "status", "stability"),
    [
        ([1, 1, 2], "core", 2 / 3),
        ([1, 2, 3], "outlier", 1 / 3),
        ([1, -1, -1], "outlier", 1 / 3),
        ([1, 1, 1, 2, 2], "between", 3 / 5),
        ([1, 1, 2, 3, -1], "core", 2 / 5),
    ],
)
def test_label_needs_more_than_a_third_of_all_fields(labels, status, stability):
    table = pd.DataFrame([labels, [1] * len(labels)]).add_prefix("field_")
    assignments = combine_clusterings(table, list(table), align=False).assignments
    assert assignments.loc[0, "status"] == status
    assert assignments.loc[0, "stability"] == pytest.approx(stability)


@pytest.mark.parametrize(("align", "expected_status"), [(True, "core"), (False, "outlier")])
def test_align_controls_matching_of_permuted_labels(align, expected_status):
    table = pd.DataFrame({"a": [1, 2, 3] * 2, "b": [2, 3, 1] * 2, "c": [3, 1, 2] * 2})
    assert set(combine_clusterings(table, list(table), align=align).assignments["status"]) == {
        expected_status
    }


def test_alignment_weights_combinations_by_row_count():
    # Without weights, the five rare combinations would match label 1 of `a` to label 2 of `b`.
    rows = [[1, 1, 1]] * 10 + [[2, 2, 2]] * 10 + [[1, 2, 2], [2, 1, 1], [1, 2, 1], [2, 1, 2], [1, 2, -1]]
    result = combine_clusterings(pd.DataFrame(rows, columns=list("abc")), list("abc"))
    assert sorted(result.label_mapping.to_numpy().tolist()) == [["1"] * 3, ["2"] * 3]


@given(st.integers(0, 10**6), st.booleans())
def test_combine_clusterings_ignores_row_order_and_names_clusters_uniquely(seed, align):
    table = pd.DataFrame(np.random.default_rng(seed).integers(-1, 4, (25, 4)), columns=list("abcd"))
    table["b"] = table["b"].map({0: "Cluster 2", 1: "Cluster 1", 2: "x", 3: "y"})
    expected = combine_clusterings(table, list(table), align=align).assignments
    shuffled = table.sample(frac=1, random_state=seed)
    actual = combine_clusterings(shuffled, list(table), align=align).assignments
    pd.testing.assert_frame_equal(actual.sort_index(), expected)
    assert expected.dropna(subset="cluster")["type"].nunique() == expected["cluster"].nunique()


def test_between_cluster_is_square_in_interpolated_color():
    table = pd.DataFrame({"a": [1, 1, 1, 2, 2, 1], "b": [5, 5, 5, 6, 6, 6]})
    with pytest.warns(TapAtlasWarning, match="With two fields"):
        legend = combine_clusterings(table, ["a", "b"]).legend
    assert [category.shape for category in legend] == ["circle", "circle", "square"]
    assert [category.color for category in legend] == ["#0072b2", "#d55e00", "#6a6859"]
