"""The tutorial's second half, on Bengaluru's files as they are published."""

import os
import sys
from pathlib import Path

sys.path.append(os.environ["TAPATLAS_SCENARIOS"])

import gui_driver
from gui_driver import (
    click_button,
    get_layer,
    get_legend_labels,
    is_idle,
    results,
    save_screenshot,
    trigger_action,
    wait_for_window,
)
from qgis.core import QgsProject, QgsVectorLayer
from qgis.utils import iface

DATA_DIRECTORY = Path(os.environ["TAPATLAS_DATA"], "bengaluru")


def run_steps():
    iface.mainWindow().setGeometry(0, 0, 1600, 1000)
    gui_driver.install_plugin()
    yield gui_driver.get_menu
    for geometry_type in ("Point", "LineString"):
        source = f"{DATA_DIRECTORY / 'metro.geojson'}|geometrytype={geometry_type}"
        QgsProject.instance().addMapLayer(QgsVectorLayer(source, f"metro ({geometry_type})"))
    yield is_idle
    trigger_action("Station types from counts")
    dialog = yield from wait_for_window("AlgorithmDialog")
    wrappers = dialog.mainWidget().wrappers
    wrappers["INPUT"].set_paths([str(DATA_DIRECTORY / "station-hourly.csv.zip")])
    wrappers["EXITS_INPUT"].set_paths([str(DATA_DIRECTORY / "station-hourly-exits.csv.zip")])
    yield wrappers["INPUT"].status_label.text
    yield is_idle
    save_screenshot("counts", dialog)
    results["log"] = yield from gui_driver.run_dialog(dialog)
    results["legend"] = get_legend_labels(get_layer("Station types"))
    results["layers"] = [node.name() for node in QgsProject.instance().layerTreeRoot().findLayers()]
    results["messages"] = gui_driver.get_messages()
    trigger_action("Put metro lines underneath")
    click_button((yield from wait_for_window("LinesDialog")).ok_button)
    yield
    trigger_action("Explore stations")
    yield
    get_layer("Station types").selectByExpression("name = 'Attiguppe'")
    yield
    yield is_idle
    save_screenshot("bengaluru")
    trigger_action("Make a print layout")
    yield iface.openLayoutDesigners
    (designer,) = iface.openLayoutDesigners()
    yield from [None] * 8
    save_screenshot("layout", designer.window())
    designer.close()


gui_driver.run_scenario(run_steps)
