from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar

from ...core.constants import WEEKDAY_NAMES
from ...core.passengers.options import DEFAULT_MAX_TRIP_MINUTES
from .. import parameters
from ..base import Algorithm, Group
from ..styles import renderers

if TYPE_CHECKING:
    from ...core.reports.document import Report
    from ..run import Run

ALIASES = {
    "cluster": "Pattern number",
    "type": "Pattern",
    "share": "Share of the period's cards",
    "new": "Cards not seen in the period before",
    "continuing": "Cards seen in the period before",
    "trip_share": "Share of the period's trips",
    **{day[:3].lower(): f"Share of trips on {day}" for day in WEEKDAY_NAMES},
    "minutes": "Mean travel time in minutes",
    "paired": "Entries paired with an exit",
    "unpaired": "Entries without an exit",
}
TRANSITION_ALIASES = {
    "from_per": "Earlier period",
    "to_per": "Later period",
    "from_clust": "Earlier pattern's number",
    "to_clust": "Later pattern's number",
    "from_type": "Earlier pattern",
    "to_type": "Later pattern",
    "share": "Share of the earlier pattern's cards",
    "by_chance": "Cards expected without any change of habit",
}
_PERIOD_HELP = "Such as 2024, 2024-03 or 2024-W10. Left empty, it is the {} full period."


class PassengerChange(Algorithm):
    NAME = "passengerchange"
    TITLE = "Track passenger change"
    GROUP = Group.PASSENGERS
    TAGS = ("transition", "Sankey", "retention", "churn", "travel time", "years", "trend", "cards")
    HELP = """Shows how the passengers change from period to period: who is new, which patterns grow, how long
        their trips take, and who moves to another pattern.

        A card with few trips can land in another pattern by chance. The report sets the switching beside what
        chance alone would give, and says whether habits really changed."""
    ARGUMENTS: ClassVar = {"max_trip_minutes": "LONGEST_TRIP"}

    def create_parameters(self) -> list[parameters.Parameter]:
        return [
            parameters.create_taps_parameter(),
            parameters.create_cards_parameter(),
            parameters.create_string_parameter(
                "FROM_PERIOD", "Follow cards from", _PERIOD_HELP.format("first")
            ),
            parameters.create_string_parameter("TO_PERIOD", "Follow cards to", _PERIOD_HELP.format("last")),
            *parameters.mark_advanced(
                parameters.create_number_parameter(
                    "LONGEST_TRIP",
                    "Longest trip in minutes",
                    "An entry and an exit further apart than this are counted as unpaired.",
                    DEFAULT_MAX_TRIP_MINUTES,
                    1,
                    10_080,
                ),
                parameters.create_seed_parameter(),
            ),
            parameters.create_sink_parameter(
                "OUTPUT",
                "Patterns by period",
                "The cards, trips and travel time of each pattern in each period.",
            ),
            parameters.create_sink_parameter(
                "TRANSITIONS",
                "Transitions",
                "How many cards went from each pattern to each other, between the two periods.",
                optional=True,
            ),
            parameters.create_report_parameter(),
        ]

    def execute(self, run: Run) -> None:
        from ...core.passengers.change import track_passenger_change

        result = track_passenger_change(
            run.get_parameter("TAPS"),
            run.get_parameter("CARDS"),
            from_period=run.get_parameter("FROM_PERIOD"),
            to_period=run.get_parameter("TO_PERIOD"),
            max_trip_minutes=run.get_parameter("LONGEST_TRIP"),
            random_state=run.get_parameter("SEED"),
            feedback=run.feedback,
        )
        run.write_table("OUTPUT", result.table, renderers.create_alias_style(ALIASES))
        run.write_table("TRANSITIONS", result.transitions, renderers.create_alias_style(TRANSITION_ALIASES))

        def build_report() -> Report:
            from ...core.reports.passenger_change import build_passenger_change_report

            return build_passenger_change_report(result, run.feedback)

        run.write_report(build_report)
