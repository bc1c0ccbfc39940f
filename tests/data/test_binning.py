import numpy as np
import pytest

from gpuboost import GPUBoostRegressor
from gpuboost.backend import choose_device
from gpuboost.data import binning, cutting
from gpuboost.data.survey import survey
from gpuboost.data.tables import open_table


def bins_of(values, max_bin=256, device="cpu"):
    table = open_table(np.asarray(values)[:, None])
    with choose_device(device, None, 0, None) as place:
        schema = survey(table, None, set(), max_bin, place)
        cells, _ = binning.bin_table(table, schema, place)
        return schema.cuts.values, place.get(cells.values)[:, 0]


@pytest.mark.parametrize("seed", range(8))
def test_bins_match_a_binary_search(device, seed):
    rng = np.random.default_rng(seed)
    values = np.round(rng.standard_cauchy(3000), seed % 4)
    values[rng.integers(3000, size=60)] = rng.choice([np.nan, np.inf, -np.inf, -0.0], 60)
    max_bin = (3, 16, 255, 256)[seed // 2]
    cuts, bins = bins_of(values, max_bin, device)
    assert 0 < len(cuts) <= max_bin - 2
    assert np.isin(cuts, values).all()
    assert (np.diff(cuts) > 0).all()
    assert (bins == np.where(np.isnan(values), 0, np.searchsorted(cuts, values) + 1)).all()


def test_float32_values_are_binned_as_their_float64_twins(device):
    edges = [-1e300, -3.4028235e38, -1e-50, 0, 1e-50, 1e-40, 3.4028235e38, 1e300, np.inf]
    training = np.concatenate([edges, np.random.default_rng(0).normal(size=200)])
    with np.errstate(over="ignore", under="ignore"), choose_device(device, None, 0, None) as place:
        schema = survey(open_table(training[:, None]), None, set(), 256, place)
        near = training.astype(np.float32)
        values = np.concatenate([near, np.nextafter(near, np.inf), np.nextafter(near, -np.inf)])
        assert values.dtype == np.float32
        cells, _ = binning.bin_table(open_table(values[:, None]), schema, place)
        expected = np.searchsorted(schema.cuts.values, values.astype(np.float64)) + 1
        assert (place.get(cells.values)[:, 0] == expected).all()


def test_255_distinct_values_get_a_bin_each():
    values = np.repeat(np.arange(255.0), np.arange(1, 256))
    assert (bins_of(values)[1] == values + 1).all()


def test_bins_hold_about_equal_counts():
    counts = np.bincount(bins_of(np.random.default_rng(0).lognormal(size=51_000))[1])[1:]
    assert counts.tolist() == [200] * 255


@pytest.mark.parametrize("common", [0, 0.5, 1])
def test_a_common_value_has_its_own_bin_and_wastes_no_others(common):
    values = np.concatenate([np.full(90_000, common), np.random.default_rng(0).random(10_000)])
    bins = bins_of(values)[1]
    assert (bins == bins[0]).sum() == 90_000
    assert bins.max() > 245


@pytest.mark.parametrize("rare", [-1, 1])
def test_a_value_that_the_sample_misses_is_still_split_off(monkeypatch, rare):
    monkeypatch.setattr(cutting, "SAMPLE_SIZE", 10)
    values = np.zeros(5000)
    values[77] = rare
    bins = bins_of(values)[1]
    assert (bins == bins[77]).sum() == 1


@pytest.mark.parametrize("values", [10**12 + np.arange(4), 1 + np.arange(4) * 2.0**-52])
def test_values_are_not_squeezed_through_float32(device, values):
    model = GPUBoostRegressor(n_estimators=1, learning_rate=1, reg_lambda=0, device=device)
    assert model.fit(values[:, None], [0, 1, 2, 3]).predict(values[:, None]).tolist() == [
        0,
        1,
        2,
        3,
    ]
