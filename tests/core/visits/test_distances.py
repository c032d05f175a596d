import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linprog
from scipy.spatial.distance import squareform
from scipy.stats import wasserstein_distance

from tapatlas.core.exceptions import Cancelled, InputError
from tapatlas.core.feedback import NullFeedback
from tapatlas.core.visits import distances, transport
from tapatlas.core.visits.distances import JOINT_NORMS, MEASURES, compute_station_distances
from tapatlas.core.visits.distributions import build_distributions
from tapatlas.tests.support.visits import HISTOGRAM_COLUMNS, generate_histogram

station_strategy = st.dictionaries(
    st.tuples(st.integers(1, 12), st.integers(0, 30)), st.integers(1, 10_000), min_size=1, max_size=12
)


def build_histogram(stations):
    """Each station maps (visits here, visits elsewhere) to cards."""
    rows = [
        (number, here, here + elsewhere, cards)
        for number, station in enumerate(stations)
        for (here, elsewhere), cards in station.items()
    ]
    return pd.DataFrame(rows, columns=HISTOGRAM_COLUMNS)


def compute_exact_matrix(histogram, measure, weight="card"):
    return compute_station_distances(build_distributions(histogram, weight), measure, exact=True).matrix


def solve_linear_program(histogram, measure):
    """The paper's equations 3 and 4 for stations 0 and 1, solved by HiGHS."""
    first, second = (histogram[histogram["station"] == number] for number in (0, 1))
    columns = ["visits", "total"] if measure in JOINT_NORMS else ["visits"]
    steps = first[columns].to_numpy()[:, None] - second[columns].to_numpy()
    sent = np.kron(np.eye(len(first)), np.ones(len(second)))
    received = np.kron(np.ones(len(first)), np.eye(len(second)))
    # Whole numbers keep the solver's tolerances out of the result.
    totals = first["cards"].sum(), second["cards"].sum()
    amounts = np.concatenate([first["cards"] * totals[1], second["cards"] * totals[0]])
    costs = np.linalg.norm(steps, JOINT_NORMS.get(measure, 1), axis=2).ravel()
    return linprog(costs, A_eq=np.vstack([sent, received]), b_eq=amounts).fun / np.prod(totals)


@pytest.mark.parametrize("measure", MEASURES)
@given(stations=st.lists(station_strategy, min_size=2, max_size=2))
def test_distances_match_linear_program(measure, stations):
    histogram = build_histogram(stations)
    assert compute_exact_matrix(histogram, measure)[0, 1] == pytest.approx(
        solve_linear_program(histogram, measure), abs=1e-9
    )


@pytest.mark.parametrize("measure", MEASURES)
def test_distances_match_linear_program_with_shared_support(measure):
    histogram = generate_histogram(2, 400, 20, seed=3)
    assert compute_exact_matrix(histogram, measure)[0, 1] == pytest.approx(
        solve_linear_program(histogram, measure), abs=1e-9
    )


@pytest.mark.parametrize("measure", MEASURES)
@given(stations=st.lists(station_strategy, min_size=3, max_size=5))
def test_distances_satisfy_metric_axioms(measure, stations):
    matrix = compute_exact_matrix(build_histogram(stations), measure)
    # With the stations reversed, each pair is solved from its other end.
    np.testing.assert_allclose(
        compute_exact_matrix(build_histogram(stations[::-1]), measure)[::-1, ::-1], matrix, atol=1e-9
    )
    assert (matrix[:, None, :] <= matrix[:, :, None] + matrix[None] + 1e-9).all()


@pytest.mark.parametrize("weight", ["card", "visit"])
def test_distances_match_scipy_in_one_dimension(weight):
    histogram = generate_histogram(2, 500, 60, seed=1)
    first, second = (histogram[histogram["station"] == number] for number in (0, 1))
    weights = [rows["cards"] * rows["visits"] ** int(weight == "visit") for rows in (first, second)]
    expected = wasserstein_distance(first["visits"], second["visits"], *weights)
    assert compute_exact_matrix(histogram, "visits", weight)[0, 1] == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(("measure", "expected"), [("visits", 3), ("joint_l1", 7), ("joint_l2", 5)])
def test_distances_use_unsquared_cost(measure, expected):
    histogram = pd.DataFrame([(0, 1, 6, 10), (1, 4, 10, 3)], columns=HISTOGRAM_COLUMNS)
    assert compute_exact_matrix(histogram, measure)[0, 1] == pytest.approx(expected)


@pytest.mark.parametrize("measure", MEASURES)
def test_distances_ignore_station_size(measure):
    small = {(1, 0): 1, (3, 9): 2, (8, 2): 7}
    large = {cell: 13 * cards for cell, cards in small.items()}
    assert compute_exact_matrix(build_histogram([small, large]), measure)[0, 1] == pytest.approx(0, abs=1e-12)


@pytest.mark.filterwarnings("ignore:numItermax")
def test_distances_raise_at_pivot_limit(monkeypatch):
    monkeypatch.setattr(transport, "MAX_PIVOTS", 5)
    with pytest.raises(InputError, match="solver stopped"):
        compute_exact_matrix(generate_histogram(3, 500, 40, seed=1), "joint_l1")


def test_distances_are_exact_for_small_problems():
    histogram = generate_histogram(6, 2000, 60, seed=1)
    actual = compute_station_distances(build_distributions(histogram), "joint_l2")
    assert actual.error is None
    np.testing.assert_array_equal(actual.matrix, compute_exact_matrix(histogram, "joint_l2"))


def test_distances_reject_large_support_if_exact(monkeypatch):
    monkeypatch.setattr(distances, "MAX_SUPPORT_SIZE", 50)
    with pytest.raises(InputError, match="Switch `exact` off"):
        compute_exact_matrix(generate_histogram(3, 500, 40, seed=1), "joint_l1")


def test_distances_stop_on_cancellation(monkeypatch):
    solved, solve = [], transport.solve_transport
    monkeypatch.setattr(transport, "solve_transport", lambda *problem: solved.append(1) or solve(*problem))

    class CancellingFeedback(NullFeedback):
        def set_progress(self, fraction):
            raise Cancelled

    with pytest.raises(Cancelled):
        compute_station_distances(
            build_distributions(generate_histogram(100, 2000, 80, 1)),
            "joint_l1",
            exact=True,
            feedback=CancellingFeedback(),
        )
    assert len(solved) < len(squareform(np.zeros((100, 100)))) / 2
