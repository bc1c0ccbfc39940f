from collections import Counter

import numpy as np
import pytest
from scipy import stats

from gpuboost.backend import choose_device
from gpuboost.data.cutting import shuffled_rows
from gpuboost.data.sums import sum_pairs
from gpuboost.kernels.formulas import elementary
from gpuboost.kernels.formulas.fixed_point import (
    entry_gradient,
    entry_hessian,
    make_entry,
    round_pair,
)
from gpuboost.training.sampler import RowSample


def ulps(values, expected):
    return abs(np.array(values, np.longdouble) - expected) / abs(np.spacing(expected.astype(float)))


def test_exp_is_within_two_ulp():
    rng = np.random.default_rng(0)
    x = np.concatenate([rng.uniform(-708, 709, 5000), rng.normal(size=5000), [0]])
    assert ulps([elementary.exp(v) for v in x], np.exp(x.astype(np.longdouble))).max() <= 2
    assert 0 < elementary.exp(-1e9) < elementary.exp(1e9) < np.inf


def test_log_is_within_three_ulp():
    rng = np.random.default_rng(0)
    x = np.concatenate([10 ** rng.uniform(-300, 300, 5000), rng.uniform(0.5, 2, 5000)])
    assert ulps([elementary.log(v) for v in x], np.log(x.astype(np.longdouble))).max() <= 3
    assert elementary.log(1.0) == 0


def test_rounding_is_unbiased_and_stays_in_range():
    noise = np.random.default_rng(0).integers(-(2**63), 2**63, 4000).tolist()
    means = np.mean([round_pair(-2.25, 0.75, bits) for bits in noise], axis=0)
    assert means == pytest.approx([-2.25, 0.75], abs=0.02)
    assert {round_pair(32767.99, 65535.99, bits) for bits in noise} == {(32767, 65535)}
    entry = make_entry(7, -40_000, 70_000)
    assert (entry_gradient(entry), entry_hessian(entry)) == (-32768, 65535)


@pytest.mark.parametrize("n_groups", [1, 7, 1500])
def test_sums_are_accurate_and_free_of_order(device, n_groups):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(2, 4000)) * [[1e9], [1e-9]]
    groups = rng.integers(n_groups, size=4000, dtype=np.int32)
    with choose_device(device, None, 0, None) as place:
        forward, backward = (
            sum_pairs(place, *map(place.put, (*values[:, ::step], groups[::step])), n_groups)
            for step in (1, -1)
        )
    assert forward == backward
    for sums, column in zip(np.transpose(forward), values, strict=True):
        expected = np.bincount(groups, column, n_groups)
        np.testing.assert_allclose(sums, expected, atol=1e-12 * abs(column).max())


@pytest.mark.parametrize("n_rows", [1, 2, 3, 63, 64, 65, 1000, 65_535, 65_536, 100_003])
def test_a_shuffle_is_a_permutation(n_rows):
    with choose_device("cpu", None, 0, None) as place:
        assert (np.sort(shuffled_rows(place, n_rows, n_rows, 1, 0)) == np.arange(n_rows)).all()


def test_every_order_of_four_is_equally_likely():
    with choose_device("cpu", 1, 0, None) as place:
        orders = Counter(tuple(shuffled_rows(place, 4, 4, seed, 0)) for seed in range(4800))
    assert len(orders) == 24
    assert stats.chisquare(list(orders.values())).pvalue > 0.001


def test_large_samples_have_no_pattern():
    n_rows, n_rounds = 1 << 17, 60
    masks = np.zeros((n_rounds, n_rows))
    with choose_device("cpu", None, 0, None) as place:
        for index, mask in enumerate(masks):
            mask[RowSample(0, n_rows, n_rows // 2, 0, None).rows(index, place)] = 1
    assert (masks.sum(axis=1) == n_rows // 2).all()
    assert masks.sum(axis=0).var() == pytest.approx(n_rounds / 4, rel=0.02)
    for width in (2, 256, 512):  # neighbours, and the rows and columns of the Feistel grid
        for axis in (1, 2):
            counts = masks.reshape(n_rounds, -1, width).sum(axis=axis)
            if counts.size > 1000:
                size = n_rows * n_rounds / counts.size
                assert counts.var() == pytest.approx(size / 4, rel=0.04)
