"""Runs "Station types from counts" twice from its dialog: to temporary layers, and then to files.

The second run reuses the first run's task thread and imported libraries.
"""

import os
import runpy
import sys
from pathlib import Path

sys.path.append(os.environ["TAPATLAS_SCENARIOS"])

import gui_driver
from qgis.core import QgsProcessingOutputLayerDefinition, QgsProject, QgsVectorLayer
from qgis.utils import iface

CITY = os.environ["TAPATLAS_CITY"]
# QGIS does not define `__file__` for a script that it runs at start-up.
OPEN_FILES_PATH = Path(os.environ["TAPATLAS_SCENARIOS"]).parents[2] / "tools" / "open_files.py"


def run_main_job(run_name, destinations):
    project = QgsProject.instance()
    project.clear()
    stations = project.addMapLayer(QgsVectorLayer(os.environ["TAPATLAS_STATIONS"], "Stations"))
    yield gui_driver.is_idle
    gui_driver.trigger_action("Station types from counts")
    dialog = yield from gui_driver.wait_for_window("AlgorithmDialog")
    inputs = {"STATIONS": stations.id(), "INPUT": os.environ["TAPATLAS_COUNTS"]}
    if os.environ["TAPATLAS_EXITS"]:
        inputs["EXITS_INPUT"] = os.environ["TAPATLAS_EXITS"]
    dialog.setParameters(inputs | destinations)
    yield
    yield gui_driver.is_idle
    gui_driver.save_screenshot(f"{CITY}-{run_name}-dialog", dialog)
    log = yield from gui_driver.run_dialog(dialog)
    Path(f"{CITY}-{run_name}.log").write_text(log, encoding="utf-8")
    yield
    yield gui_driver.is_idle
    gui_driver.save_screenshot(f"{CITY}-{run_name}-map")
    layer = find_types_layer()
    gui_driver.results[run_name] = {
        "legend": gui_driver.get_legend_labels(layer),
        "crs": layer.crs().authid(),
        "legend_colors_not_on_map": sorted(get_legend_colors(layer) - get_canvas_colors()),
    }


def find_types_layer():
    """Return the largest layer with the result fields. The layer of outliers has them too."""
    layers = QgsProject.instance().mapLayers().values()
    return max((layer for layer in layers if "stability" in layer.fields().names()), key=len)


def get_legend_colors(layer):
    return {item.symbol().color().name() for item in layer.renderer().legendSymbolItems() if item.ruleKey()}


def get_canvas_colors():
    image = iface.mapCanvas().grab().toImage()
    columns = range(0, image.width(), 2)
    rows = range(0, image.height(), 2)
    return {image.pixelColor(column, row).name() for column in columns for row in rows}


def run_main_job_twice():
    install_audit_hook = runpy.run_path(str(OPEN_FILES_PATH))["install_audit_hook"]
    gui_driver.results["open_file_violations"] = install_audit_hook()
    iface.mainWindow().setGeometry(0, 0, 1600, 1000)
    yield gui_driver.get_menu
    yield from run_main_job("temporary", {})
    layer_path = Path(f"{CITY}.gpkg").resolve()
    destinations = {
        "station_types": QgsProcessingOutputLayerDefinition(str(layer_path), QgsProject.instance()),
        "report": str(layer_path.with_suffix(".html")),
    }
    yield from run_main_job("saved", destinations)


gui_driver.run_scenario(run_main_job_twice)
