"""A run with unmatched stations, the matching dialog, the repeated run, and the menu entry."""

import json
import os
import sys

sys.path.append(os.environ["TAPATLAS_SCENARIOS"])

import gui_driver
from gui_driver import WORKING_DIRECTORY, click_button, is_idle, results, save_screenshot, wait_for_window
from qgis.core import QgsProject, QgsVectorLayer
from qgis.PyQt.QtCore import QPoint, Qt
from qgis.PyQt.QtTest import QTest
from qgis.PyQt.QtWidgets import QPushButton
from qgis.utils import iface


def write_station_layer(path):
    """Misspell the first station, rename the second, and give the third a distant namesake."""
    collection = json.loads(path.read_text())
    features = collection["features"]
    names = [feature["properties"]["station"] for feature in features[:3]]
    for feature in features:
        feature["properties"] = {"name": feature["properties"]["station"]}
    features[0]["properties"]["name"] += "e"
    features[1]["properties"]["name"] = "Zyx"
    lon, lat = features[2]["geometry"]["coordinates"]
    features.append(features[2] | {"geometry": {"type": "Point", "coordinates": [lon, lat + 0.03]}})
    path.write_text(json.dumps(collection))
    return names


def get_plugin_message():
    (item,) = (item for item in iface.messageBar().items() if item.title() == "TapAtlas")
    return item


def select_name(dialog, name):
    dialog.name_tree.setCurrentItem(dialog.name_tree.findItems(name, Qt.MatchFlag.MatchExactly)[0])


def accept_first_station(dialog):
    click_button(dialog.station_tree.itemWidget(dialog.station_tree.topLevelItem(0), 2))


def click_feature(feature):
    canvas = iface.mapCanvas()
    pixel = canvas.getCoordinateTransform().transform(feature.geometry().asPoint())
    QTest.mouseClick(canvas.viewport(), Qt.MouseButton.LeftButton, pos=QPoint(int(pixel.x()), int(pixel.y())))


def list_untyped_names():
    nodes = QgsProject.instance().layerTreeRoot().findLayers()
    (layer,) = (node.layer() for node in nodes if node.name() == "Station types" and node.isVisible())
    return [feature["name"] for feature in layer.getFeatures() if feature["status"] == "no data"]


def run_steps():
    iface.mainWindow().setGeometry(0, 0, 1600, 1000)
    gui_driver.install_plugin()
    yield gui_driver.get_menu
    from tapatlas.core.simulation import sample

    sample.write_counts_sample(WORKING_DIRECTORY)
    counts_path = str(WORKING_DIRECTORY / sample.MARCH_COUNTS_FILE)
    results["names"] = write_station_layer(WORKING_DIRECTORY / sample.STATIONS_FILE)
    misspelled, renamed, shared = results["names"]
    layer = QgsVectorLayer(str(WORKING_DIRECTORY / sample.STATIONS_FILE), "stations")
    QgsProject.instance().addMapLayer(layer)
    QgsProject.instance().setPresetHomePath(str(WORKING_DIRECTORY))
    yield is_idle
    gui_driver.trigger_action("Station types from counts")
    algorithm_dialog = yield from wait_for_window("AlgorithmDialog")
    algorithm_dialog.setParameters({"STATIONS": layer.id(), "INPUT": counts_path, "CLUSTERS": 3})
    yield is_idle
    yield from gui_driver.run_dialog(algorithm_dialog)
    results["offer"] = get_plugin_message().text()
    results["untyped_before"] = list_untyped_names()
    buttons = get_plugin_message().findChildren(QPushButton)
    yield lambda: buttons[0].isVisible()  # QGIS's own message covers it for a few seconds
    click_button(next(button for button in buttons if button.text() == "Match stations…"))

    dialog = yield from wait_for_window("MatchingDialog")
    for name in (misspelled, shared):
        select_name(dialog, name)
        yield
        save_screenshot(f"matching_{'shared' if name == shared else 'misspelled'}", dialog)
        if name == shared:
            accept_first_station(dialog)
        else:
            click_button(dialog.accept_all_button)
        yield
    results["advanced_to"] = dialog.current_name
    results["offered_stations"] = [
        dialog.station_tree.topLevelItem(row).text(0)
        for row in range(dialog.station_tree.topLevelItemCount())
    ]
    previous_tool = iface.mapCanvas().mapTool()
    iface.mapCanvas().zoomToFullExtent()
    click_button(dialog.pick_button)
    yield
    yield is_idle
    save_screenshot("picking")
    click_feature(next(layer.getFeatures("name = 'Zyx'")))
    yield lambda: dialog.decisions.get_match(renamed)
    results["is_tool_restored"] = iface.mapCanvas().mapTool() is previous_tool
    results["summary"] = dialog.summary_label.text()
    click_button(dialog.save_button)
    yield lambda: "The results are ready." in gui_driver.get_messages()
    yield is_idle
    results["untyped_after"] = list_untyped_names()
    (yield from wait_for_window("AlgorithmDialog")).close()

    import processing

    flows_path = str(WORKING_DIRECTORY / "flows.gpkg")
    processing.run("tapatlas:importcounts", {"INPUT": counts_path, "FLOWS": flows_path})
    gui_driver.trigger_action("Match stations")
    algorithm_dialog = yield from wait_for_window("AlgorithmDialog")
    aliases_path = str(WORKING_DIRECTORY / "station_matches.csv")
    algorithm_dialog.setParameters({"STATIONS": layer.id(), "FLOWS": flows_path, "ALIASES": aliases_path})
    yield
    click_button(algorithm_dialog.runButton())
    dialog = yield from wait_for_window("MatchingDialog")
    yield is_idle
    results["review_summary"] = dialog.summary_label.text()
    save_screenshot("review", dialog)
    dialog.close()


gui_driver.run_scenario(run_steps)
