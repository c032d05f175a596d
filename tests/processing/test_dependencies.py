import threading
import time

import pytest
from qgis.core import (
    QgsApplication,
    QgsProcessingAlgRunnerTask,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeedback,
)

from tapatlas.core import packages
from tapatlas.processing.base import Algorithm, Group

thread_data = threading.local()  # its values are freed together with the thread state


class CountRuns(Algorithm):
    NAME = TITLE = HELP = "countruns"
    GROUP = Group.PREPARE
    runs = []  # noqa: RUF012

    def create_parameters(self):
        return []

    def execute(self, run):
        thread_data.run_count = getattr(thread_data, "run_count", 0) + 1
        self.runs.append((threading.get_native_id(), thread_data.run_count))


class RaiseError(CountRuns):
    def execute(self, run):
        raise TypeError("unexpected keyword")


def run_on_main_thread(algorithm, feedback=None):
    return algorithm.create().run({}, QgsProcessingContext(), feedback or QgsProcessingFeedback(), {}, False)


def set_requirement(monkeypatch, name):
    monkeypatch.setattr(packages, "read_requirements", lambda: [packages.Requirement(name, "999")])


def test_thread_state_outlives_task_on_pool_thread(qgis):
    CountRuns.runs.clear()
    manager = QgsApplication.taskManager()
    algorithm = CountRuns().create()
    context = QgsProcessingContext()
    feedback = QgsProcessingFeedback()
    task_count = manager.threadPool().maxThreadCount() + 1  # so that a thread is reused
    for _ in range(task_count):
        task = QgsProcessingAlgRunnerTask(algorithm, {}, context, feedback)
        manager.addTask(task)
        while manager.countActiveTasks():
            QgsApplication.processEvents()
            time.sleep(0.01)
    assert len(CountRuns.runs) == task_count
    assert threading.get_native_id() not in dict(CountRuns.runs)
    assert max(run_count for _, run_count in CountRuns.runs) > 1


def test_outdated_library_stops_tool_and_names_setup(qgis, monkeypatch):
    set_requirement(monkeypatch, "duckdb")
    with pytest.raises(QgsProcessingException, match=r"has duckdb \d.*needs 999.*TapAtlas > Set up") as error:
        run_on_main_thread(CountRuns())
    assert "Traceback" not in str(error.value)


def test_outdated_shared_library_warns_and_explains_failure(qgis, monkeypatch):
    set_requirement(monkeypatch, "numpy")
    feedback = QgsProcessingFeedback()
    _, is_successful = run_on_main_thread(CountRuns(), feedback)
    assert is_successful and "Update QGIS" in feedback.textLog()
    with pytest.raises(QgsProcessingException, match=r"Update QGIS.*unexpected keyword") as error:
        run_on_main_thread(RaiseError())
    assert "Traceback" not in str(error.value)
