import pickle

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy import sparse

from gpuboost import Dataset, GPUBoostClassifier, GPUBoostRegressor
from gpuboost.data import cutting
from tests.support.tables import make_frame

FRAME, Y = make_frame(900)
WEIGHTS = np.arange(900) % 3
SMALL = {"n_estimators": 3, "max_depth": 3}


def test_one_dataset_serves_many_fits():
    dataset = pickle.loads(pickle.dumps(Dataset(FRAME, Y, WEIGHTS)))
    assert dataset.shape == FRAME.shape
    for model, y in (GPUBoostRegressor(subsample=0.5), None), (GPUBoostClassifier(**SMALL), Y > 6):
        expected = model.fit(FRAME, Y if y is None else y, WEIGHTS).fingerprint()
        assert model.fit(dataset, y).fingerprint() == expected
        assert (model.predict(dataset) == model.predict(FRAME)).all()


@pytest.mark.parametrize("X", [FRAME, sparse.random_array((900, 9), density=0.3, format="csr")])
@pytest.mark.parametrize(
    ("binned_on", "trained_on"), [("cuda", "auto"), ("cuda", "cpu"), ("cpu", "cuda")]
)
def test_a_dataset_moves_between_devices(cupy, X, binned_on, trained_on):
    model = GPUBoostRegressor(n_estimators=1, max_depth=2)
    expected = model.fit(X, Y).fingerprint()
    model.set_params(device=trained_on).fit(Dataset(X, Y, device=binned_on))
    assert model.fingerprint() == expected
    assert model.device_ == ("cpu" if trained_on == "cpu" else "cuda:0")


def test_validation_needs_a_reference():
    training, model = Dataset(FRAME[:600], Y[:600]), GPUBoostRegressor(**SMALL)
    valid = Dataset(FRAME[600:], Y[600:], reference=training)
    model.fit(training, eval_set=[valid, (FRAME[600:], Y[600:])])
    assert model.evals_result_["validation_0"] == model.evals_result_["validation_1"]
    with pytest.raises(ValueError, match="reference="):
        model.predict(Dataset(FRAME[600:]))
    with pytest.raises(ValueError, match="already binned"):
        GPUBoostRegressor(max_bin=16).fit(training)


@pytest.mark.parametrize("source", ["{}", "{}/part-*.parquet", "list"])
def test_parquet_equals_the_table_in_memory(tmp_path, source, monkeypatch):
    monkeypatch.setattr(cutting, "SAMPLE_SIZE", 250)
    labels = np.where(Y > 6, "high", "low")
    frame = FRAME.assign(y=labels, w=WEIGHTS, id=np.arange(900)).set_index(np.arange(900) ** 2)
    paths = [tmp_path / f"part-{index}.parquet" for index in range(4)]
    for path, part in zip(paths, np.split(np.arange(900), [1, 1, 500]), strict=True):
        pq.write_table(pa.Table.from_pandas(frame.iloc[part]), path, row_group_size=170)
    (tmp_path / "_SUCCESS").touch()
    where = paths if source == "list" else source.format(tmp_path)
    dataset = Dataset.from_parquet(where, target="y", weight="w", ignore=["id"])
    model = GPUBoostClassifier(**SMALL)
    assert model.fit(dataset).fingerprint() == model.fit(FRAME, labels, WEIGHTS).fingerprint()


def test_partition_folders_are_a_column(tmp_path):
    table = pa.table({"x": np.zeros(40), "region": ["n", "s"] * 20, "y": [0, 1] * 20})
    pq.write_to_dataset(table, tmp_path, partition_cols=["region"])
    model = GPUBoostClassifier(**SMALL).fit(Dataset.from_parquet(tmp_path, "y"))
    assert model.predict(table).tolist() == [0, 1] * 20


def test_parquet_errors(tmp_path):
    with pytest.raises(FileNotFoundError, match="No file is named or matches"):
        Dataset.from_parquet(tmp_path / "*.parquet")
    pq.write_table(pa.table({"a": [1], "b": [2]}), tmp_path / "1.parquet")
    with pytest.raises(ValueError, match="no column 'y'"):
        Dataset.from_parquet(tmp_path, "y")
    pq.write_table(pa.table({"a": [1]}), tmp_path / "2.parquet")
    with pytest.raises(ValueError, match=r"do not both have \['b'\]"):
        Dataset.from_parquet(tmp_path)
