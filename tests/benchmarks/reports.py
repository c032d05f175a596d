"""Combining simulated reports, each with one table."""

import numpy as np
import pandas as pd

from tapatlas.core import combine_reports
from tapatlas.core.reports.document import Report, Section, Table
from tapatlas.tests.benchmarks.harness import Job

ROW_COUNT = 2000


def list_report_paths(case):
    return [str(case.inputs / f"{index}.html") for index in range(case.size)]


def prepare(case):
    table = Table(pd.DataFrame(np.random.default_rng(case.seed).random((ROW_COUNT, 4)), columns=list("abcd")))
    document = Report("Simulated", ["A finding."], [Section("Values", [table])]).render_html()
    for index in range(case.size):
        (case.inputs / f"{index}.html").write_text(document, encoding="utf-8")


def check_document(case, document):
    assert document.count("<tr>") >= case.size * ROW_COUNT


def run_core(case):
    with case.measure():
        document = combine_reports(list_report_paths(case), "Findings").render_html()
    check_document(case, document)


def list_algorithms(case):
    return {"combinereports": {"INPUT": list_report_paths(case), "REPORT": case.output / "report.html"}}


def check_output(case):
    check_document(case, (case.output / "report.html").read_text(encoding="utf-8"))


JOBS = [
    Job("combinereports", {"small": 3, "large": 30}, prepare, run_core, [], list_algorithms, check_output)
]
