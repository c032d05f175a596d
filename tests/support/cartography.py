"""Simulated networks for tests of maps."""

import numpy as np
import pandas as pd

CENTER = np.array([10.0, 50.0])
KM_PER_DEGREE = np.array([71.7, 111.2])  # at latitude 50


def make_network(core_count=80, suburb_count=200, seed=0):
    """A busy core within about 3 km of `CENTER`, in suburbs 50 km across. "Stop 0" is the busiest."""
    generator = np.random.default_rng(seed)
    xy = np.vstack([generator.normal(0, 1.5, (core_count, 2)), generator.uniform(-25, 25, (suburb_count, 2))])
    lon, lat = (CENTER + xy / KM_PER_DEGREE).T
    count = len(xy)
    return pd.DataFrame(
        {
            "lon": lon,
            "lat": lat,
            "name": [f"Stop {index}" for index in range(count)],
            "size": np.geomspace(90_000, 500, count).round(),
        }
    )


def add_stray(network):
    """Swap the coordinates of the last stop."""
    network = network.copy()
    network.loc[network.index[-1], ["lon", "lat"]] = network.iloc[-1][["lat", "lon"]].to_numpy(float)
    return network
