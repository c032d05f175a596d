"""Cards' weeks for the tests and benchmarks of the passenger analyses, counted without the SQL."""

import numpy as np
import pandas as pd
from scipy import sparse

from tapatlas.core.constants import DAY_START_MINUTES, WEEKDAY_NAMES
from tapatlas.core.database import open_database
from tapatlas.core.simulation.cards import Riders
from tapatlas.core.simulation.city import make_city
from tapatlas.core.simulation.days import make_calendar
from tapatlas.core.simulation.travel import Travel
from tapatlas.core.taps.tap_file import TapFile, write_tap_file


def simulate_travel(cards, patterns=5, days=7, years=1, seed=1, **riders):
    city = make_city(30, seed=seed)
    return Travel(city, make_calendar(city, days, periods=years), Riders(cards, patterns, **riders))


def count_hourly_entries(taps):
    """Each card's entries by hour of the week, and the cards in that order."""
    entries = taps[taps["entry"]]
    weekday = (entries["time"] - pd.Timedelta(minutes=DAY_START_MINUTES)).dt.day_of_week
    rows, cards = pd.factorize(entries["card"], sort=True)
    hours = (24 * weekday + entries["time"].dt.hour).to_numpy()
    return sparse.csr_matrix((np.ones(len(rows), np.int32), (rows, hours)), (len(cards), 168)), cards


def load_transdev_counts(directory):
    table = pd.read_csv(directory / "cards-by-weekday-hour.csv.gz")
    hours = [f"{day}{hour:02d}" for day in WEEKDAY_NAMES for hour in range(24)]
    return sparse.csr_matrix(table.reindex(columns=hours, fill_value=0).to_numpy(np.int32))


def write_test_taps(taps, path, day_start=DAY_START_MINUTES):
    """Store a frame with `card`, `station`, `entry` and `time`, and perhaps `riders` and `duration`."""
    frame = taps.assign(
        time=pd.to_datetime(taps["time"]),
        riders=taps.get("riders", 1.0),
        duration=taps.get("duration", np.nan),
    )
    with open_database() as database:
        database.connection.register("taps", frame)
        write_tap_file(database, "SELECT * FROM taps", TapFile(path, day_start=day_start))
    return path


def init_gaussian_parameters(dense, count, rng):
    """One start for both EMs, halfway from a random row to the mean: our sums, scikit-learn's settings."""
    means = (dense[rng.choice(len(dense), count, replace=False)] + dense.mean(axis=0)) / 2
    variances = np.tile(dense.var(axis=0), (count, 1))
    statistics = np.vstack([np.ones(count), means.T, (variances + means**2 - means).T])
    settings = {
        "n_components": count,
        "covariance_type": "diag",
        "reg_covar": 1 / 12,
        "weights_init": np.full(count, 1 / count),
        "means_init": means,
        "precisions_init": 1 / (variances + 1 / 12),
        "tol": 0,
    }
    return statistics, settings


# Days of the week, and the hours out and back.
HABITS = {
    "Commuters": (range(5), (8, 18)),
    "Early commuters": (range(5), (6, 15)),
    "Weekend riders": ((5, 6), (11, 17)),
    "Night owls": (range(7), (21, 23)),
}


def generate_habit_taps(cards, habit, monday, station="A", weeks=1, minutes=20):
    """Both taps of every trip, for cards that keep a habit of `HABITS` without fail."""
    days, hours = HABITS[habit]
    offsets = [24 * (7 * week + day) + hour for week in range(weeks) for day in days for hour in hours]
    times = pd.DataFrame({"time": pd.Timestamp(monday) + pd.to_timedelta(offsets, "h")})
    entries = pd.DataFrame({"card": [f"card-{card}" for card in cards]}).merge(times, how="cross")
    exits = entries.assign(time=entries["time"] + pd.Timedelta(minutes=minutes), station="Z", entry=False)
    return pd.concat([entries.assign(station=station, entry=True), exits], ignore_index=True)


def generate_two_years():
    """60 commuters at A and 30 weekend riders at B. A year on, 20 commuters ride at weekends, 10 have gone,
    and 5 are new; and the commute takes 30 minutes."""
    return pd.concat(
        [
            generate_habit_taps(range(60), "Commuters", "2024-03-04", weeks=2),
            generate_habit_taps(range(60, 90), "Weekend riders", "2024-03-04", "B", 2, 10),
            generate_habit_taps(
                [*range(30), *range(100, 105)], "Commuters", "2025-03-03", weeks=2, minutes=30
            ),
            generate_habit_taps([*range(30, 50), *range(60, 90)], "Weekend riders", "2025-03-03", "B", 2, 10),
        ],
        ignore_index=True,
    )


def create_entries(times, card="x"):
    return pd.DataFrame({"card": card, "station": "A", "entry": True, "time": pd.to_datetime(times)})
