"""The simulator. It has no peer implementation, so its results are checked against its output files."""

from tapatlas.core.simulation.scenario import simulate_city
from tapatlas.tests.benchmarks.harness import Job
from tapatlas.tests.benchmarks.prepare import is_styled, read_table

STATION_COUNT = 200
DAY_COUNT = 28


def run_simulation(case):
    with case.measure():
        result = simulate_city(
            case.output / "taps.csv",
            stations=STATION_COUNT,
            cards=case.size,
            days=DAY_COUNT,
            special=2,
            random_state=case.seed,
        )
    assert count_taps(case) == result.tap_count
    case.add_note(f"{result.tap_count:,} taps")


def get_parameters(case):
    settings = {"STATION_COUNT": STATION_COUNT, "CARD_COUNT": case.size, "DAYS": DAY_COUNT, "SEED": case.seed}
    return {
        "simulate": settings | {"OUTPUT": case.output / "taps.csv", "STATIONS": case.output / "stations.gpkg"}
    }


def check_output(case):
    assert len(read_table(case.output / "stations.gpkg")) == STATION_COUNT
    assert is_styled(case.output / "stations.gpkg")
    return f"{count_taps(case):,} taps"


def count_taps(case):
    with (case.output / "taps.csv").open("rb") as lines:
        return sum(1 for _ in lines) - 1


JOBS = [
    Job(
        "simulate",
        {"small": 20_000, "large": 400_000},
        lambda case: None,
        run_simulation,
        (),
        get_parameters,
        check_output,
    ),
]
