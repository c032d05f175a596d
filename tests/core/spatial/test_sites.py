import numpy as np
import pandas as pd
import pytest

from tapatlas.core.exceptions import InputError
from tapatlas.core.feedback import NULL_FEEDBACK, RecordingFeedback
from tapatlas.core.spatial.layer import Layer, coerce_layer
from tapatlas.core.spatial.sites import REMOTE, SWAPPED, find_sites
from tapatlas.tests.support.spatial import XY, create_points, offset_to_lonlat


def test_find_sites_merges_coincident_features_and_stations_into_means():
    frame = create_points([(0, 0), (0, 0), (900, 0), (960, 0), (2000, 0)], name=["a", "b", "c", "c", None])
    sites = find_sites(coerce_layer("layer", frame), NULL_FEEDBACK, "name")
    assert sites.compute_means(np.array([[1.0], [3], [5], [9], [4]])).ravel().tolist() == [2, 7, 4]


def test_find_sites_excludes_invalid_locations_with_reasons():
    lonlat = np.vstack([(np.nan, np.nan), (77, 130), (0, 0), offset_to_lonlat(XY)])
    sites = find_sites(Layer(pd.DataFrame(index=range(93)), lonlat), NULL_FEEDBACK)
    assert len(sites) == 90
    for reason, text in zip(
        sites.exclusion_reasons, ["no geometry", "reference system", "0,0"], strict=False
    ):
        assert text in reason


def test_find_sites_keeps_the_origin_inside_a_network():
    lonlat = np.vstack([(0, 0), offset_to_lonlat(XY - 10_000, (0, 0))])
    assert len(find_sites(Layer(pd.DataFrame(index=range(91)), lonlat), NULL_FEEDBACK)) == 91


@pytest.mark.parametrize(
    ("location", "reason"),
    [
        ((13.05, 77.65), SWAPPED),
        ((-77.65, 13.05), SWAPPED),
        ((77.65, -13.05), SWAPPED),
        ((2.35, 48.85), REMOTE),
        ((77.6, 13.45), None),  # an airport
        ((80.27, 13.08), None),  # the next city
    ],
)
def test_find_sites_excludes_and_names_a_misplaced_feature(location, reason):
    table = pd.DataFrame({"name": ["Stray", *(f"Stop {index}" for index in range(90))]})
    feedback = RecordingFeedback()
    sites = find_sites(Layer(table, np.vstack([location, offset_to_lonlat(XY)])), feedback)
    assert list(sites.exclusion_reasons) == [reason, *[None] * 90]
    assert ("“Stray”" in " ".join(feedback.warnings)) == bool(reason)


def test_find_sites_keeps_a_small_network_in_a_distant_city():
    lonlat = np.vstack([offset_to_lonlat(XY), offset_to_lonlat(XY[:3], (2.35, 48.85))])
    assert len(find_sites(Layer(pd.DataFrame(index=range(93)), lonlat), NULL_FEEDBACK)) == 93


@pytest.mark.parametrize("crs", [3857, 32643, 2263])
def test_find_sites_rejects_degrees_in_a_projected_crs(crs):
    frame = create_points(XY).set_crs(crs, allow_override=True)
    with pytest.raises(InputError, match="look like degrees"):
        find_sites(coerce_layer("layer", frame), NULL_FEEDBACK)


@pytest.mark.parametrize("crs", [4326, 4269, 3857])
def test_find_sites_accepts_correctly_labeled_coordinates(crs):
    assert len(find_sites(coerce_layer("layer", create_points(XY).to_crs(crs)), NULL_FEEDBACK)) == 90
