import numpy as np
import shapely

from tapatlas.core.simulation.city import make_city
from tapatlas.core.simulation.land_use import generate_points_of_interest, generate_population_grid


def test_land_use_correlates_with_type_and_location():
    city = make_city()
    stations = city.stations
    points_of_interest = generate_points_of_interest(city)
    areas = generate_population_grid(city)
    points = shapely.points(stations[["lon", "lat"]].to_numpy())
    offices = shapely.points(
        points_of_interest.loc[points_of_interest["category"] == "office", ["lon", "lat"]].to_numpy()
    )
    station, area = shapely.STRtree(areas["geometry"]).query(points, "dwithin", 0.002)
    means = (
        stations.assign(
            offices=shapely.dwithin(points[:, None], offices, 0.004).sum(axis=1),
            residents=areas["population"].iloc[area].groupby(station).mean(),
            radius=np.hypot(*city.positions.T),
        )
        .groupby("true_type")[["offices", "residents", "radius"]]
        .mean()
    )
    residential = means.loc["residential"]
    employment = means.loc["employment"]
    assert employment["offices"] > 4 * residential["offices"]
    assert residential["residents"] > 1.5 * employment["residents"]
    assert residential["radius"] > 2 * employment["radius"]
