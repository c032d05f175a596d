import pandas as pd
import pytest
from sklearn.metrics import calinski_harabasz_score

from tapatlas.core.clustering.mixture import MixtureSolver
from tapatlas.core.clustering.mixture_data import deduplicate_rows
from tapatlas.core.clustering.mixture_families import GaussianFamily
from tapatlas.core.passengers.model import fit_patterns
from tapatlas.core.passengers.pareto import (
    compute_calinski_harabasz,
    compute_pareto_front,
    find_pareto_compromises,
)
from tapatlas.tests.support.passengers import count_hourly_entries, simulate_travel


def test_pareto_front_matches_worked_example():
    # 2 has the worst AIC and 8 the worst CH. 6 is beaten by 5. 3, 4, 5 and 7 score 1, 1.45, 1.06, 1.
    aic = pd.Series([900, 200, 120, 110, 115, 100, 90], range(2, 9))
    ch = 1 / pd.Series([0.5, 1, 2, 6, 7, 11, 50], range(2, 9))
    front = compute_pareto_front(aic, ch)
    assert list(front.index[front["on_front"]]) == [3, 4, 5, 7]
    assert list(front.loc[4, ["scaled_aic", "scaled_ch"]]) == pytest.approx([0.2, 0.1])
    assert find_pareto_compromises(front) == [4]
    assert find_pareto_compromises(front.drop([4, 5])) == [3, 7]


def test_calinski_harabasz_matches_scikit_learn():
    counts, _ = count_hourly_entries(simulate_travel(1000).all_taps())
    rows, inverse = deduplicate_rows(counts)
    fit = fit_patterns(rows, 3, method="gaussian", n_init=1)
    expected = calinski_harabasz_score(counts.toarray(), fit.labels[inverse])
    assert compute_calinski_harabasz(
        MixtureSolver(GaussianFamily(rows), rows), [fit.mixture]
    ) == pytest.approx([expected])
