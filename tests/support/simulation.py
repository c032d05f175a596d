"""Helpers shared by the simulator tests."""

import numpy as np
import pandas as pd
from sklearn.metrics import pairwise_distances

from tapatlas.core.simulation.city import make_city
from tapatlas.core.simulation.counts import simulate_flows
from tapatlas.core.simulation.days import make_calendar
from tapatlas.core.simulation.travel import Travel


def compute_profiles(city, calendar=None):
    """Return the square roots of each station's shares by day type, hour and direction."""
    flows = simulate_flows(city, calendar)
    sums = flows.groupby(["station", "day_type", "time"], observed=True)[["entries", "exits"]].sum()
    table = sums.unstack([1, 2]).loc[city.stations["station"]].to_numpy()
    return np.sqrt(table / table.sum(axis=1, keepdims=True))


def compute_type_distances(city, profiles):
    core = (city.stations["true_kind"] == "core").to_numpy()
    centroids = pd.DataFrame(profiles[core]).groupby(city.stations["true_type"].to_numpy()[core]).mean()
    return pd.DataFrame(pairwise_distances(profiles, centroids), columns=centroids.index)


def make_travel(riders, days=7, city=None, **calendar):
    city = city or make_city(30, 3)
    return Travel(city, make_calendar(city, days, **calendar), riders)


def sort_taps(taps):
    taps = taps.astype({"card": int, "station": object, "entry": bool, "time": "datetime64[s]"})
    return taps[["card", "station", "entry", "time"]].sort_values(["card", "time"], ignore_index=True)
