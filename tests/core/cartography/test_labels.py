from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import shapely

from tapatlas.core.cartography import labels


def test_rank_labels_alternates_busiest_with_notable():
    points = pd.DataFrame(
        {"name": list("abcdefghijkl"), "size": range(12, 0, -1), "group": 1, "notable": False}
    )
    points.loc[9, "group"] = 2
    points.loc[11, "notable"] = True
    assert "".join(points["name"][labels.rank_labels(points.iloc[::-1])]) == "abcdejfglhik"


def test_rank_labels_lists_each_name_once():
    points = pd.DataFrame({"name": ["a", "a", None, ""], "size": [1, 2, 3, 4], "group": 1, "notable": False})
    assert labels.rank_labels(points).tolist() == [1]


def test_compute_label_thresholds_delays_close_neighbor():
    xy = np.array([*[(0.01 * index, 0) for index in range(5)], (0, 20), (0, 20.1)])
    thresholds = labels.compute_label_thresholds(xy, 1)
    assert thresholds == pytest.approx([0, 0, 0, 0, 0, 13 / 20, 130])


@pytest.mark.parametrize("seed", range(3))
def test_place_labels_avoids_labels_markers_and_edges(seed):
    size = (150, 100)
    positions = np.random.default_rng(seed).uniform((0, 0), size, (150, 2))
    names = pd.Series([f"Station {index}" for index in range(150)])
    reserved_box = (60, 40, 90, 60)
    placed = labels.place_labels(names, positions, np.full(150, 1.5), size, lambda _: 16, reserved_box)
    boxes = [
        shapely.box(*np.subtract(label.center, (8, 1.6)), *np.add(label.center, (8, 1.6))) for label in placed
    ]
    assert len(placed) >= 10
    assert shapely.box(0, 0, *size).contains(boxes).all()
    assert not any(a.intersects(b) for a, b in combinations([*boxes, shapely.box(*reserved_box)], 2))
    discs = shapely.multipoints(positions).buffer(1.5)
    assert not any(box.intersects(discs) for box, label in zip(boxes, placed, strict=True) if label.row >= 5)


def test_wrap_name_limits_long_name_to_two_lines():
    assert labels.wrap_name("Nadaprabhu Kempegowda Station, Majestic") == [
        "Nadaprabhu Kempegowda",
        "Station, Majestic",
    ]
    assert [len(line) for line in labels.wrap_name("x" * 200)] == [24, 24]
