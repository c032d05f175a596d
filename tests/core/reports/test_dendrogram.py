import numpy as np
import pytest
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from scipy.cluster.hierarchy import linkage

from tapatlas.core.reports import dendrogram
from tapatlas.core.reports.charts import MUTED
from tapatlas.tests.support.clustering import make_blobs

COLORS = ["#ff0000", "#0000ff"]


@pytest.fixture
def draw_dendrogram(monkeypatch):
    def draw(data, labels, names):
        figure = Figure()
        monkeypatch.setattr(dendrogram, "render_chart", lambda function, *_, **__: function(figure))
        dendrogram.render_dendrogram(linkage(data, "single"), labels, COLORS, names, "")
        return figure.axes[0]

    return draw


def test_dendrogram_colors_each_leaf_branch_by_cluster(draw_dendrogram):
    axes = draw_dendrogram([[0.0], [9], [1]], np.array([0, 1, 0]), ["a", "b", "c"])
    name_by_position = {text.get_position()[1]: text.get_text() for text in axes.texts}
    (lines,) = axes.collections
    leaf_branches = {
        name_by_position[start[1]]: (corner[0], to_hex(color))
        for (start, corner, _), color in zip(lines.get_segments(), lines.get_colors(), strict=True)
        if start[0] == 0
    }
    assert leaf_branches == {"a": (1, COLORS[0]), "c": (1, COLORS[0]), "b": (8, COLORS[1])}


def test_dendrogram_mutes_branch_that_spans_clusters(draw_dendrogram):
    axes = draw_dendrogram([[0.0], [1], [9]], np.array([0, 1, 0]), None)
    assert [to_hex(color) for color in axes.collections[0].get_colors()].count(to_hex(MUTED)) == 1


def test_truncated_dendrogram_accounts_for_every_sample(draw_dendrogram):
    axes = draw_dendrogram(*make_blobs((1500, 500), 2), None)
    leaf_sizes = [int(text.get_text().replace(",", "")) for text in axes.texts]
    assert len(leaf_sizes) == 50
    assert sum(leaf_sizes) == 2000
