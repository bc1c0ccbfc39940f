"""What a model must remember of its fit, and what it must not."""

import pickle
import warnings
from functools import partial

import numpy as np
import pandas as pd
import pyarrow
import pytest

from gpuboost import (
    Checkpoint,
    Dataset,
    GPUBoostClassifier,
    GPUBoostRegressor,
    evaluate,
    load_model,
    plots,
)
from gpuboost.inference import scoring
from tests.support.command_line import error_of, run
from tests.support.tables import make_rows

ROWS, Y = make_rows(400, 3)
X = pd.DataFrame(ROWS, columns=["a", "b", "c"])
AMOUNTS, MARGIN = np.exp(Y), np.linspace(-2, 2, 400)
TARGETS = pd.DataFrame({"up": Y, "down": 5 - 3 * Y})
FEW = {"n_estimators": 3}


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def reloaded(model):
    model.save_model("m.gpb")
    return load_model("m.gpb")


@pytest.mark.parametrize("is_classifier", [False, True])
def test_a_base_margin_is_needed_everywhere(is_classifier, monkeypatch):
    kind, y = (GPUBoostClassifier, Y > 0) if is_classifier else (GPUBoostRegressor, Y)
    model = reloaded(kind(**FEW).fit(X, y, base_margin=MARGIN))
    names = [
        "predict",
        "predict_proba",
        "decision_function",
        "raw_scores",
        "shap_values",
        "explain",
    ]
    calls = [partial(getattr(model, name), X) for name in names if hasattr(model, name)]
    calls += [
        lambda **margin: list(model.staged_predict(X, **margin)),
        partial(model.score, X, y),
        partial(evaluate, model, X, y),
        partial(kind(**FEW).fit, X, y, init_model=model),
        partial(plots.plot_shap_waterfall, model, X),
        partial(plots.plot_partial_dependence, model, X, "a"),
    ]
    for call in calls:
        with pytest.raises(ValueError, match="trained with base_margin"):
            call()
        call(base_margin=MARGIN)
    with pytest.raises(ValueError, match="trained with base_margin"):
        model.predict({"a": 1, "b": 2, "c": 3})
    monkeypatch.setattr(scoring, "CHUNK_BYTES", 10_000)
    trees, whole = (model.shap_values(X, base_margin=each).sum(axis=1) for each in (0, MARGIN))
    assert whole == pytest.approx(trees + MARGIN)
    X.assign(offset=MARGIN).to_csv("rows.csv", index=False)
    assert "--base-margin" in error_of("predict", "m.gpb", "rows.csv")
    run("predict", "m.gpb", "rows.csv", "--base-margin", "offset")


def test_one_margin_serves_several_outputs_and_a_dataset_brings_its_own():
    model = GPUBoostRegressor(**FEW).fit(X, TARGETS, base_margin=2)
    expected = model.predict(X, base_margin=np.full((400, 2), 2))
    assert (model.predict(Dataset(X, base_margin=2)) == expected).all()


@pytest.mark.parametrize("source", ["series", "parquet", "array", "command"])
def test_a_request_with_the_exposure_column_does_not_get_a_rate(source):
    name = "exposure" if source == "array" else "years"
    frame, model = X.assign(**{name: 2 + MARGIN / 2}), GPUBoostRegressor(objective="poisson", **FEW)
    frame.assign(y=AMOUNTS).to_parquet("rows.parquet")
    if source == "command":
        run(
            "train",
            "rows.parquet",
            "--target=y",
            "--exposure=years",
            "--n-estimators=3",
            "-o",
            "m.gpb",
        )
    elif source == "parquet":
        reloaded(model.fit(Dataset.from_parquet("rows.parquet", "y", exposure=name)))
    else:
        reloaded(
            model.fit(X, AMOUNTS, exposure=frame[name].array if source == "array" else frame[name])
        )
    model, records = load_model("m.gpb"), frame.to_dict("records")
    for rows in frame, records[0], records[:2], records, pyarrow.table(frame):
        with pytest.raises(ValueError, match=f"column '{name}', the model's exposure"):
            model.predict(rows)
    assert (model.predict(frame, exposure=1) == model.predict(X)).all()
    with pytest.raises(ValueError, match="trained with exposure"):
        model.fit(X, AMOUNTS, init_model="m.gpb")


@pytest.mark.parametrize(
    ("objective", "option"), [("tweedie", "tweedie_variance_power"), ("huber", "huber_slope")]
)
def test_a_loss_option_belongs_to_the_fitted_model(objective, option):
    model = GPUBoostRegressor(objective=objective, **FEW, **{option: 1.1}).fit(X, AMOUNTS)
    scores = evaluate(model, X, AMOUNTS)
    straight = GPUBoostRegressor(**model.get_params() | {"n_estimators": 6}).fit(X, AMOUNTS)
    assert evaluate(reloaded(model.set_params(**{option: 1.9})), X, AMOUNTS) == scores
    with pytest.raises(ValueError, match=f"init_model's {option} is 1.1"):
        model.fit(X, AMOUNTS, init_model="m.gpb")
    model.set_params(**{option: None}).fit(X, AMOUNTS, init_model="m.gpb")
    assert model.fingerprint() == straight.fingerprint()


def test_a_custom_loss_is_not_swapped_for_the_default():
    model = reloaded(GPUBoostRegressor(objective=lambda y, s: (s - 2 * y, 1.0), **FEW).fit(X, Y))
    with pytest.raises(ValueError, match="objective is a function"):
        model.fit(X, Y, init_model="m.gpb")


@pytest.mark.parametrize("is_classifier", [False, True])
def test_targets_are_matched_by_name(is_classifier):
    kind, y = (GPUBoostClassifier, TARGETS > 1) if is_classifier else (GPUBoostRegressor, TARGETS)
    training = Dataset(X, y)
    model = reloaded(kind(**FEW).fit(training))

    def results(targets):
        validation = [(X, targets), Dataset(X, targets, reference=training)]
        return (
            kind(**FEW).fit(X, y, eval_set=validation).evals_result_,
            kind(**FEW).fit(X, targets, init_model=model).fingerprint(),
            evaluate(model, X, targets),
            evaluate(model, validation[1]),
            model.score(X, targets),
        )

    assert results(y[["down", "up"]]) == results(y.to_numpy())
    with pytest.raises(ValueError, match=r"y lacks the column\(s\) \['down'\]"):
        evaluate(model, X, y.rename(columns={"down": "other"}))
    X.join(y.astype(float)).to_parquet("rows.parquet")
    scores = (
        run("evaluate", "m.gpb", "rows.parquet", "--target", t).stdout
        for t in ("up,down", "down,up")
    )
    assert len(set(scores)) == 1


@pytest.mark.parametrize("n_levels", [4, 40])
def test_a_column_of_unseen_levels_draws_a_warning(device, n_levels):
    codes = np.arange(200) % n_levels
    frame = pd.DataFrame({"plan": codes.astype(str), "id": np.arange(200).astype(str)})
    model = GPUBoostRegressor(n_estimators=1, max_depth=2).fit(frame, codes % 4)
    renamed, few = frame.assign(plan="tier " + frame["plan"]), frame.assign(id="new")
    few.loc[:100, "plan"] = "new"
    with warnings.catch_warnings(action="error"):
        for rows in few, renamed[:3], frame.assign(plan=None):
            model.predict(rows)
    for call in (
        partial(model.predict, renamed),
        partial(evaluate, model, renamed, codes),
        partial(model.set_params(device=device).fit, frame, codes, eval_set=[(renamed, codes)]),
    ):
        with pytest.warns(UserWarning, match="'plan' holds almost only levels"):
            call()


def test_the_levels_of_an_unused_column_are_not_kept():
    frame = X.assign(email=[f"private{at // 2}@example" for at in range(400)])
    data, saving = Dataset(frame, Y), [Checkpoint("c.gpb", rounds=1)]
    model = GPUBoostRegressor(n_estimators=1, max_depth=1, callbacks=saving).fit(data)
    assert reloaded(model).fingerprint() == model.fit(data).fingerprint()
    assert (load_model("m.gpb").predict(data) == model.predict(frame)).all()
    assert b"private" not in pickle.dumps(model)
    for format in "onnx", "xgboost", "treelite":
        model.export(format, format)
    for name in "m.gpb", "c.gpb", "onnx", "xgboost", "treelite":
        with open(name, "rb") as stream:
            assert b"private" not in stream.read()


@pytest.mark.parametrize("is_binned", [False, True])
def test_a_column_that_was_unused_can_be_learned_by_continuing(is_binned):
    shop = np.arange(400) % 40
    frame, y = pd.DataFrame({"x": Y, "shop": shop.astype(str)}), 3 * (Y > 0) + shop % 2
    rows = Dataset(frame) if is_binned else frame
    first, straight = (GPUBoostRegressor(n_estimators=n, max_depth=1).fit(rows, y) for n in (2, 40))
    assert first.importance()[1] == 0 < straight.importance()[1]
    model = GPUBoostRegressor(n_estimators=38, max_depth=1)
    assert model.fit(rows, y, init_model=reloaded(first)).fingerprint() == straight.fingerprint()
    other = reloaded(model.fit(frame[100:], y[100:], init_model=first))
    assert other.score(frame, y) > 0.9
    assert model.fit(frame.assign(shop=np.nan), y, init_model=first).importance()[1] == 0


def test_the_command_exports_a_model_of_margins_only_by_force(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    reloaded(GPUBoostRegressor(**FEW).fit(X, Y, base_margin=MARGIN))
    command = "export", "~/m.gpb", "--format=treelite", "--output=~/exported"
    assert "With --force" in error_of(*command)
    run(*command, "--force")
    assert (tmp_path / "exported").exists()
