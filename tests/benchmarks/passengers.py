"""Passenger patterns: the Gaussian EM against scikit-learn, the three tools, and the paper's size."""

import pickle
import time
import warnings

import duckdb
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture

from tapatlas.core.clustering.mixture import MixtureSolver
from tapatlas.core.clustering.mixture_data import deduplicate_rows
from tapatlas.core.clustering.mixture_families import GaussianFamily
from tapatlas.core.feedback import NullFeedback
from tapatlas.core.passengers.boardings import map_passenger_patterns
from tapatlas.core.passengers.change import track_passenger_change
from tapatlas.core.passengers.model import fit_patterns
from tapatlas.core.passengers.options import DEFAULT_SEARCH_SIZE
from tapatlas.core.passengers.patterns import find_passenger_patterns
from tapatlas.core.simulation.export import write_taps
from tapatlas.tests.benchmarks.harness import Job, Peer, get_peak_bytes, get_real_data_path
from tapatlas.tests.benchmarks.prepare import is_styled, read_table, write_layer
from tapatlas.tests.support.passengers import (
    count_hourly_entries,
    init_gaussian_parameters,
    load_transdev_counts,
    simulate_travel,
)

PATTERNS, ITERATIONS, YEARS = 7, 30, 7
MAX_BYTES = 4e9


class LatencyFeedback(NullFeedback):
    """Finds the longest wait that a press of Cancel would have met."""

    def __init__(self):
        self.last, self.max_interval = time.perf_counter(), 0.0

    def set_progress(self, fraction):
        now = time.perf_counter()
        self.last, self.max_interval = now, max(self.max_interval, now - self.last)


def store_counts(case, counts):
    sparse.save_npz(case.inputs / "counts.npz", counts, compressed=False)
    start = init_gaussian_parameters(counts[:50_000].toarray(), PATTERNS, np.random.default_rng(case.seed))
    (case.inputs / "start.pickle").write_bytes(pickle.dumps(start))


def load_counts(case):
    return sparse.load_npz(case.inputs / "counts.npz"), *pd.read_pickle(case.inputs / "start.pickle")


def prepare_week(case):
    store_counts(
        case, count_hourly_entries(simulate_travel(case.size, PATTERNS, seed=case.seed).all_taps())[0]
    )


def prepare_transdev(case):
    store_counts(case, load_transdev_counts(get_real_data_path("transdev")))


def run_sparse_em(case):
    counts, statistics, _ = load_counts(case)
    with case.measure():
        rows, inverse = deduplicate_rows(counts)
        mixture = MixtureSolver(GaussianFamily(rows), rows)
        fit = mixture.run_em(statistics, 0, ITERATIONS)
        labels = mixture.predict_labels(fit.weights, fit.components)[0][inverse]
    case.add_note(
        f"K = {PATTERNS}, {ITERATIONS} iterations, {len(rows) / len(inverse):.0%} of the rows distinct"
    )
    return fit.weights, fit.components.means.T, fit.components.dispersion.T, labels


def run_dense_em(case):
    counts, _, settings = load_counts(case)
    dense, model = counts.toarray().astype(float), GaussianMixture(max_iter=ITERATIONS, **settings)
    warnings.simplefilter("ignore", ConvergenceWarning)
    with case.measure():
        labels = model.fit_predict(dense)
    return model.weights_, model.means_, model.covariances_, labels


def run_seeds(case):
    rows, inverse = deduplicate_rows(load_counts(case)[0])
    with case.measure():
        labels = [
            fit_patterns(rows, PATTERNS, random_state=seed).labels[inverse] for seed in range(case.size)
        ]
    min_agreement = min(
        adjusted_rand_score(one, other) for index, one in enumerate(labels) for other in labels[:index]
    )
    largest = max(np.bincount(one).max() / len(one) for one in labels)
    case.add_note(
        f"{case.size} seeds agree at {min_agreement:.3f} or more; the largest pattern has {largest:.0%}"
    )
    assert min_agreement >= 0.95 and largest <= 0.5


def run_search(case, cards):
    rows, _ = deduplicate_rows(load_counts(case)[0])
    with case.measure():
        fit = fit_patterns(rows, n_init=1, search_size=cards, random_state=case.seed)
    case.add_note(f"K = {fit.replication.n_clusters} from {cards:,} cards")
    return fit.replication.n_clusters


def run_sampled_search(case):
    return run_search(case, DEFAULT_SEARCH_SIZE)


def run_full_search(case):
    return run_search(case, case.size)


def prepare_years(case):
    """One week in each of seven years, as in the paper. The size counts card-weeks."""
    travel = simulate_travel(case.size // YEARS, 5, years=YEARS, seed=case.seed, switching=0.1)
    write_taps(travel, case.inputs / "taps.parquet")
    write_layer(travel.city.stations[["station", "lon", "lat"]], case.inputs / "stations.geojson")
    travel.city.stations.to_pickle(case.inputs / "stations.pickle")


def run_patterns(case):
    latency = LatencyFeedback()
    with case.measure():
        result = find_passenger_patterns(
            case.inputs / "taps.parquet", case.output / "cards.parquet", period="year", feedback=latency
        )
    case.add_note(
        f"K = {len(result.patterns)} of 2..30; at most {latency.max_interval:.1f} s between looks at Cancel"
    )
    assert count_stored_cards(case) == result.patterns["cards"].sum() == case.size // YEARS * YEARS
    assert get_peak_bytes() < MAX_BYTES


def run_all_tools(case):
    run_patterns(case)
    taps, cards = case.inputs / "taps.parquet", case.output / "cards.parquet"
    with case.measure():
        features = map_passenger_patterns(
            pd.read_pickle(case.inputs / "stations.pickle"), taps, cards, station_field="station"
        ).features
        change = track_passenger_change(taps, cards)
    check_trips(case, features, change.table)
    assert change.comparison.is_significant


def build_algorithm_parameters(case):
    files, output = (
        {"TAPS": case.inputs / "taps.parquet", "CARDS": case.output / "cards.parquet"},
        case.output,
    )
    return {
        "clusterpassengers": files
        | {"PERIOD": 1, "PROFILES": output / "profiles.gpkg", "REPORT": output / "patterns.html"},
        "passengermap": files | {"STATIONS": case.inputs / "stations.geojson", "OUTPUT": output / "map.gpkg"},
        "passengerchange": files
        | {
            "OUTPUT": output / "change.gpkg",
            "TRANSITIONS": output / "moves.gpkg",
            "REPORT": output / "change.html",
        },
    }


def check_output(case):
    change = read_table(case.output / "change.gpkg")
    check_trips(case, read_table(case.output / "map.gpkg"), change)
    assert count_stored_cards(case) == change["cards"].sum() == case.size // YEARS * YEARS
    assert is_styled(case.output / "map.gpkg")
    assert "Riders changed their habits" in (case.output / "change.html").read_text()
    return f"K = {change['cluster'].max()}"


def check_trips(case, features, change):
    entries = duckdb.read_parquet(str(case.inputs / "taps.parquet")).filter("entry").shape[0]
    assert round((features["boardings"] * features["days"]).sum()) == change["trips"].sum() == entries


def count_stored_cards(case):
    return duckdb.read_parquet(str(case.output / "cards.parquet")).filter("cluster > 0").shape[0]


SCIKIT_LEARN = [Peer("scikit-learn GaussianMixture", run_dense_em)]
JOBS = [
    Job("mixture-week", {"small": 100_000, "large": 1_000_000}, prepare_week, run_sparse_em, SCIKIT_LEARN),
    Job("mixture-transdev", {"small": 47_757}, prepare_transdev, run_sparse_em, SCIKIT_LEARN),
    Job("patterns-seeds", {"small": 2, "large": 5}, prepare_transdev, run_seeds),
    Job(
        "patterns-search",
        {"large": 1_000_000},
        prepare_week,
        run_sampled_search,
        [Peer("the search on every card", run_full_search)],
    ),
    Job(
        "passenger-tools",
        {"small": 21_000, "large": 1_400_000},
        prepare_years,
        run_all_tools,
        (),
        build_algorithm_parameters,
        check_output,
    ),
    Job("clusterpassengers", {"full": 19_000_000}, prepare_years, run_patterns),
]
