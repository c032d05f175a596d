"""In a stock QGIS: installs the zip, accepts the set-up, and creates a layout without a restart."""

import importlib.metadata
import os
import sys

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
from qgis import processing
from qgis.core import QgsApplication, QgsProcessingException
from qgis.PyQt.QtWidgets import QDockWidget, QPushButton
from qgis.utils import iface


def list_packages():
    """Return the version and location of each distribution that Python would load."""
    names = {distribution.name for distribution in importlib.metadata.distributions()}
    distributions = {name: importlib.metadata.distribution(name) for name in names}
    return {name: [item.version, str(item.locate_file(""))] for name, item in distributions.items()}


def get_explorer():
    return iface.mainWindow().findChild(QDockWidget, "TapAtlasExplorer")


def run_steps():
    iface.mainWindow().setGeometry(0, 0, 1600, 1000)
    results["before"] = list_packages()
    gui_driver.install_plugin()
    yield lambda: any("One step is left" in text for text in gui_driver.get_messages())
    provider = QgsApplication.processingRegistry().providerById("tapatlas")
    results["toolbox"] = [item.name() for item in provider.algorithms()]
    try:
        processing.run("tapatlas:simulate", {"OUTPUT": "TEMPORARY_OUTPUT"})
    except QgsProcessingException as error:
        results["refusal"] = str(error)

    click_button(iface.messageBar().currentItem().findChild(QPushButton))
    dialog = yield from wait_for_window("SetupDialog")
    yield lambda: dialog.task is None
    assert dialog.plan, dialog.explanation.text() + dialog.log.toPlainText()
    rows = [dialog.table.topLevelItem(row) for row in range(dialog.table.topLevelItemCount())]
    results["listed"] = {row.text(0): row.text(1) for row in rows if row.text(2) == "To install"}
    save_screenshot("setup", dialog)
    dialog.install_button.click()
    yield lambda: dialog.task is None
    results["outcome"] = f"{dialog.headline.text()} {dialog.explanation.text()}"
    results["after"] = list_packages()

    click_button(dialog.sample_button)
    yield lambda: get_explorer() and get_explorer().stations and is_idle()
    get_layer("Station types").selectByIds([1])
    get_explorer().apply_edit(lambda model: model.rename_type(1, "Homes"))
    results["legend"] = get_legend_labels(get_layer("Station types"))
    trigger_action("Monthly refresh")
    refresh = yield from wait_for_window("AlgorithmDialog")
    refresh.setParameters({"INPUT": get_layer("Counts, April").id()})
    yield from gui_driver.run_dialog(refresh)
    save_screenshot("refreshed")
    trigger_action("Make a print layout")
    yield iface.openLayoutDesigners
    iface.openLayoutDesigners()[0].close()


gui_driver.run_scenario(run_steps, timeout_seconds=300)
