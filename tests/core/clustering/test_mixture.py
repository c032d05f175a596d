import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse, stats
from sklearn.mixture import GaussianMixture

from tapatlas.core.clustering import mixture_data
from tapatlas.core.clustering.mixture import MixtureSolver
from tapatlas.core.clustering.mixture_data import deduplicate_rows
from tapatlas.core.clustering.mixture_families import (
    ColumnGrouping,
    ComponentParameters,
    CountFamily,
    GaussianFamily,
)
from tapatlas.tests.support.passengers import count_hourly_entries, init_gaussian_parameters, simulate_travel


@pytest.mark.filterwarnings("ignore:Best performing initialization did not converge")
@pytest.mark.parametrize(
    ("count", "iterations", "cards", "outlier_count"),
    [(2, 1, 500, 0), (7, 25, 20_000, 0), (3, 3, 20_000, 90)],
)
def test_gaussian_em_matches_scikit_learn(count, iterations, cards, outlier_count):
    integer_counts = count_hourly_entries(simulate_travel(cards).all_taps())[0].toarray()
    integer_counts[:2, [8, 60, 131]] += outlier_count  # rows that no component explains
    counts, dense = sparse.csr_matrix(integer_counts), integer_counts.astype(float)
    statistics, settings = init_gaussian_parameters(dense, count, np.random.default_rng(0))
    reference = GaussianMixture(max_iter=iterations, **settings).fit(dense)

    rows, inverse = deduplicate_rows(counts)
    mixture = MixtureSolver(GaussianFamily(rows), rows)
    actual_fit = mixture.run_em(statistics, 0, iterations)
    labels, certainty = mixture.predict_labels(actual_fit.weights, actual_fit.components)

    assert len(rows) < len(dense)
    np.testing.assert_allclose(actual_fit.weights, reference.weights_, rtol=1e-9)
    np.testing.assert_allclose(actual_fit.components.means.T, reference.means_, atol=1e-10)
    np.testing.assert_allclose(actual_fit.components.dispersion.T, reference.covariances_, atol=1e-10)
    assert actual_fit.log_likelihood == pytest.approx(reference.score(dense) * len(dense), rel=1e-11)
    assert actual_fit.aic == pytest.approx(reference.aic(dense), rel=1e-11)
    np.testing.assert_array_equal(labels[inverse], reference.predict(dense))
    np.testing.assert_allclose(certainty[inverse], reference.predict_proba(dense).max(axis=1), atol=1e-6)


def test_count_density_matches_scipy_distributions():
    dense = np.array([[1, 0, 0, 0], [2, 1, 0, 3], [0, 0, 4, 1], [5, 5, 5, 5]])
    means, shape, concentration, exposure = np.array([0.5, 0.2, 1.0, 0.3]), 2.5, 6.0, 3.0
    categories = np.array([0, 0, 1, 1])
    rows, inverse = deduplicate_rows(sparse.csr_matrix(dense), np.zeros(4, int), np.full((1, 4), exposure))
    family = CountFamily(rows, [ColumnGrouping(categories, 0.1)])
    terms = family.compute_coefficients(
        ComponentParameters(means[:, None], np.array([[shape], [0], [concentration]]))
    )

    total = stats.nbinom(shape, shape / (shape + exposure * means.sum()))
    proportions = np.bincount(categories, means) / means.sum()
    for counts, row_index in zip(dense, inverse, strict=True):
        by_category = np.bincount(categories, counts).astype(int)
        expected = total.pmf(counts.sum()) / total.sf(0)
        expected *= stats.dirichlet_multinomial.pmf(by_category, concentration * proportions, counts.sum())
        for category in np.flatnonzero(by_category):
            selected = means[categories == category]
            expected *= stats.multinomial.pmf(
                counts[categories == category], by_category[category], selected / selected.sum()
            )
        row = rows.take([row_index])
        assert (family.build_features(row) @ terms[1:]).item() + family.compute_log_constant(
            row
        ) == pytest.approx(np.log(expected))


@given(arrays(np.int32, st.tuples(st.integers(1, 60), st.just(3)), elements=st.integers(0, 2)), st.randoms())
def test_deduplicate_rows_is_lossless_and_order_independent(dense, random):
    rows, inverse = deduplicate_rows(sparse.csr_matrix(dense))
    np.testing.assert_array_equal(rows.counts.toarray()[inverse], dense)
    assert sorted(rows.weights) == sorted(np.unique(dense, axis=0, return_counts=True)[1])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(mixture_data, "CHUNK_ROWS", 7)
        shuffled, _ = deduplicate_rows(sparse.csr_matrix(dense[random.sample(range(len(dense)), len(dense))]))
    np.testing.assert_array_equal(shuffled.counts.toarray(), rows.counts.toarray())
