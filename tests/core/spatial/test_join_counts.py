import numpy as np
from esda import Join_Counts
from libpysal.graph import Graph
from libpysal.weights import Queen

from tapatlas.core.spatial.join_counts import compute_join_counts
from tapatlas.tests.support.spatial import (
    XY,
    ZONES,
    create_points,
    load_columbus,
)


def test_join_counts_match_esda():
    frame = load_columbus()
    frame["core"] = np.where(frame["CP"] == 1, "yes", "no")
    weights = Queen.from_dataframe(frame, use_index=True)
    expected = Join_Counts(frame["CP"], weights, permutations=0)
    for given_weights in (weights, Graph.from_W(weights).transform("r")):
        table = compute_join_counts(frame, "core", weights=given_weights).table.set_index("type")
        assert table.loc[["yes", "no"], "joins"].tolist() == [expected.bb, expected.ww]


def test_join_counts_treat_a_one_way_pair_as_half_a_join():
    xy = [(x, 0) for x in (0, 100, 300, 5000, 5100, 9000)]
    table = compute_join_counts(create_points(xy, zone=list("aaabbc")), "zone", n_neighbors=1).table
    assert table["joins"].tolist() == [1.5, 1, 0]
    assert table.at[2, "pattern"] == "too few to test"


def test_join_counts_distinguish_clustered_from_shuffled_types():
    frame = create_points(XY, cluster=ZONES, shuffled=np.random.default_rng(0).permutation(ZONES))
    assert set(compute_join_counts(frame, "cluster").table["pattern"]) == {"clustered"}
    assert set(compute_join_counts(frame, "shuffled").table["pattern"]) == {"no clear pattern"}
