"""Option values and defaults that the passenger analyses share with their dialogs. Imports nothing."""

PERIODS = ("all", "year", "month", "week", "automatic")
METHODS = ("counts", "gaussian")
SELECTIONS = ("replication", "published")
MAX_CLUSTERS = 30
DEFAULT_N_INIT = 6
DEFAULT_SEARCH_SIZE = 50_000
DEFAULT_MAX_TRIP_MINUTES = 240
