"""Choices, defaults and limits of the spatial tools. Imports nothing heavy, so dialogs load at once."""

from ..options import check_range

# Each tuple is in the order of the Processing enum that selects from it.
WEIGHTS_METHODS = ("knn", "distance_band", "contiguity", "lines")
READ_AS_MODES = ("auto", "quantity", "types")
GROUPING_MODES = ("auto", "always", "never")
OVERLAP_MODES = ("shared", "split")
DECAY_MODES = ("none", "linear", "exponential")
CORRECTIONS = ("fdr", "none")
MODELS = ("auto", "ols", "error", "lag")
UNUSED_OPTION_MESSAGE = "`{}` has no effect with this choice of `weights`."

DEFAULT_RADIUS = 500.0
DEFAULT_N_NEIGHBORS = 6
DEFAULT_LINE_DISTANCE = 250.0
DEFAULT_SIGNIFICANCE = 0.05

MIN_RADIUS, MAX_RADIUS = 1.0, 50_000.0
MAX_STREET_RADIUS = 5_000.0
MIN_SIGNIFICANCE, MAX_SIGNIFICANCE = 0.0001, 0.5
MAX_DISTANCE = 20_000_000
MAX_LINE_DISTANCE = 10_000
MAX_FEATURES = 100_000
MAX_REGRESSION_FEATURES = 25_000
MAX_NEIGHBORS = 500
MAX_NEIGHBOR_PAIRS = 5_000_000  # non-zero weights
MAX_REGRESSION_NEIGHBOR_PAIRS = 500_000
MAX_TYPES = 50
MIN_PERMUTATIONS = 99
MAX_GLOBAL_PERMUTATIONS = 99_999
MAX_LOCAL_PERMUTATIONS = 9_999_999
# Each takes about a minute of CPU time.
MAX_GLOBAL_OPERATIONS = 50_000_000_000  # permutations * variables * neighbour pairs
MAX_LOCAL_OPERATIONS = 2_000_000_000  # permutations * types * maximum cardinality


def check_significance(significance: float) -> None:
    check_range("significance", significance, MIN_SIGNIFICANCE, MAX_SIGNIFICANCE)
