from __future__ import annotations

from typing import TYPE_CHECKING

from .. import parameters
from ..base import Algorithm, Group
from ..styles import passenger_styles

if TYPE_CHECKING:
    from ...core.reports.document import Report
    from ..run import Run


class PassengerMap(Algorithm):
    NAME = "passengermap"
    TITLE = "Map passenger patterns"
    GROUP = Group.PASSENGERS
    TAGS = ("boardings", "pie", "diagram", "share", "commuters", "cards", "riders")
    HELP = """Shows which patterns board at each station, as a pie whose area is the daily boardings.

        The layer has a feature for each station and period, and opens on the latest full period. To see
        another, filter the layer by the field “period”, or step through them with the Temporal Controller.
        All periods are on one scale, so growth shows. The report has a map for each pattern."""

    def create_parameters(self) -> list[parameters.Parameter]:
        return [
            *parameters.create_station_parameters(),
            parameters.create_taps_parameter(),
            parameters.create_cards_parameter(),
            parameters.create_sink_parameter(
                "OUTPUT",
                "Boardings by pattern",
                "Every station in every period, with the daily boardings and share of each pattern.",
                parameters.ANY_GEOMETRY,
            ),
            parameters.create_report_parameter(),
        ]

    def execute(self, run: Run) -> None:
        from ...core.passengers.boardings import map_passenger_patterns

        layer = run.read_features("STATIONS")
        result = map_passenger_patterns(
            layer.located_frame,
            run.get_parameter("TAPS"),
            run.get_parameter("CARDS"),
            station_field=run.get_parameter("STATION_FIELD"),
            aliases=run.read_aliases(),
            feedback=run.feedback,
        )
        style = passenger_styles.create_boarding_pie_style(result, result.matching.name_field)
        run.write_features("OUTPUT", layer, result.features, style)

        def build_report() -> Report:
            from ...core.columns import to_text
            from ...core.reports.passenger_map import build_passenger_map_report

            names = to_text(layer.frame[result.matching.name_field]).astype(object)
            return build_passenger_map_report(result, layer.coordinates, names)

        run.write_report(build_report)
