"""The sample project: a simulated city, generated on first use and cached in the user's profile."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from qgis.core import Qgis, QgsApplication, QgsProcessingFeedback, QgsProject, QgsVectorLayer
from qgis.PyQt import sip
from qgis.utils import iface

from ...core.exceptions import InputError
from ...core.feedback import Feedback, ProgressRange
from ...processing.translation import tr
from ..utils.tasks import BackgroundTask, is_task_running
from ..widgets.controls import create_report_button, show_message
from . import station_project
from .basemap import show_credits

PROJECT_FILE = "sample_city.qgz"


def open_sample_project(on_opened: Callable[[], None]) -> None:
    directory = Path(QgsApplication.qgisSettingsDirPath(), "tapatlas", "sample")
    description = tr("Simulating the sample city")
    if (directory / PROJECT_FILE).exists():
        _open_project(directory, on_opened)
    elif not is_task_running(description):
        progress_item = show_message(tr("Simulating the sample city. This takes a few seconds, once."))

        def handle_success() -> None:
            if not sip.isdeleted(progress_item):
                iface.messageBar().popWidget(progress_item)
            try:
                _write_project(directory)
            except InputError as error:
                show_message(str(error), Qgis.MessageLevel.Warning)
            else:
                _open_project(directory, on_opened)

        task = BackgroundTask(description, lambda feedback: _simulate_city(directory, feedback))
        task.succeeded.connect(handle_success)
        task.failed.connect(lambda message: show_message(message, Qgis.MessageLevel.Warning))
        task.submit()


def _simulate_city(directory: Path, feedback: Feedback) -> None:
    from ...core.simulation import sample

    directory.mkdir(parents=True, exist_ok=True)
    sample.write_sample(directory, ProgressRange(feedback, 0, 0.6))
    inputs = {
        "STATIONS": str(directory / sample.STATIONS_FILE),
        "INPUT": str(directory / sample.MARCH_COUNTS_FILE),
    }
    station_project.run_station_types_workflow(inputs, directory, QgsProcessingFeedback())
    feedback.set_progress(1)


def _write_project(directory: Path) -> None:
    from ...core.simulation import sample

    project = QgsProject()
    title = tr("Station types in a simulated city")
    credit = tr("Simulated data. None of it is real.")
    station_project.populate_project(project, directory, title, directory / sample.LINES_FILE, credit)
    group = project.layerTreeRoot().addGroup(tr("Simulated inputs"))
    inputs = {
        sample.STATIONS_FILE: tr("Stations"),
        sample.MARCH_COUNTS_FILE: tr("Counts, March"),
        sample.APRIL_COUNTS_FILE: tr("Counts, April"),
        sample.TAPS_FILE: tr("Taps, March"),
        sample.PLACES_FILE: tr("Places"),
        sample.POPULATION_FILE: tr("Population"),
    }
    for file_name, name in inputs.items():
        group.addLayer(project.addMapLayer(QgsVectorLayer(str(directory / file_name), name), False))
    group.setItemVisibilityChecked(False)
    show_credits(project, iface.mainWindow())
    if not project.write(str(directory / PROJECT_FILE)):
        raise InputError(tr("Cannot write {path}.").format(path=directory / PROJECT_FILE))


def _open_project(directory: Path, on_opened: Callable[[], None]) -> None:
    # `newProject` returns False if the user cancels the prompt about unsaved changes.
    if not (iface.newProject(True) and iface.addProject(str(directory / PROJECT_FILE))):
        return
    on_opened()
    report_button = create_report_button(directory / station_project.REPORT_FILE)
    show_message(
        tr("This city is simulated. Select a station to see its day."), Qgis.MessageLevel.Info, report_button
    )
