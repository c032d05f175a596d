from __future__ import annotations

from typing import TYPE_CHECKING

from .. import parameters
from ..base import Algorithm, Group
from ..styles import renderers
from ..translation import tr

if TYPE_CHECKING:
    from ...core.reports.document import Report
    from ..run import Run

FIELD_ALIASES = {
    "station": "Name in the fare data",
    "match": "Name in the layer",
    "method": "Rule",
    "score": "Score",
    "riders": "Riders",
    "suggestion": "Suggestion",
}


class MatchStations(Algorithm):
    NAME = "matchstations"
    TITLE = "Match stations"
    GROUP = Group.PREPARE
    TAGS = ("join", "names", "aliases", "spelling", "unmatched", "fuzzy", "lookup")
    HELP = """Shows which station of the layer each name in the fare data stands for, and suggests the rest.

        Names are matched despite prefixes, suffixes, brackets, numbering, punctuation, accents, abbreviations
        and lost zeros, wherever that pairs one name with one station. Every tool does this by itself. A near
        spelling is only suggested.

        Give either the flows or the tap file. Decide the remaining names in the dialog that the run offers,
        or fill in the field “match”. The table then serves as the station aliases of any tool."""

    def create_parameters(self) -> list[parameters.Parameter]:
        baseline = parameters.create_baseline_parameter()
        baseline.setHelp(tr("The type profiles of an earlier run, whose saved matches are applied."))
        return [
            *parameters.create_station_parameters(),
            parameters.create_flows_parameter(optional=True),
            parameters.create_taps_parameter(optional=True),
            *parameters.mark_advanced(baseline),
            parameters.create_sink_parameter(
                "OUTPUT", "Station matches", "Each name in the fare data, with its match or a suggestion."
            ),
            parameters.create_report_parameter(),
        ]

    def execute(self, run: Run) -> None:
        from ...core.stations.station_matches import find_station_matches

        matching = find_station_matches(
            run.read_features("STATIONS").located_frame,
            run.read_flows() if run.has_value("FLOWS") else None,
            run.get_parameter("STATION_FIELD"),
            taps=run.get_parameter("TAPS"),
            aliases=run.read_aliases(),
            baseline=run.read_small_table("BASELINE") if run.has_value("BASELINE") else None,
            feedback=run.feedback,
        )
        run.write_table("OUTPUT", matching.table, renderers.create_alias_style(FIELD_ALIASES))

        def build_report() -> Report:
            from ...core.reports.matching import build_matching_report

            return build_matching_report(matching)

        run.write_report(build_report)
