import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from tapatlas.core.clustering.priors import (
    Prototypes,
    Rejection,
    compute_contrasts,
    compute_separation,
    find_separated_groups,
    fit_soft_kmeans,
    select_priors,
)
from tapatlas.tests.support.clustering import make_blobs

LINE = Prototypes(np.array([[-4.0], [4], [0]]))


def make_line(size=200, half_length=5):
    points = np.random.default_rng(0).normal(0, 0.1, (size, 3))
    points[:, 0] = np.linspace(-half_length, half_length, size)
    return points


def select_noiseless(points, prototypes=LINE, n_clusters=None):
    return select_priors(points, np.zeros((2, *points.shape)), prototypes, n_clusters)


def list_prototypes(selection):
    return [prior.prototype for prior in selection.priors]


def test_separation_gives_distance_and_standard_deviation():
    first, second = np.random.default_rng(0).normal(size=(2, 2000, 5))
    assert compute_separation(first, second + 7 * np.eye(5)[0]) == pytest.approx((7, 1), rel=0.05)


def test_separation_is_low_for_random_sets_in_high_dimensions():
    distance, spread = compute_separation(*np.random.default_rng(0).normal(size=(2, 6, 300)))
    assert distance < 2 * spread


def test_separated_groups_exclude_isolated_samples():
    data, expected = make_blobs((30, 20, 5), 6)
    labels = find_separated_groups(np.vstack([data, np.full(6, 500)]))
    assert adjusted_rand_score(expected, labels[:-1]) == 1
    assert labels[-1] == -1


@pytest.mark.parametrize("seed", range(5))
def test_separated_groups_do_not_divide_a_uniform_cloud(seed):
    assert find_separated_groups(np.random.default_rng(seed).uniform(size=(80, 3)) * [8, 1, 1]).max() == 0


def test_soft_kmeans_downweights_distant_samples():
    points = np.vstack([make_blobs((20, 20), 2)[0], [[300, 0]]])
    np.testing.assert_allclose(fit_soft_kmeans(points, 10 * np.eye(2)), 10 * np.eye(2), atol=1)


@pytest.mark.parametrize(("true_distance", "low", "high"), [(0, -1, 0.2), (8, 7, 8.2)])
def test_contrast_excludes_noise(true_distance, low, high):
    noise = np.random.default_rng(0).normal(0, 1.5, (9, 1000, 1))
    points = noise[0] + true_distance * (np.arange(1000)[:, None] % 2 - 0.5)
    assert low < compute_contrasts(points, noise[1:], np.array([[-2.0], [2]]))[0, 1] < high


def test_prototypes_divide_a_continuum_but_not_a_compact_group():
    assert list_prototypes(select_noiseless(make_line())) == [0, 1, 2]
    assert list_prototypes(select_noiseless(make_line(half_length=2.5))) == [None]


def test_noise_is_not_a_continuum():
    noise = np.random.default_rng(0).normal(0, 3, (9, 300, 2))
    assert select_priors(noise[0], noise[1:], LINE).n_supported == 1


@pytest.mark.parametrize(("position", "expected"), [(20, Rejection.SIZE), (10.2, Rejection.CONTRAST)])
def test_unsupported_prototype_is_rejected(position, expected):
    points = np.vstack([make_line(), make_line(60, 0.5) + 10 * np.eye(3)[0]])
    selection = select_noiseless(points, Prototypes(np.vstack([LINE.coordinates, [9.8], [position]])))
    assert list_prototypes(selection) == [0, 1, 2, 3]
    assert selection.rejections == {4: expected}


@pytest.mark.parametrize(("n_primary", "is_used"), [(4, True), (5, False)])
def test_optional_prototype_is_used_below_five_clusters(n_primary, is_used):
    coordinates = np.append([-10, 10, -6, 6, 2][:n_primary], -2.0)[:, None]
    selection = select_noiseless(make_line(half_length=12), Prototypes(coordinates, n_optional=1))
    assert (n_primary in list_prototypes(selection)) == is_used


def test_group_is_found_where_the_leading_features_do_not_show_it():
    points = make_line()
    points[5::20, 1] += 2
    selection = select_noiseless(points)
    assert list_prototypes(selection) == [0, 1, 2, None]
    assert selection.centroids[-1, 1] == pytest.approx(2, abs=0.2)


@pytest.mark.parametrize(("offset", "expected"), [(0, 2), (5, 3)])
def test_small_group_midway_between_two_others_is_no_cluster(offset, expected):
    centers = np.repeat([[-8, 0], [8, 0], [0, offset]], [40, 40, 8], axis=0)
    assert select_noiseless(np.random.default_rng(0).normal(centers, 0.3)).n_supported == expected


@pytest.mark.parametrize("n_clusters", [2, 3, 6])
def test_requested_count_is_met(n_clusters):
    for points in (make_line(), make_blobs((20, 20, 20), 3)[0]):
        selection = select_noiseless(points, n_clusters=n_clusters)
        assert (len(selection.priors), selection.n_supported) == (n_clusters, 3)
