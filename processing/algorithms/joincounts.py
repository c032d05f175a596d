from __future__ import annotations

from typing import TYPE_CHECKING

from ...core.spatial import options
from .. import parameters, spatial_parameters
from ..base import Algorithm, Group
from ..styles import spatial_styles

if TYPE_CHECKING:
    from ...core.reports.document import Report
    from ..run import Run


class JoinCounts(Algorithm):
    NAME = "joincounts"
    TITLE = "Test whether types cluster (join counts)"
    GROUP = Group.SPATIAL
    TAGS = ("join count", "category", "autocorrelation", "type", "cluster", "geoda")
    ARGUMENTS = spatial_parameters.ARGUMENTS
    HELP = """Tests, for each type, whether its locations neighbour each other more often than by chance.

        The report maps each type, and shows which types lie side by side. Outliers and locations without a
        type are left out."""

    def create_parameters(self) -> list[parameters.Parameter]:
        return [
            spatial_parameters.create_input_parameter(),
            parameters.create_field_parameter(
                "FIELD",
                "Field of types",
                "Names or numbers, such as the field cluster from “Find station types”.",
                parent="INPUT",
            ),
            *spatial_parameters.create_weights_parameters(),
            *parameters.mark_advanced(
                *spatial_parameters.create_permutation_parameters(options.MAX_GLOBAL_PERMUTATIONS)
            ),
            parameters.create_sink_parameter("OUTPUT", "Join counts", "A row for each type."),
            parameters.create_report_parameter(),
        ]

    def execute(self, run: Run) -> None:
        from ...core.spatial.join_counts import compute_join_counts
        from ..spatial_layers import read_features

        result = compute_join_counts(
            read_features(run, "INPUT")[1],
            run.get_parameter("FIELD"),
            **spatial_parameters.read_weights_arguments(run),
            **spatial_parameters.read_permutation_arguments(run),
            feedback=run.feedback,
        )
        run.write_table("OUTPUT", result.table, spatial_styles.create_table_style())

        def build_report() -> Report:
            from ...core.reports.join_counts import build_join_counts_report

            return build_join_counts_report(result)

        run.write_report(build_report)
