"""Records which table each dialog preselects, and which file each batch row shows."""

import os
import sys

sys.path.insert(0, os.environ["TAPATLAS_SCENARIOS"])

import gui_driver
from gui_driver import WORKING_DIRECTORY, results, save_screenshot
from processing.gui.BatchAlgorithmDialog import BatchAlgorithmDialog
from processing.modeler.ModelerParametersDialog import ModelerParametersDialog
from qgis import processing
from qgis.core import (
    QgsApplication,
    QgsProcessingModelAlgorithm,
    QgsProcessingModelChildParameterSource,
    QgsProject,
    QgsVectorLayer,
)
from qgis.PyQt.QtWidgets import QLineEdit


def add_layer(source, name, provider="ogr"):
    return QgsProject.instance().addMapLayer(QgsVectorLayer(str(source), name, provider))


def open_dialog(algorithm, **parameters):
    dialog = processing.createAlgorithmDialog(f"tapatlas:{algorithm}", parameters)
    dialog.show()
    return dialog


def get_preselected_layer_name(algorithm, name, **parameters):
    dialog = open_dialog(algorithm, **parameters)
    selected_layer = QgsProject.instance().mapLayer(dialog.mainWidget().wrappers[name].parameterValue() or "")
    dialog.close()
    return selected_layer and selected_layer.name()


def get_visible_text(line_edit):
    start = line_edit.cursorPositionAt(line_edit.rect().topLeft())
    end = line_edit.cursorPositionAt(line_edit.rect().topRight())
    return line_edit.text()[start:end]


def record_batch_files():
    algorithm = QgsApplication.processingRegistry().createAlgorithmById("tapatlas:importcounts")
    dialog = BatchAlgorithmDialog(algorithm, gui_driver.iface.mainWindow())
    dialog.show()
    paths = [WORKING_DIRECTORY / "exports from the fare system" / name for name in ("may.csv", "june.csv")]
    rows = [{"PARAMETERS": {"INPUT": str(path)}, "OUTPUTS": {}} for path in paths]
    dialog.mainWidget().load_batch_file_3_40_version({"rows": rows})
    yield
    yield gui_driver.is_idle
    pickers = [row[0] for row in dialog.mainWidget().wrappers]
    results["batch_files"] = [
        get_visible_text(picker.wrappedWidget().findChild(QLineEdit)) for picker in pickers
    ]
    save_screenshot("batch-files", dialog)
    dialog.close()


def open_saved_model():
    """Open a model whose inputs name their widgets by `class` only, and the editor of each of its steps."""
    model = QgsProcessingModelAlgorithm()
    assert model.fromFile(os.environ["SAVED_MODEL_PATH"])
    dialog = processing.createAlgorithmDialog(model, {})
    wrappers = dialog.mainWidget().wrappers
    results["saved_model"] = [type(wrappers[name]).__name__ for name in ("INPUT", "DATE_COLUMN", "BASELINE")]
    dialog.close()
    yield
    for step in model.childAlgorithms().values():
        editor = ModelerParametersDialog(step.algorithm(), model, step.childId())
        editor.show()
        yield
        save_screenshot(f"step-{step.childId()}", editor)
        editor.close()

    # The static value of a step's input is edited in a wrapper from the registered factory.
    step = model.childAlgorithm("importcounts")
    step.addParameterSources("DATE_COLUMN", [QgsProcessingModelChildParameterSource.fromStaticValue("Day")])
    step.addParameterSources("INPUT", [QgsProcessingModelChildParameterSource.fromStaticValue("counts.csv")])
    editor = ModelerParametersDialog(step.algorithm(), model, step.childId())
    editor.show()
    yield
    save_screenshot("static-values", editor)
    sources = editor.createAlgorithm().parameterSources()
    results["static_values"] = [sources[name][0].staticValue() for name in ("INPUT", "DATE_COLUMN")]
    editor.close()


def run_steps():
    stations = add_layer("Point?field=station:string", "Stations", "memory")
    gui_driver.iface.setActiveLayer(stations)
    results["without_tables"] = [
        get_preselected_layer_name("clusterstations", "FLOWS"),
        get_preselected_layer_name("monthlyrefresh", "BASELINE"),
    ]
    dialog = open_dialog("clusterstations")
    yield
    save_screenshot("none", dialog)
    dialog.close()

    older = add_layer(WORKING_DIRECTORY / "flows.csv", "Older")
    _ = add_layer(WORKING_DIRECTORY / "flows.csv", "Newer")
    add_layer("None?field=kind:string&field=cluster:int&field=out_limit:double", "Profiles", "memory")
    gui_driver.iface.setActiveLayer(stations)
    yield
    results["flows"] = [
        get_preselected_layer_name(tool, "FLOWS") for tool in ("clusterstations", "choosek", "repairflows")
    ]
    results["baseline"] = [
        get_preselected_layer_name(tool, "BASELINE") for tool in ("monthlyrefresh", "clusterstations")
    ]
    results["given"] = get_preselected_layer_name("repairflows", "FLOWS", FLOWS=older.id())
    gui_driver.iface.setActiveLayer(older)
    results["active"] = get_preselected_layer_name("repairflows", "FLOWS")

    algorithm = QgsApplication.processingRegistry().createAlgorithmById("tapatlas:repairflows")
    batch = BatchAlgorithmDialog(algorithm, gui_driver.iface.mainWindow())
    batch.show()
    yield
    results["batch"] = (
        QgsProject.instance().mapLayer(batch.mainWidget().wrappers[0][0].parameterValue()).name()
    )
    save_screenshot("batch", batch)
    batch.close()

    yield from record_batch_files()
    yield from open_saved_model()

    dialog = open_dialog("repairflows")
    yield
    save_screenshot("flows", dialog)
    yield from gui_driver.run_dialog(dialog)
    results["rows"] = gui_driver.get_layer("Repaired flows").featureCount()


gui_driver.run_scenario(run_steps)
