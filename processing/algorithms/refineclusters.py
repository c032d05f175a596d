from __future__ import annotations

from typing import TYPE_CHECKING

from .. import parameters
from ..base import Algorithm, Group
from ..styles import renderers

if TYPE_CHECKING:
    from ...core.reports.document import Report
    from ..run import Run


class RefineClusters(Algorithm):
    NAME = "refineclusters"
    TITLE = "Combine clusterings by vote"
    GROUP = Group.ANY_LAYER
    TAGS = ("cluster", "refine", "ensemble", "consensus", "vote", "align", "outlier", "combine")
    HELP = """Combines several clusterings of one layer into one, and shows where they disagree.

        The label fields can come from any tool, such as QGIS's K-means or DBSCAN. Their clusters are matched
        to each other, and each field then has one vote on each feature.

        A feature joins the cluster that has more than a third of the votes. If two clusters have, it is
        between them, and if none has, it is an outlier."""

    def create_parameters(self) -> list[parameters.Parameter]:
        return [
            *parameters.create_clustering_parameters(),
            parameters.create_boolean_parameter(
                "ALIGN",
                "Match the clusters across fields",
                "Each tool numbers its clusters in its own way. Untick this only if the same label already "
                "means the same cluster in every field.",
                True,
            ),
            parameters.create_label_field_parameter(),
            *parameters.mark_advanced(
                parameters.create_boolean_parameter(
                    "REQUIRE_AGREEMENT",
                    "Vote only if the fields agree beyond chance",
                    "A vote among unrelated clusterings invents clusters, so all features then go in one.",
                    True,
                )
            ),
            parameters.create_sink_parameter(
                "OUTPUT", "Refined clusters", "Every feature, with its cluster and its votes."
            ),
            parameters.create_sink_parameter(
                "OUTLIERS", "Outliers", "The features that no cluster wins.", optional=True
            ),
            parameters.create_report_parameter(),
        ]

    def execute(self, run: Run) -> None:
        from ...core.attributes.label_refinement import combine_clusterings
        from ...core.feedback import ProgressRange
        from ...core.legend import OUTLIER, create_outlier_category

        layer = run.read_features("INPUT")
        result = combine_clusterings(
            layer.frame,
            run.get_parameter("FIELDS"),
            align=run.get_parameter("ALIGN"),
            require_agreement=run.get_parameter("REQUIRE_AGREEMENT"),
            feedback=ProgressRange(run.feedback, 0, 0.6),
        )
        cluster_style = renderers.create_categorized_style("cluster", result.legend, fallback_column="status")
        run.write_features("OUTPUT", layer, result.assignments, cluster_style)
        outliers = result.outliers
        outlier_legend = [create_outlier_category(OUTLIER, len(outliers))]
        run.write_features(
            "OUTLIERS", layer, outliers, renderers.create_categorized_style("status", outlier_legend)
        )

        def build_report() -> Report:
            from ...core.reports.label_refinement import build_refinement_report

            return build_refinement_report(result, layer.coordinates)

        run.write_report(build_report)
