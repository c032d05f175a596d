from __future__ import annotations

from typing import TYPE_CHECKING

from .. import parameters
from ..base import Algorithm, Group
from ..calendar_parameters import CALENDAR_ARGUMENTS, create_calendar_parameters, read_calendar
from ..styles import visit_styles

if TYPE_CHECKING:
    from ..layers import Features
    from ..run import Run


class SimilarStations(Algorithm):
    NAME = "similarstations"
    TITLE = "Find similar stations"
    GROUP = Group.STATIONS
    TAGS = ("similarity", "alike", "peers", "nearest", "rank", "compare", "benchmark")
    ARGUMENTS = CALENDAR_ARGUMENTS
    HELP = """Ranks and shades every station by how much it is like the one that you pick.

        Select the station on the map, or type its name. Then give either the flows, to compare when people
        enter and leave, or the distances from “Find station types by visits”, to compare who visits.

        Use it to find where a measure that worked at one station is likely to work again."""

    def create_parameters(self) -> list[parameters.Parameter]:
        return [
            *parameters.create_station_parameters(),
            parameters.create_string_parameter(
                "STATION",
                "Station to compare with",
                "Its name or id. Left empty, it is the station that is selected on the map.",
            ),
            parameters.create_flows_parameter(optional=True),
            parameters.create_source_parameter(
                "DISTANCES",
                "Distances between stations",
                "The table from “Find station types by visits”. Give this or the flows.",
                optional=True,
            ),
            *parameters.mark_advanced(parameters.create_compare_parameter()),
            *create_calendar_parameters(),
            parameters.create_sink_parameter(
                "OUTPUT", "Similar stations", "Every station, with its rank.", parameters.ANY_GEOMETRY
            ),
        ]

    def execute(self, run: Run) -> None:
        from ...core.stations.profiles import COMPARISONS
        from ...core.stations.similarity import find_similar_stations

        layer = run.read_features("STATIONS")
        result = find_similar_stations(
            layer.located_frame,
            (run.get_parameter("STATION") or "").strip() or _get_selected_rows(run, layer),
            run.get_parameter("STATION_FIELD"),
            flows=run.read_flows() if run.has_value("FLOWS") else None,
            distances=run.read_table("DISTANCES") if run.has_value("DISTANCES") else None,
            compare=COMPARISONS[run.get_parameter("COMPARE")],
            calendar=read_calendar(run),
            aliases=run.read_aliases(),
            feedback=run.feedback,
        )
        style = visit_styles.create_similarity_style(result.legend, result.matching.name_field)
        run.write_features("OUTPUT", layer, result.features, style)


def _get_selected_rows(run: Run, layer: Features) -> list[int]:
    """Return the row indices of the features that are selected on the map."""
    map_layer = run.get_layer("STATIONS")
    selected = set(map_layer.selectedFeatureIds()) if map_layer else set()
    return [position for position, feature in enumerate(layer.features) if feature.id() in selected]
