import numpy as np
import pytest
from scipy.spatial.distance import squareform
from sklearn.metrics import adjusted_rand_score

from tapatlas.core.feedback import RecordingFeedback
from tapatlas.core.visits import approximation, distances
from tapatlas.core.visits.approximation import compute_lower_bounds, iter_refined_meshes
from tapatlas.core.visits.distances import JOINT_NORMS, compute_station_distances
from tapatlas.core.visits.distributions import build_distributions
from tapatlas.core.visits.model_selection import fit_hierarchy
from tapatlas.tests.support.visits import generate_histogram


@pytest.fixture(scope="module")
def stations():
    return build_distributions(generate_histogram(32, 20_000, 12, seed=1))


@pytest.fixture(scope="module", params=["joint_l1", "joint_l2"])
def measure(request):
    return request.param


@pytest.fixture(scope="module")
def exact(stations, measure):
    return compute_station_distances(stations, measure, exact=True).matrix


@pytest.fixture(autouse=True)
def _force_approximation(monkeypatch):
    monkeypatch.setattr(distances, "MAX_EXACT_COST", 0)
    for module in ("distances", "approximation"):
        monkeypatch.setattr(f"tapatlas.core.visits.{module}.MIN_KNOTS", 100)


def compute_max_error(actual, exact):
    return np.abs(actual.matrix - exact).max() / np.median(squareform(exact))


def test_approximation_is_within_tolerance_and_preserves_clusters(stations, measure, exact):
    actual = compute_station_distances(stations, measure)
    assert actual.error.solved_pair_count < len(squareform(exact)) / 2
    assert 0 < actual.error.mean_error < actual.error.max_error < 0.01
    assert 0 < compute_max_error(actual, exact) <= 0.01
    assert adjusted_rand_score(fit_hierarchy(actual.matrix).labels, fit_hierarchy(exact).labels) == 1
    np.testing.assert_array_equal(compute_station_distances(stations, measure).matrix, actual.matrix)


def test_approximation_rejects_mesh_that_fails_holdout(stations, measure, exact, monkeypatch):
    monkeypatch.setattr(approximation.DistanceApproximator, "is_mesh_accurate", lambda *_: True)
    monkeypatch.setattr(approximation, "MAX_ERROR_TOLERANCE", 1e-6)
    actual = compute_station_distances(stations, measure, feedback=(log := RecordingFeedback()))
    assert "finer mesh" in log.infos[0]
    assert compute_max_error(actual, exact) < 1e-6


def test_approximation_uses_reference_mesh_for_large_support(stations, measure, exact, monkeypatch):
    monkeypatch.setattr(distances, "MAX_SUPPORT_SIZE", 100)
    monkeypatch.setattr(distances, "REFERENCE_KNOTS", 400)
    actual = compute_station_distances(stations, measure)
    assert actual.error.reference_is_mesh
    assert compute_max_error(actual, exact) <= 0.01


def test_approximation_is_skipped_for_few_stations(stations, measure, exact):
    actual = compute_station_distances(stations.take(np.arange(8)), measure)
    assert actual.error is None
    np.testing.assert_allclose(actual.matrix, exact[:8, :8], atol=1e-9)


def test_lower_bounds_do_not_exceed_distances(stations, measure, exact):
    pairs = np.column_stack(np.triu_indices(len(stations), 1))
    assert (
        compute_lower_bounds(stations, JOINT_NORMS[measure], pairs, RecordingFeedback())
        <= squareform(exact) + 1e-9
    ).all()


@pytest.mark.parametrize("one_visit_each", [False, True])
def test_mesh_preserves_mass_and_mean(one_visit_each):
    histogram = generate_histogram(3, 3000, 500, seed=2)
    stations = build_distributions(histogram.assign(visits=1) if one_visit_each else histogram)
    for mesh in iter_refined_meshes(stations, 150):
        coarse = mesh.project_distributions(stations)
        np.testing.assert_allclose(coarse.mass.sum(axis=1), 1)
        np.testing.assert_allclose(coarse.mass @ coarse.points, stations.mass @ stations.points)
