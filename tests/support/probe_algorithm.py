"""A minimal algorithm, for testing the behaviour that every algorithm inherits."""

from pathlib import Path

import pandas as pd

from tapatlas.core.legend import Category
from tapatlas.core.reports.document import Report
from tapatlas.processing import parameters
from tapatlas.processing.base import Algorithm, Group
from tapatlas.processing.styles import renderers
from tapatlas.tests.support.qgis_helpers import (
    create_memory_layer,
)

POINTS = pd.DataFrame(
    {"fid": [1, 1, 2], "name": ["=1+1", "b", "<i>"], "lon": [1.0, 2, 3], "lat": [1.0, 2, 3]}
)


def create_probe(action):
    """An algorithm whose `execute` is `action`."""

    class Probe(Algorithm):
        NAME, TITLE, GROUP, HELP = "probe", "Probe", Group.ANY_LAYER, "For tests."

        def create_parameters(self):
            return [
                parameters.create_source_parameter("INPUT", "Input", "In."),
                parameters.create_clusters_parameter(),
                parameters.create_sink_parameter("OUTPUT", "Output", "Out."),
                parameters.create_sink_parameter("TABLE", "Table", "Out.", optional=True),
                parameters.create_report_parameter(),
            ]

        def execute(self, run):
            action(run)

    return Probe().create()


def run_probe(action, feedback=None, **values):
    import processing

    algorithm = create_probe(action)
    values = {name: str(value) if isinstance(value, Path) else value for name, value in values.items()}
    values = {"INPUT": create_memory_layer(POINTS), "OUTPUT": "TEMPORARY_OUTPUT"} | values
    return processing.run(algorithm, values, feedback=feedback)


def write_labels(run):
    results = pd.DataFrame({"stability": pd.array([1, 2, None], "Int64")})
    style = renderers.create_categorized_style(
        "stability", [Category(1, "One", "#0072b2"), Category(2, "Two", "#d55e00")]
    )
    run.write_features("OUTPUT", run.read_features("INPUT"), results, style)
    run.write_table("TABLE", pd.DataFrame({"n": [1, 2]}))
    run.write_report(lambda: Report("<b>", ["<script>"], []))
