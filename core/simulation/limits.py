"""The minimum and maximum of each simulation setting. Imports nothing, so the dialog loads quickly."""

STATION_RANGE = (10, 5000)
TYPE_RANGE = (1, 7)
SPECIAL_RANGE = (0, 6)
CARD_RANGE = (1, 1_000_000_000)
PATTERN_RANGE = (1, 7)
DAY_RANGE = (1, 3660)
PERIOD_RANGE = (1, 30)
