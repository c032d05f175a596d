from __future__ import annotations

from typing import TYPE_CHECKING

from qgis.core import Qgis, QgsProcessingParameterMultipleLayers

from .. import parameters
from ..base import Algorithm, Group

if TYPE_CHECKING:
    from ..run import Run


class CombineReports(Algorithm):
    NAME = "combinereports"
    TITLE = "Combine reports"
    GROUP = Group.ANY_LAYER
    TAGS = ("merge", "html", "summary")
    HELP = """Joins several TapAtlas reports into one file, which leads with their findings.

        The finding of the first report comes first, then the headline of each other. Every report follows
        whole, as a chapter."""

    def create_parameters(self) -> list[parameters.Parameter]:
        return [
            parameters.create_parameter(
                QgsProcessingParameterMultipleLayers,
                "INPUT",
                "Reports",
                "The HTML files, with the most important first.",
                layerType=Qgis.ProcessingSourceType.File,
            ),
            parameters.create_string_parameter("TITLE", "Title", "The heading of the report.", "Findings"),
            parameters.create_file_destination_parameter(
                "REPORT",
                "Report",
                "The reports as one HTML file that opens offline.",
                "HTML files (*.html)",
                optional=False,
            ),
        ]

    def execute(self, run: Run) -> None:
        from ...core.reports.combination import combine_reports

        run.write_report(lambda: combine_reports(run.get_parameter("INPUT"), run.get_parameter("TITLE")))
