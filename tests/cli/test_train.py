"""The options of `train`, the tasks it infers, and stopping it."""

import signal
from dataclasses import fields
from pathlib import Path

import numpy as np
import pytest

from gpuboost import GPUBoostClassifier, GPUBoostRanker, load_model
from gpuboost.cli.main import app
from gpuboost.training.parameters import Parameters
from gpuboost.training.progress import Progress
from tests.support.command_line import (
    error_of,
    expected,
    invoke,
    predictions,
    run,
    spending,
    train,
    training,
)


def test_every_parameter_but_callbacks_is_an_option():
    flags = {flag for option in app.commands["train"].params for flag in option.opts}
    names = [each.name for each in fields(Parameters)]
    assert [name for name in names if "--" + name.replace("_", "-") not in flags] == ["callbacks"]


def test_options_and_a_config_file_reach_the_estimator(frame):
    frame["shop"] = np.arange(200) % 4
    frame.to_csv("data.csv", index=False)
    wanted = expected(
        frame,
        subsample=0.5,
        max_depth=2,
        max_bin=16,
        monotone_constraints={"amount": -1},
        class_weight={"yes": 2},
        categorical_features=["shop"],
    )
    options = (
        "--subsample 0.5 --max-depth 2 --max-bin 16 --monotone-constraints amount=-1 "
        "--class-weight yes=2 --categorical shop"
    )
    assert train("data.csv", *options.split())["fingerprint"] == wanted
    Path("job.toml").write_text(
        'target = "label"\nsubsample = 0.5\nmax-depth = 6\nmax_bin = 16\nn_estimators = 5\n'
        'monotone_constraints = { amount = -1 }\nclass_weight = { yes = 2 }\ncategorical = ["shop"]'
    )
    run("train", "data.csv", "--config", "job.toml", "--max-depth", 2, "-o", "other.gpb")
    assert load_model("other.gpb").fingerprint() == wanted


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("eta = 0.1", "Did you mean 'learning_rate'"),
        ("subsample = 2", "above 0 and at most 1"),
        ("[trees]\nmax_depth = 2", "under no table"),
        ("max_depth = ", "not valid TOML"),
    ],
)
def test_a_bad_config_file_is_refused(frame, entry, message):
    Path("job.toml").write_text(entry)
    assert message in error_of(*training("data.csv", "--config", "job.toml"))


def test_train_says_how_it_read_each_column(frame):
    result = run(*training("data.csv", "--ignore", "online"))
    for line in (
        "  numbers: amount",
        "  text categories: merchant (3), postcode (3)",
        "  timestamps: day",
        "  ignored: online",
        "Task: classification, since the target holds labels. --objective overrides this.",
    ):
        assert line in result.stderr.splitlines()
    assert load_model("m.gpb").fingerprint() in result.stdout
    assert sorted(map(str, Path().iterdir())) == ["data.csv", "m.gpb"]


@pytest.mark.parametrize(
    ("target", "options", "objective", "outputs"),
    [
        ("three", "", "softmax_log_loss", ["prediction"]),
        ("three", "--objective poisson", "poisson", ["prediction"]),
        ("many", "", "squared_error", ["prediction"]),
        ("many", "--objective log_loss", "softmax_log_loss", ["prediction"]),
        ("many,three", "", "squared_error", ["prediction_many", "prediction_three"]),
        ("two,online", "", "multilabel_log_loss", ["prediction_two", "prediction_online"]),
        (
            "many",
            "--objective quantile --quantile-alpha 0.1,0.9",
            "quantile",
            ["prediction_0.1", "prediction_0.9"],
        ),
    ],
)
def test_the_task_follows_the_target_or_the_objective(frame, target, options, objective, outputs):
    rows = np.arange(200)
    frame.assign(two=rows % 2, three=rows % 3, many=rows % 25).to_csv("data.csv", index=False)
    assert train("data.csv", *options.split(), target=target)["objective"] == objective
    assert list(predictions("data.csv")) == outputs


def test_a_group_makes_a_ranker(frame):
    frame = frame.assign(label=np.arange(200) % 3, query=[f"q{n // 10}" for n in range(200)])
    frame.to_csv("data.csv", index=False)
    model = GPUBoostRanker(n_estimators=5)
    model.fit(frame.drop(columns=["label", "query"]), frame.label, qid=frame["query"])
    assert train("data.csv", "--group", "query")["fingerprint"] == model.fingerprint()
    assert "ndcg" in run("evaluate", "m.gpb", "data.csv").stdout


def test_a_validation_file_chooses_the_rounds(frame):
    other = spending(100, 1)
    other.to_parquet("other.parquet")
    run("train", "data.csv", "--target", "label", "--validation", "other.parquet", "-o", "m.gpb")
    X, X_other = frame.drop(columns="label"), other.drop(columns="label")
    model = GPUBoostClassifier().fit(X, frame.label, eval_set=[(X_other, other.label)])
    assert load_model("m.gpb").fingerprint() == model.fingerprint()


def test_an_estimators_error_names_the_files_column_and_row(frame):
    frame.assign(w=[1, -1] + [1] * 198).to_csv("data.csv", index=False)
    assert "Column 'w' holds -1.0 in row 2." in error_of(*training("data.csv", "--weight", "w"))


@pytest.mark.parametrize(
    ("options", "title", "checkpoint"),
    [
        ("--n-estimators 9 --subsample 0.5", "Training", "m.gpb.checkpoint"),
        ("--checkpoint saved", "Training", "saved"),
        ("--validation-fraction 0.2", "Choosing", "m.gpb.checkpoint"),
        ("", "Choosing", None),
    ],
)
def test_sigterm_leaves_a_checkpoint_that_resumes(frame, monkeypatch, options, title, checkpoint):
    command = ["train", "data.csv", "--target", "label", "-o", "m.gpb", *options.split()]
    run(*command)
    wanted = load_model("m.gpb").fingerprint()
    Path("saved").unlink(missing_ok=True)
    Path("m.gpb").write_text("old")

    def terminate(progress, index, metrics):
        if index == 3 and progress._title.startswith(title):
            signal.raise_signal(signal.SIGTERM)

    with monkeypatch.context() as patch:
        patch.setattr(Progress, "show", terminate)
        assert invoke(*command).exit_code == 128 + signal.SIGTERM
    assert Path("m.gpb").read_text() == "old"
    if checkpoint:
        assert load_model(checkpoint).n_estimators_ == 4
        assert "logloss" in run("evaluate", checkpoint, "data.csv").stdout
        assert "another --checkpoint" in error_of(*command, "--max-depth", 2)
    assert ("round 5/" in run(*command).stderr) == bool(checkpoint)
    assert load_model("m.gpb").fingerprint() == wanted
    assert not Path("m.gpb.checkpoint").exists()


@pytest.mark.parametrize(
    ("options", "target"),
    [("--subsample 0.5 --max-depth 2", "online"), ("--exposure years --categorical few", "claims")],
)
def test_a_continued_model_is_that_of_one_longer_run(frame, options, target):
    rows = np.arange(200)
    frame = frame.assign(claims=rows % 3, years=1 + rows / 8, few=rows % 4)
    frame.to_csv("data.csv", index=False, sep=";", decimal=",", date_format="%d.%m.%y")
    options = [*options.split(), "--decimal", ",", "--date-format", "%d.%m.%y"]
    common = ["--validation", "data.csv", "--n-estimators"]
    wanted = train("data.csv", *options, *common, 8, target=target)
    train("data.csv", *options, "-o", "first.gpb", target=target)
    found = train("data.csv", "--init-model", "first.gpb", *common, 3, target=target)
    assert found == wanted
    assert len(predictions("data.csv")) == 200


def test_continuing_takes_new_rows_options_and_the_labels_spelling(frame):
    other = spending(100, 1)
    for name, rows in ("data.csv", frame), ("other.csv", other):
        rows.assign(label=np.where(rows.label == "yes", "+1", "-1")).to_csv(name, index=False)
    train("data.csv", "-o", "first.gpb")
    options = "--init-model", "first.gpb", "--class-weight", "+1=3", "--max-depth", 1
    model = GPUBoostClassifier(n_estimators=5, class_weight={1: 3}, max_depth=1)
    model.fit(other, np.where(other.label == "yes", 1, -1), init_model="first.gpb")
    assert train("other.csv", *options)["fingerprint"] == model.fingerprint()
    assert set(predictions("other.csv", dtype=str).prediction) == {"+1", "-1"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("-o first.gpb", "would overwrite"),
        ("--ignore amount", "learns from 'amount'"),
        ("--objective exponential", "--init-model's objective is"),
        ("--n-estimators none", "Set --n-estimators to the number to add, or pass --validation"),
        ("--scheduler unused", "cannot be used with --scheduler"),
    ],
)
def test_what_contradicts_a_continued_model_is_refused(frame, options, message):
    train("data.csv", "-o", "first.gpb")
    assert message in error_of(*training("data.csv", "--init-model", "first.gpb", *options.split()))


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--eta", "mean '--learning-rate'"),
        ("--tree-method", "Leave it out"),
        ("--ignor", "--ignore"),
    ],
)
def test_another_librarys_option_is_answered(frame, option, message):
    assert message in error_of(*training("data.csv", option, "1"))
