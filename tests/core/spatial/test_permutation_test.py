from itertools import permutations

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from tapatlas.core.exceptions import InputError
from tapatlas.core.feedback import NULL_FEEDBACK
from tapatlas.core.spatial.global_moran import compute_global_moran
from tapatlas.core.spatial.permutation_test import (
    GLOBAL_LIMITS,
    LOCAL_LIMITS,
    compute_global_p_values,
    compute_local_p_values,
    compute_weighted_local_p_values,
)
from tapatlas.tests.support.spatial import (
    create_points,
    generate_xy,
)

VALUES = np.array([0, 0, 1, 1, 2, 5, 5, 9, 3.0])


def compute_exact_p_value(statistics, observed):
    return min(2 * min((statistics >= observed - 1e-9).mean(), (statistics <= observed + 1e-9).mean()), 1)


@pytest.mark.parametrize("is_binary", [True, False])
def test_local_p_values_match_full_enumeration_with_ties(is_binary):
    rng = np.random.default_rng(0)
    matrix = np.zeros((9, 9))
    for site in range(9):
        neighbors = rng.choice(np.delete(np.arange(9), site), 1 + site % 4, replace=False)
        matrix[site, neighbors] = 1 if is_binary else rng.integers(1, 5, len(neighbors)) / 4
    expected = []
    for site, row in enumerate(matrix):
        draws = np.array(list(permutations(np.delete(VALUES, site), len(row[row > 0]))))
        expected.append(compute_exact_p_value(draws @ row[row > 0], row @ VALUES))
    compute_p_values = compute_local_p_values if is_binary else compute_weighted_local_p_values
    assert_allclose(
        compute_p_values(VALUES, sparse.csr_matrix(matrix), 199_999, 1, NULL_FEEDBACK), expected, atol=0.008
    )


def test_global_p_value_matches_full_enumeration_with_ties():
    values, matrix = VALUES[:6], np.eye(6, k=1)
    permuted = np.array(list(permutations(values)))
    expected = compute_exact_p_value((permuted @ matrix * permuted).sum(axis=1), values @ matrix @ values)
    actual = compute_global_p_values(values[:, None], sparse.csr_matrix(matrix), 99_999, 1, NULL_FEEDBACK)
    assert actual[0] == pytest.approx(expected, abs=0.004)


def test_default_permutations_grow_with_the_number_of_tests():
    assert [GLOBAL_LIMITS.select_count(None, test_count, 500) for test_count in (1, 20)] == [999, 3999]
    assert [LOCAL_LIMITS.select_count(None, test_count, 7) for test_count in (10, 300)] == [9_999, 59_999]


def test_permutations_over_the_operation_limit_are_rejected():
    frame = create_points(generate_xy(20_000), v=np.arange(20_000.0), w=np.arange(20_000.0) % 997)
    with pytest.raises(InputError, match=r"the limit is 6[0-9],[0-9]{3} permutations"):
        compute_global_moran(frame, ["v", "w"], n_neighbors=20, permutations=99_999)
