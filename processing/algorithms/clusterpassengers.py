from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar

from ...core.constants import WEEKDAY_NAMES, WEEKEND
from ...core.passengers import options
from .. import parameters
from ..base import Algorithm, Group
from ..styles import renderers

if TYPE_CHECKING:
    from ...core.reports.document import Report
    from ..run import Run

ALIASES = {
    "cluster": "Pattern number",
    "type": "Pattern",
    "cards": "Cards, counted once in each period",
    "share": "Share of the cards",
    "weekday": "Weekday (1 is Monday)",
    "trips": "Trips of the average card",
}


class ClusterPassengers(Algorithm):
    NAME = "clusterpassengers"
    TITLE = "Find passenger patterns"
    GROUP = Group.PASSENGERS
    TAGS = ("cards", "riders", "commuters", "segments", "habits", "week", "mixture", "GMM", "cluster")
    HELP = """Sorts the cards into weekly travel patterns, such as early commuters, night owls and weekend
        visitors.

        Each card is described by its entries in the 168 hours of the week. One set of patterns is fitted to
        all periods together, so a pattern means the same in each. It needs at least a week of taps, and a
        month gives surer results.

        Keep the card file: “Map passenger patterns” shows where each pattern boards, and “Track passenger
        change” shows who changes habit. It holds card numbers, so guard it as you do the taps."""
    ARGUMENTS: ClassVar = {"max_clusters": "MOST_CLUSTERS", "n_init": "STARTS", "search_size": "SEARCH_CARDS"}

    def create_parameters(self) -> list[parameters.Parameter]:
        return [
            parameters.create_taps_parameter(),
            parameters.create_enum_parameter(
                "PERIOD",
                "Give each card a pattern for",
                "A card gets one pattern in each period, and change is followed from period to period. "
                "Automatic takes years if the taps span well over one, months if they span two or more, and "
                "otherwise all the data.",
                ["All the data", "Each year", "Each month", "Each week", "Automatic"],
                options.PERIODS.index("automatic"),
            ),
            parameters.create_clusters_parameter("Number of patterns", options.MAX_CLUSTERS),
            *parameters.mark_advanced(
                *parameters.create_date_range_parameters(),
                parameters.create_enum_parameter(
                    "METHOD",
                    "Method",
                    "The count mixture suits trips, which are few and whole. The Gaussian mixture is the "
                    "published method; it tends to put most cards with few trips in one pattern.",
                    ["Count mixture (recommended)", "Gaussian mixture (as published)"],
                ),
                parameters.create_enum_parameter(
                    "SELECTION",
                    "Choose the number of patterns by",
                    "The recommended rule gives only patterns that go beyond personal variation of one habit "
                    "and repeat in random halves of the cards, so it may give one. The published rule always "
                    "divides the cards, and often ends in a tie.",
                    [
                        "What repeats in other cards (recommended)",
                        "Pareto front of AIC and CH (as published)",
                    ],
                ),
                parameters.create_number_parameter(
                    "MOST_CLUSTERS",
                    "Most patterns to try",
                    "Where the number is chosen for you, it is at most this.",
                    options.MAX_CLUSTERS,
                    5,
                    options.MAX_CLUSTERS,
                ),
                parameters.create_number_parameter(
                    "STARTS",
                    "Starts",
                    "More independent starts make the best fit surer. Where the recommended rule chooses the "
                    "number of patterns, each start is on its own random half of the cards.",
                    options.DEFAULT_N_INIT,
                    1,
                    100,
                ),
                parameters.create_number_parameter(
                    "SEARCH_CARDS",
                    "Cards in the search",
                    "The number of patterns and the best start are found on a random sample of this size. "
                    "The final fit always uses every card.",
                    options.DEFAULT_SEARCH_SIZE,
                    1000,
                    100_000_000,
                ),
                parameters.create_enum_parameter(
                    "WEEKEND",
                    "Weekend",
                    "Used to name the patterns and to tell them apart.",
                    WEEKDAY_NAMES,
                    list(WEEKEND),
                ),
                parameters.create_seed_parameter(),
            ),
            parameters.create_sink_parameter(
                "PROFILES",
                "Pattern profiles",
                "The trips of each pattern's average card, by hour of the week.",
            ),
            parameters.create_file_destination_parameter(
                "CARDS",
                "Card file",
                "Each card's pattern in each period, for the other two passenger tools.",
                parameters.PARQUET_FILES,
            ),
            parameters.create_report_parameter(),
        ]

    def execute(self, run: Run) -> None:
        from ...core.passengers.patterns import find_passenger_patterns

        result = find_passenger_patterns(
            run.get_parameter("TAPS"),
            run.stage_file("CARDS"),
            period=options.PERIODS[run.get_parameter("PERIOD")],
            n_clusters=run.get_parameter("CLUSTERS"),
            method=options.METHODS[run.get_parameter("METHOD")],
            selection=options.SELECTIONS[run.get_parameter("SELECTION")],
            max_clusters=run.get_parameter("MOST_CLUSTERS"),
            n_init=run.get_parameter("STARTS"),
            search_size=run.get_parameter("SEARCH_CARDS"),
            weekend=run.get_parameter("WEEKEND"),
            start_date=run.get_parameter("START_DATE"),
            end_date=run.get_parameter("END_DATE"),
            random_state=run.get_parameter("SEED"),
            feedback=run.feedback,
        )
        run.write_table("PROFILES", result.profiles, renderers.create_alias_style(ALIASES))

        def build_report() -> Report:
            from ...core.reports.passenger_patterns import build_passenger_patterns_report

            return build_passenger_patterns_report(result, run.feedback)

        run.write_report(build_report)
