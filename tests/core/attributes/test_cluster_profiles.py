import numpy as np
import pandas as pd
import pytest

from tapatlas.core.attributes.cluster_profiles import compute_cluster_profiles, describe_distinctive_fields


def test_profiles_name_clusters_by_distinctive_fields():
    values = pd.DataFrame(
        {"jobs": [0, 1, 0, 1, 9, 10], "homes": [8, 9, 9, 8, 0, 1], "noise": [1, 2, 2, 1, 1, 2]}
    )
    profiles = compute_cluster_profiles(values, np.array([0, 0, 0, 0, 1, 1]))
    assert profiles.names == ["Low jobs, high homes", "High jobs, low homes"]
    assert profiles.means.loc[1].tolist() == [9.5, 0.5, 1.5]
    assert profiles.explained_variance["noise"] == pytest.approx(0)


def test_profiles_find_row_closest_to_centroid():
    values = pd.DataFrame({"a": [0, 5, 2, 20, 21, 25]})
    assert compute_cluster_profiles(values, np.repeat([0, 1], 3)).representative_indices == [2, 4]


def test_cluster_names_are_unique():
    profiles = compute_cluster_profiles(pd.DataFrame({"a": np.arange(45.0)}), np.repeat(range(15), 3))
    assert len(set(profiles.names)) == 15


def test_distinctive_fields_use_documented_thresholds():
    z_scores = pd.Series({"a": 0.39, "b": 0.4, "c": -1.49, "d": 1.5, "e": -2})
    assert describe_distinctive_fields(z_scores) == ["very low e", "very high d", "low c", "high b"]
