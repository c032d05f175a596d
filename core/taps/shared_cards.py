"""The trip limit above which a card is treated as shared, or as a placeholder for paper tickets."""

MAX_TRIPS_PER_DAY = 20  # mean over the period
MIN_PERIOD_DAYS = 7  # shorter periods get this many days' allowance, as one rider can exceed the mean briefly


def get_max_trips(day_count: int) -> int:
    return MAX_TRIPS_PER_DAY * max(day_count, MIN_PERIOD_DAYS)
