import sys
import warnings

import pytest
from qgis.core import (
    QgsApplication,
    QgsProcessingException,
)

from tapatlas.core.exceptions import InputError
from tapatlas.core.reports.charts import render_chart
from tapatlas.core.reports.document import Report, Section
from tapatlas.tests.support.probe_algorithm import run_probe, write_labels
from tapatlas.tests.support.qgis_helpers import (
    LoggingFeedback,
)

pytestmark = pytest.mark.usefixtures("qgis")


def test_cancel_stops_report_between_charts(tmp_path):
    feedback, drawn = LoggingFeedback(), []

    def draw(figure):
        drawn.append(figure)
        feedback.cancel()

    def build():
        return Report("Title", [], [Section("Charts", [render_chart(draw, ""), render_chart(draw, "")])])

    with pytest.raises(QgsProcessingException):
        run_probe(lambda run: run.write_report(build), feedback, REPORT=str(tmp_path / "report.html"))
    assert len(drawn) == 1
    assert not list(tmp_path.iterdir())


@pytest.mark.filterwarnings("default")
def test_warning_reaches_log_without_standard_streams(monkeypatch):
    monkeypatch.setattr(sys, "stdout", None)
    monkeypatch.setattr(sys, "stderr", None)
    feedback = LoggingFeedback()
    run_probe(lambda run: (warnings.warn("ill-conditioned", stacklevel=1), write_labels(run)), feedback)
    assert "ill-conditioned" in feedback.text


def test_import_failure_names_package(tmp_path, monkeypatch):
    with pytest.raises(QgsProcessingException, match=r"package absent_package.*No module named.*Set up"):
        run_probe(lambda run: __import__("absent_package"))
    (tmp_path / "broken_package.py").write_text("raise ValueError('numpy.dtype size changed')")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(QgsProcessingException, match=r"package broken_package.*dtype size changed.*Set up"):
        run_probe(lambda run: __import__("broken_package"))


def test_error_names_dialog_label_in_place_of_argument():
    def fail(run):
        raise InputError("`n_clusters` is too large for “`n_clusters`”.")

    with pytest.raises(QgsProcessingException) as failure:
        run_probe(fail)
    assert str(failure.value) == "“Number of clusters” (CLUSTERS) is too large for “`n_clusters`”."


def test_reports_have_distinct_titles():
    titles = [
        output.description()
        for algorithm in QgsApplication.processingRegistry().providerById("tapatlas").algorithms()
        for output in algorithm.outputDefinitions()
        if output.type() == "outputHtml"
    ]
    assert len(set(titles)) == len(titles) > 20


@pytest.mark.filterwarnings("always")
def test_log_shows_warning_once_and_omits_deprecations():
    def warn(run):
        for _ in range(3):
            warnings.warn("ill-conditioned", stacklevel=1)
            warnings.warn("will be removed", DeprecationWarning, stacklevel=1)

    feedback = LoggingFeedback()
    run_probe(warn, feedback)
    assert feedback.text.count("ill-conditioned") == 1
    assert "will be removed" not in feedback.text
