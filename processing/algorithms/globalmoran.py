from __future__ import annotations

from typing import TYPE_CHECKING

from ...core.spatial import options
from .. import parameters, spatial_parameters
from ..base import Algorithm, Group
from ..styles import spatial_styles

if TYPE_CHECKING:
    from ...core.reports.document import Report
    from ..run import Run


class GlobalMoran(Algorithm):
    NAME = "globalmoran"
    TITLE = "Test for spatial pattern (global Moran's I)"
    GROUP = Group.SPATIAL
    TAGS = ("moran", "autocorrelation", "empirical bayes", "rate", "geoda", "pysal")
    ARGUMENTS = spatial_parameters.ARGUMENTS
    HELP = """Tests, for many fields at once, whether neighbours are more alike than chance would make them.

        With a base such as population, each field's rate is tested too. A field of types is tested as
        membership of each type, so the way that types are numbered changes nothing.

        The report has the table and a scatter plot for each field."""

    def create_parameters(self) -> list[parameters.Parameter]:
        return [
            spatial_parameters.create_input_parameter(),
            parameters.create_field_parameter(
                "FIELDS",
                "Fields to test",
                "Left empty, the fields from “Describe station catchments” are tested.",
                parent="INPUT",
                multiple=True,
                optional=True,
            ),
            spatial_parameters.create_base_field_parameter(),
            *spatial_parameters.create_weights_parameters(),
            *parameters.mark_advanced(
                spatial_parameters.create_read_as_parameter(),
                *spatial_parameters.create_permutation_parameters(options.MAX_GLOBAL_PERMUTATIONS),
            ),
            parameters.create_sink_parameter("OUTPUT", "Moran's I", "A row for each field, rate or type."),
            parameters.create_report_parameter(),
        ]

    def execute(self, run: Run) -> None:
        from ...core.spatial.global_moran import compute_global_moran
        from ..spatial_layers import read_features

        result = compute_global_moran(
            read_features(run, "INPUT")[1],
            run.get_parameter("FIELDS"),
            **spatial_parameters.read_weights_arguments(run),
            base_field=run.get_parameter("BASE_FIELD"),
            read_as=spatial_parameters.read_choice(run, "READ_AS", options.READ_AS_MODES),
            **spatial_parameters.read_permutation_arguments(run),
            feedback=run.feedback,
        )
        run.write_table("OUTPUT", result.table, spatial_styles.create_table_style())

        def build_report() -> Report:
            from ...core.reports.global_moran import build_global_moran_report

            return build_global_moran_report(result)

        run.write_report(build_report)
