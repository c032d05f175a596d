import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tapatlas.core.attributes.hierarchical_clustering import METHOD_NAMES, check_row_count, cluster_features
from tapatlas.core.exceptions import InputError, TapAtlasWarning
from tapatlas.core.feedback import NULL_FEEDBACK, RecordingFeedback
from tapatlas.tests.support.clustering import load_reference, make_blob_table, make_blobs

FIELDS = ["a", "b", "c"]


def get_clusters(table, fields=FIELDS, **options):
    return cluster_features(table, fields, feedback=NULL_FEEDBACK, **options).assignments["cluster"].tolist()


@pytest.mark.parametrize("linkage", METHOD_NAMES)
@pytest.mark.parametrize("sizes", [(30, 10), (30, 20, 15, 10, 8)])
def test_cluster_features_selects_count_and_numbers_by_size(linkage, sizes):
    data, labels = make_blobs(sizes, 10)
    table = pd.DataFrame(data, columns=list("abcdefghij"))
    assert get_clusters(table, list(table), linkage=linkage) == list(labels + 1)


@pytest.mark.parametrize("settings", ["ward euclidean", "average minkowski", "complete correlation"])
def test_cluster_features_matches_r_hclust_on_scaled_data(settings):
    reference = load_reference("hclust")
    table = pd.DataFrame(reference["data"], columns=list("abcde"))
    linkage, measure = settings.split()
    result = cluster_features(table, list(table), linkage=linkage, measure=measure)
    assert result.linkage_matrix[:, 2] == pytest.approx(reference["trees"][settings]["heights"], rel=1e-8)


def test_cluster_features_uses_minkowski_power():
    table = pd.DataFrame({"a": [0, 3], "b": [0, 4]})
    options = {"linkage": "single", "measure": "minkowski", "standardize": False}
    heights = [
        cluster_features(table, ["a", "b"], power=power, **options).linkage_matrix[0, 2] for power in (1, 2)
    ]
    assert heights == pytest.approx([7, 5])


def test_cluster_features_finds_clusters_beside_one_outlier():
    table = make_blob_table()
    table.loc[0, FIELDS] = 60
    assert get_clusters(table) == [4, *table["truth"][1:] + 1]


@given(st.integers(0, 10**6), st.sampled_from(list(METHOD_NAMES)))
def test_cluster_features_ignores_row_and_field_order_with_ties(seed, linkage):
    table = pd.DataFrame(np.random.default_rng(seed).integers(3, size=(40, 3)), columns=FIELDS)
    expected = cluster_features(table, FIELDS, linkage=linkage, n_clusters=4, feedback=NULL_FEEDBACK)
    actual = cluster_features(
        table.sample(frac=1, random_state=seed),
        FIELDS[::-1],
        linkage=linkage,
        n_clusters=4,
        feedback=NULL_FEEDBACK,
    )
    pd.testing.assert_frame_equal(actual.assignments.sort_index(), expected.assignments)


def test_cluster_features_keeps_duplicate_index():
    table = make_blob_table().set_axis(["x", "y"] * 20)
    assignments = cluster_features(table, FIELDS).assignments
    assert assignments.index.equals(table.index)
    assert list(assignments["cluster"]) == list(table["truth"] + 1)


def test_cluster_features_accepts_one_field_name():
    assert get_clusters(pd.DataFrame({"jobs": [1, 2, 1, 9, 8]}), "jobs") == [1, 1, 1, 2, 2]


def test_cluster_features_standardizes_by_default():
    table = make_blob_table().assign(noise=np.random.default_rng(1).normal(0, 1e6, 40))
    expected = list(table["truth"] + 1)
    assert get_clusters(table, [*FIELDS, "noise"], n_clusters=3) == expected
    assert get_clusters(table, [*FIELDS, "noise"], n_clusters=3, standardize=False) != expected


@pytest.mark.parametrize("value", [np.nan, np.inf, -3.4e38, -666666666])
def test_cluster_features_keeps_row_without_number_and_warns(value):
    table = make_blob_table()
    table.loc[5, "b"] = value
    with pytest.warns(TapAtlasWarning, match="1 feature set aside"):
        assignments = cluster_features(table, FIELDS).assignments
    assert assignments.loc[5, ["type", "status", "note"]].tolist() == [
        "No data",
        "no data",
        "No number in “b”.",
    ]
    assert list(assignments.index[assignments["cluster"].isna()]) == [5]


def test_pearson_excludes_constant_row():
    table = make_blob_table()
    table.loc[3, FIELDS] = 0
    clusters = get_clusters(table, linkage="average", measure="correlation", n_clusters=3)
    assert clusters.pop(3) is pd.NA
    assert clusters == list(table["truth"].drop(3) + 1)


@pytest.mark.parametrize("standardize", [True, False])
def test_pearson_rejects_perfectly_correlated_fields(standardize):
    table = pd.DataFrame(np.outer([1.0, 2, 3.3, 7], [1, 2, 3]), columns=FIELDS)
    with pytest.raises(InputError, match="perfectly correlated"):
        cluster_features(table, FIELDS, linkage="average", measure="correlation", standardize=standardize)


def test_cluster_features_ignores_constant_field_and_warns():
    feedback = RecordingFeedback()
    table = make_blob_table().assign(zone=1)
    result = cluster_features(table, [*FIELDS, "zone"], feedback=feedback)
    assert list(result.assignments["cluster"]) == get_clusters(table)
    assert "“zone”" in feedback.warnings[0]


def test_cluster_features_warns_of_extreme_value():
    table = make_blob_table()
    assert cluster_features(table, FIELDS).warnings == []
    table.loc[3, "b"] = 34535
    with pytest.warns(TapAtlasWarning, match="One feature has 34,535 in “b”"):
        assert len(cluster_features(table, FIELDS).warnings) == 1


@pytest.mark.parametrize(
    ("fields", "options", "message"),
    [
        (FIELDS, {"n_clusters": 41}, "41 clusters of the 40 features.*`n_clusters`"),
        (FIELDS, {"n_clusters": 0}, "`n_clusters` must be an integer of at least 2; got 0"),
        (FIELDS, {"n_clusters": 2.5}, "`n_clusters` must be an integer"),
        (FIELDS, {"linkage": "Ward"}, "`linkage` must be one of"),
        (FIELDS, {"measure": "manhattan"}, "`measure` must be one of"),
        (FIELDS, {"power": 0}, "`power` must be from 1 to 10"),
        (["truth"], {"n_clusters": 4}, "only 3 sets of values"),
        (["zone"], {}, "only 1 set of values"),
        (["a", "b"], {"linkage": "average", "measure": "correlation"}, "at least 3"),
        (FIELDS, {"linkage": "kmeans", "measure": "cityblock"}, "K-means is defined by centroids"),
        ([], {}, "`fields` must name at least one field"),
    ],
)
def test_cluster_features_rejects_invalid_input(fields, options, message):
    with pytest.raises(InputError, match=message):
        cluster_features(make_blob_table().assign(zone=1), fields, **options)


@pytest.mark.parametrize(("linkage", "limit"), [("ward", 50_000), ("kmeans", 50_000), ("average", 15_000)])
def test_row_limit_depends_on_linkage(linkage, limit):
    check_row_count(limit, linkage)
    with pytest.raises(InputError, match=f"has {limit + 1:,} features"):
        cluster_features(pd.DataFrame({"a": range(limit + 1)}), ["a"], linkage=linkage)


def test_result_repr_is_one_line():
    result = cluster_features(pd.DataFrame({"a": [0, 0, 5, 5]}), ["a"])
    assert (
        repr(result) == "HierarchicalClustering(n_samples=4, n_clusters=2, linkage='ward', silhouette=1.00)"
    )


def test_kmeans_assigns_each_row_to_its_nearest_mean_and_improves_on_ward():
    data = np.random.default_rng(0).random((200, 3))
    table = pd.DataFrame(data, columns=FIELDS)
    within_ss = {}
    for linkage in ("ward", "kmeans"):
        labels = np.array(get_clusters(table, linkage=linkage, n_clusters=5, standardize=False)) - 1
        means = table.groupby(labels).mean().to_numpy()
        within_ss[linkage] = ((data - means[labels]) ** 2).sum()
    assert list(np.linalg.norm(data[:, None] - means, axis=2).argmin(axis=1)) == list(labels)
    assert within_ss["kmeans"] < within_ss["ward"]
