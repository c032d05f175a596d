from __future__ import annotations

from typing import TYPE_CHECKING

from .. import parameters
from ..base import Algorithm, Group
from ..styles import renderers

if TYPE_CHECKING:
    from ...core.reports.document import Report
    from ..run import Run


class CompareClusters(Algorithm):
    NAME = "compareclusters"
    TITLE = "Compare clusterings"
    GROUP = Group.ANY_LAYER
    TAGS = ("cluster", "agreement", "rand", "jaccard", "fowlkes", "cross-table", "confusion", "similarity")
    HELP = """Measures how far two or more clusterings of one layer agree.

        Each pair of fields gets the adjusted Rand, Fowlkes-Mallows and Jaccard indices, the variation of
        information, and a cross-table that shows which clusters correspond. It does not matter how the
        clusters are numbered or named. A feature that either field puts in no cluster is left out."""

    def create_parameters(self) -> list[parameters.Parameter]:
        return [
            *parameters.create_clustering_parameters(),
            parameters.create_sink_parameter(
                "OUTPUT", "Agreement", "A row for each pair of fields, with the four indices and a test."
            ),
            parameters.create_sink_parameter(
                "CROSSTABLE",
                "Cross-table",
                "The number of features with each pair of labels.",
                optional=True,
                create_by_default=False,
            ),
            parameters.create_report_parameter(),
        ]

    def execute(self, run: Run) -> None:
        from ...core.attributes.comparison import FIELD_ALIASES, compare_clusterings

        table = run.read_table("INPUT")
        comparison = compare_clusterings(table, run.get_parameter("FIELDS"), feedback=run.feedback)
        run.write_table("OUTPUT", comparison.scores, renderers.create_alias_style(FIELD_ALIASES))
        if run.has_value("CROSSTABLE"):
            run.write_table("CROSSTABLE", comparison.contingency_counts)

        def build_report() -> Report:
            from ...core.reports.comparison import build_comparison_report

            return build_comparison_report(comparison)

        run.write_report(build_report)
