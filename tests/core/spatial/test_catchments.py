import numpy as np
import pytest
import shapely
from numpy.testing import assert_allclose

from tapatlas.core.exceptions import InputError, TapAtlasWarning
from tapatlas.core.feedback import NULL_FEEDBACK, RecordingFeedback
from tapatlas.core.spatial.catchments import describe_catchments
from tapatlas.tests.support.spatial import create_geometries, create_points

CIRCLE_AREA = np.pi * 500**2
LENS_AREA = 500**2 * (2 * np.pi / 3 - np.sqrt(3) / 2)  # of two circles one radius apart
CITY = create_geometries([shapely.box(-2000, -2000, 2000, 2000)], people=[16_000])  # 1 per 1,000 m²


def test_catchments_group_openstreetmap_categories_and_compute_the_mix():
    categories = ["cafe", "Restaurant ", "amenity=school", "college;bar", "bench", None, "cafe"]
    points = create_points([(10, 0)] * 6 + [(5000, 0)], category=categories)
    stations = create_points([(0, 0), (5000, 0), (9000, 0)])
    with pytest.warns(TapAtlasWarning, match="“category” is empty for 1 point"):
        features = describe_catchments(stations, points=points, category_field="category").features
    counts = features[["c_food", "c_schools", "c_other", "c_no_categ", "c_total"]].to_numpy().tolist()
    assert counts == [[2, 2, 1, 1, 5], [1, 0, 0, 0, 1], [0, 0, 0, 0, 0]]
    assert features["c_mix"].tolist() == pytest.approx([1, 0, 0])


def test_catchments_interpolate_by_area_and_report_coverage():
    feedback = RecordingFeedback()
    stations = create_points([(0, 0), (2000, 0), (4000, 0)])
    features = describe_catchments(stations, areas=CITY, value_field="people", feedback=feedback).features
    assert_allclose(features["c_people"], [CIRCLE_AREA / 1000, CIRCLE_AREA / 2000, np.nan], 1e-3)
    assert_allclose(features["c_cover"], [1, 0.5, 0], atol=1e-3)
    assert "50%" in features.at[1, "c_note"]
    assert len(feedback.warnings) == 2


@pytest.mark.parametrize(
    ("overlap", "area", "overlap_fraction"),
    [("shared", CIRCLE_AREA, LENS_AREA / CIRCLE_AREA), ("split", CIRCLE_AREA - LENS_AREA / 2, 0)],
)
def test_catchments_share_or_split_their_overlap(overlap, area, overlap_fraction):
    stations = create_points([(0, 0), (500, 0)])
    points = create_points([(100, 0)])
    features = describe_catchments(
        stations, points=points, areas=CITY, value_field="people", overlap=overlap
    ).features
    assert_allclose(features["c_people"], area / 1000, 1e-3)
    assert_allclose(features["c_overlap"], overlap_fraction, 1e-6)
    assert features["c_total"].tolist() == [1, int(overlap == "shared")]


def test_catchments_repair_invalid_polygons():
    bowtie = create_geometries([shapely.Polygon([(-99, -99), (99, 99), (99, -99), (-99, 99)])], people=[80])
    result = describe_catchments(
        create_points([(0, 0)]), areas=bowtie, value_field="people", feedback=NULL_FEEDBACK
    )
    assert result.features.at[0, "c_people"] == pytest.approx(80)


def test_catchments_merge_features_by_station_field():
    stations = create_points([(0, 0), (60, 0)], name=["Hub", "Hub"])
    points = create_points([(-100, 0), (100, 0), (150, 0)])
    features = describe_catchments(stations, points=points, overlap="split", station_field="name").features
    assert list(features["c_total"]) == [3, 3]


def test_catchments_reject_disjoint_layers():
    with pytest.raises(InputError, match="same city"):
        describe_catchments(create_points([(0, 0)]), points=create_points([(90_000, 0)]))


def test_catchments_count_each_part_of_a_multipoint():
    points = create_geometries([shapely.MultiPoint([(-100, 0), (100, 0), (3000, 0)]), shapely.Point(0, 9)])
    features = describe_catchments(create_points([(0, 0), (1000, 0), (3000, 0)]), points=points).features
    assert list(features["c_total"]) == [3, 0, 1]
