"""Selects files, layers and columns in the importers' dialogs."""

import os
import sys

sys.path.insert(0, os.environ["TAPATLAS_SCENARIOS"])

import gui_driver
from gui_driver import WORKING_DIRECTORY, is_idle, results, save_screenshot
from qgis import processing
from qgis.core import QgsProject, QgsVectorLayer


def open_dialog(algorithm):
    dialog = processing.createAlgorithmDialog(f"tapatlas:{algorithm}", {})
    dialog.resize(1000, 1000)
    dialog.show()
    return dialog, dialog.mainWidget().wrappers


def wait_for_preview(wrappers, change_input):
    picker = wrappers["INPUT"]
    previous_task = picker.task
    change_input()
    yield (
        lambda: picker.task not in (previous_task, None) and not picker.preview_timer.isActive() and is_idle()
    )
    yield
    return [box.label.text() for box in picker.question_panel.boxes]


def answer_questions(boxes):
    for box in boxes:
        box.combo_box.setCurrentIndex(1)
        if box.question.column == "direction":
            for value, text in (("21", "Entry"), ("22", "Exit")):
                box.editors[value].setCurrentText(text)
        elif box.question.column == "status":
            box.editors["OK"].setChecked(True)


def get_inferred_columns(wrappers):
    boxes = {name: wrapper.combo_box for name, wrapper in wrappers.items() if name.endswith("_COLUMN")}
    return {name: text for name, box in boxes.items() if (text := box.lineEdit().placeholderText())}


def sum_entries():
    (flows,) = QgsProject.instance().mapLayersByName("Flows")
    total = sum(feature["entries"] for feature in flows.getFeatures())
    QgsProject.instance().removeMapLayer(flows)
    return total


def run_steps():
    stations = QgsProject.instance().addMapLayer(QgsVectorLayer("Point", "Stations", "memory"))
    gui_driver.iface.setActiveLayer(stations)
    dialog, wrappers = open_dialog("importrecords")
    yield
    results["initial_value"] = wrappers["INPUT"].widgetValue()
    results["questions"] = yield from wait_for_preview(
        wrappers, lambda: wrappers["INPUT"].set_paths([str(WORKING_DIRECTORY / "taps")])
    )
    save_screenshot("ambiguity", dialog)
    box = wrappers["STATION_COLUMN"].combo_box
    results["column_items"] = [box.itemText(index) for index in range(box.count())]
    results["has_none_item"] = wrappers["DIRECTION_COLUMN"].combo_box.findText("(none)") > 0
    yield from wait_for_preview(wrappers, lambda: answer_questions(wrappers["INPUT"].question_panel.boxes))
    results["summary"] = wrappers["INPUT"].status_label.text()
    results["taps"] = get_inferred_columns(wrappers)
    save_screenshot("taps", dialog)
    yield from gui_driver.run_dialog(dialog)
    results["tap_entries"] = sum_entries()

    counts = QgsProject.instance().addMapLayer(
        QgsVectorLayer(str(WORKING_DIRECTORY / "counts.csv"), "Counts")
    )
    dialog, wrappers = open_dialog("importcounts")
    yield from wait_for_preview(wrappers, lambda: wrappers["INPUT"].layer_combo_box.setLayer(counts))
    results["counts"] = get_inferred_columns(wrappers)
    save_screenshot("counts", dialog)
    yield from gui_driver.run_dialog(dialog)
    results["count_entries"] = sum_entries()


gui_driver.run_scenario(run_steps)
