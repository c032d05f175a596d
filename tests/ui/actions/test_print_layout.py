from itertools import combinations

import pytest
from qgis.core import QgsLayoutExporter, QgsLayoutItemPicture, QgsVectorFileWriter, QgsVectorLayer
from qgis.PyQt.QtCore import QRectF

from tapatlas.core.legend import Category, get_categorical_colors
from tapatlas.processing.styles import renderers
from tapatlas.tests.support.cartography import add_stray, make_network
from tapatlas.tests.support.map_rendering import create_styled_layer, get_label_texts, to_pixels
from tapatlas.tests.support.qgis_helpers import create_memory_layer
from tapatlas.ui.actions.print_layout import PAGE_HEIGHT, PAGE_WIDTH, build_layout
from tapatlas.ui.widgets.profile_chart import Curve, Plot

pytestmark = pytest.mark.usefixtures("qgis")


def export_labels(layout, path):
    """Export the layout to `path`, and return the label texts of each map by id."""
    exporter = QgsLayoutExporter(layout)
    settings = QgsLayoutExporter.ImageExportSettings()
    settings.dpi = 72
    assert exporter.exportToImage(str(path), settings) == QgsLayoutExporter.ExportResult.Success
    return {
        layout.itemByUuid(uuid).id(): set(get_label_texts(results))
        for uuid, results in exporter.labelingResults().items()
    }


def test_build_layout_adds_labeled_inset_and_survives_saving(project, tmp_path):
    styled = create_styled_layer(add_stray(make_network()), outlier_rows=[270])
    options = QgsVectorFileWriter.SaveVectorOptions()
    QgsVectorFileWriter.writeAsVectorFormatV3(
        styled, str(tmp_path / "stops.gpkg"), project.transformContext(), options
    )
    styled.saveNamedStyle(str(tmp_path / "stops.qml"))
    layer = project.addMapLayer(QgsVectorLayer(str(tmp_path / "stops.gpkg"), "Stops"))
    layer.loadNamedStyle(str(tmp_path / "stops.qml"))
    layout = build_layout(project, layer, "Title", "")
    assert layout.itemById("Map").extent().height() < 60_000
    assert layout.itemById("Map").scale() > 2 * layout.itemById("Inset").scale()
    assert "“Stop 279”" in layout.itemById("Notes").text()
    assert layout.itemById("Inset key: Riders")
    labels = export_labels(layout, tmp_path / "before.png")
    assert "Stop 270" in labels["Map"]
    assert "Stop 1" in labels["Inset"]
    assert not labels["Map"] & labels["Inset"]

    assert project.write(str(tmp_path / "project.qgz"))
    assert project.read(str(tmp_path / "project.qgz"))
    assert export_labels(project.layoutManager().layoutByName("Title"), tmp_path / "after.png") == labels


@pytest.mark.parametrize("core_count", [0, 80], ids=["single", "inset"])
@pytest.mark.parametrize(("class_count", "has_charts"), [(2, True), (20, True), (14, False)])
def test_build_layout_keeps_long_legend_on_page(project, core_count, class_count, has_charts):
    network = make_network(2 * core_count, 60)
    layer = project.addMapLayer(create_memory_layer(network.assign(group=network.index % class_count)))
    name = (
        "Leisure and shopping"
        if has_charts
        else "Weekday commuters who leave at 07:00 and return at 18:00, " * 2
    )
    legend = [
        Category(index, f"{name} {index}", color)
        for index, color in enumerate(get_categorical_colors(class_count))
    ]
    renderers.create_categorized_style("group", legend)(layer, {"group": "group"})
    plots = [Plot(entry.label, [60, 120], [Curve([0.1, 0.2])], 0.2) for entry in legend if has_charts]
    layout = build_layout(project, layer, "A very long title " * 8, "", plots)
    pixels = to_pixels(QgsLayoutExporter(layout).renderPageToImage(0, dpi=50))  # rendering resizes the legend
    assert bool(layout.itemById("Inset")) == bool(core_count)
    assert (pixels[:, -12:] == 255).all()
    items = [layout.itemById(name) for name in ("Map", "Inset", "Legend", "Title", "Credits")]
    items += [item for item in layout.items() if isinstance(item, QgsLayoutItemPicture)]
    boxes = [item.mapRectToScene(item.rect()) for item in items if item]
    assert all(QRectF(0, 0, PAGE_WIDTH, PAGE_HEIGHT).contains(box) for box in boxes)
    assert not any(a.intersects(b) for a, b in combinations(boxes, 2))
