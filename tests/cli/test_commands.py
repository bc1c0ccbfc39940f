"""The commands, end to end. `test_cli_files.py` is about reading, `test_cli_train.py` training."""

import csv
import gzip
import json
import re
import subprocess
import sys
from itertools import islice
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pyarrow
import pytest
from sklearn.metrics import log_loss

from gpuboost import GPUBoostClassifier, GPUBoostRegressor, load_model
from gpuboost.cli.commands import doctor
from gpuboost.cli.writing import write_batches
from gpuboost.estimators import precompile
from gpuboost.reading import delimited
from tests.support.command_line import error_of, invoke, predictions, run, spending, train, training

ROOT = Path(__file__).parents[2]


def test_demo_prints_the_device_and_held_out_scores():
    result = run("demo")
    assert result.stdout.count("device cpu") == 3
    assert min(map(float, re.findall(r"accuracy ([\d.]+)", result.stdout))) > 0.94


def test_a_bad_device_is_one_line():
    assert error_of("demo", "--device", "tpu").startswith("Error: device is 'tpu'")


def test_a_usage_error_is_one_line(frame):
    result = invoke(*training("data.csv", "--max-dept", 3))
    assert result.exit_code == 2
    [line] = result.stderr.splitlines()
    assert "--max-depth" in line
    assert "onnx, treelite" in error_of("export", "data.csv", "-o", "x")


def test_help_imports_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "gpuboost", "train", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, cwd=ROOT, check=True)
    assert "--colsample-bynode" in result.stdout
    assert not re.search(r"\| +(sklearn|numba|pandas|pyarrow|scipy)$", result.stderr, re.M)


def test_predictions_equal_the_estimators_in_order_across_batches(frame, monkeypatch):
    train("data.csv")
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 2000)
    new = spending(300, 1).assign(id=[f"{n:05}" for n in range(300)]).iloc[:, ::-1]
    new.to_csv("new.csv", index=False)
    found = predictions("new.csv", "--id", "id", "--probabilities", dtype={"id": str})
    model = load_model("m.gpb")
    assert list(found) == ["id", "prediction", "probability_no", "probability_yes"]
    assert found.id.tolist() == new.id.tolist()
    assert found.prediction.tolist() == model.predict(new).tolist()
    np.testing.assert_allclose(found.iloc[:, 2:], model.predict_proba(new), 1e-12)


def test_a_postcode_stays_text_where_none_has_a_zero_in_front(frame):
    train("data.csv")
    new = frame[frame.postcode != "01234"]
    new.to_csv("new.csv", index=False)
    expected = load_model("m.gpb").predict_proba(new)[:, 1]
    np.testing.assert_allclose(predictions("new.csv", "--proba").probability_yes, expected, 1e-12)


def test_top_k_gives_the_likeliest_classes_in_order(frame):
    train("data.csv", target="postcode")
    found, model = predictions("data.csv", "--top-k", 2, dtype=str), load_model("m.gpb")
    assert found.prediction_1.tolist() == model.predict(frame).tolist()
    second = np.sort(model.predict_proba(frame))[:, -2]
    np.testing.assert_allclose(found.iloc[:, 3].astype(float), second, 1e-12)


@pytest.mark.parametrize("labels", [("no", "yes"), ("FALSE", "TRUE"), ("-1", "+1"), ("0.0", "1.0")])
def test_labels_come_out_as_the_file_spelled_them(frame, labels):
    frame["label"] = np.where(frame.label == "yes", labels[1], labels[0])
    frame.to_csv("data.csv", index=False)
    train("data.csv", "--learning-rate", 1, "--validation", "data.csv")
    assert (predictions("data.csv", dtype=str).prediction == frame.label).mean() > 0.9
    assert json.loads(run("evaluate", "m.gpb", "data.csv", "--json").stdout)["error"] < 0.1


def test_a_formula_stays_text_in_csv_and_is_exact_elsewhere(frame):
    frame["label"] = np.where(frame.label == "yes", "=SUM(A1)", "@x")
    frame.assign(id="-2+3").to_csv("data.csv", index=False)
    train("data.csv", "--learning-rate", 1)
    found = predictions("data.csv", "--id", "id")
    assert {*found.prediction, *found.id} == {"'=SUM(A1)", "'@x", "'-2+3"}
    lines = run("predict", "m.gpb", "data.csv", "--json").stdout.splitlines()
    assert {json.loads(line)["prediction"] for line in lines} == {"=SUM(A1)", "@x"}


@pytest.mark.parametrize("odd", ["a,b", "a\tb", 'say "a"', "a\nb", "a\rb", ""])
@pytest.mark.parametrize(("name", "separator"), [("p.csv", ","), ("p.tsv", "\t")])
@pytest.mark.parametrize("width", [1, 2])
def test_any_text_is_written_so_that_it_reads_back(odd, name, separator, width, tmp_path):
    names = [f"id{odd}", "n"][:width]
    batches = [pyarrow.record_batch([["x", text], [1, 2.5]][:width], names) for text in ("y", odd)]
    write_batches(iter(batches), tmp_path / name, False)
    with open(tmp_path / name, newline="") as file:
        rows = list(csv.reader(file, delimiter=separator))
    expected = [names, ["x", "1"], ["y", "2.5"], ["x", "1"], [odd, "2.5"]]
    assert rows == [row[:width] for row in expected]


def test_the_outputs_name_decides_its_format(frame):
    train("data.csv")
    for name in ("p.csv.gz", "p.parquet"):
        assert run("predict", "m.gpb", "data.csv", "-o", name).stdout == ""
    assert gzip.decompress(Path("p.csv.gz").read_bytes()).startswith(b"prediction\n")
    assert pd.read_parquet("p.parquet").prediction.tolist() == list(
        pd.read_csv("p.csv.gz").prediction
    )


def test_a_late_failure_leaves_the_old_output(frame, monkeypatch):
    train("data.csv")
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 2000)
    frame.astype({"amount": object}).assign(amount=[1] * 199 + ["lost"]).to_csv("bad.csv")
    Path("out.csv").write_text("old")
    message = error_of("predict", "m.gpb", "bad.csv", "-o", "out.csv")
    assert re.search("'amount'.*row 200 holds 'lost'", message)
    assert Path("out.csv").read_text() == "old"
    assert not list(Path().glob(".*"))


@pytest.mark.parametrize(
    "command",
    [
        "train data.csv --target label -o link.csv",
        "train data.csv --target label -o x.gpb --checkpoint data.csv",
        "train data.csv --target label -o x.gpb --checkpoint x.gpb",
        "train data.csv --target label -o other.csv --validation other.csv",
        "predict m.gpb *.csv -o other.csv",
        "predict m.gpb data.csv -o m.gpb",
        "report m.gpb data.csv -o ./data.csv",
        "export m.gpb --format onnx -o m.gpb",
    ],
)
def test_an_output_never_overwrites_an_input(frame, command):
    train("data.csv")
    frame.to_csv("other.csv", index=False)
    Path("link.csv").hardlink_to("data.csv")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert "would overwrite" in error_of(*command.split())
    assert before == {path: path.read_bytes() for path in Path().iterdir()}


def test_exposure_is_remembered_and_never_dropped_unasked(frame):
    frame = frame.assign(label=np.arange(200) % 3, years=np.linspace(0.1, 2, 200))
    frame.to_csv("data.csv", index=False)
    assert train("data.csv", "--exposure", "years")["objective"] == "poisson"
    frame.drop(columns="years").to_csv("new.csv", index=False)
    assert "--per-unit" in error_of("predict", "m.gpb", "new.csv")
    rates = predictions("new.csv", "--per-unit").prediction
    np.testing.assert_allclose(predictions("data.csv").prediction, rates * frame.years)


def test_a_model_from_python_asks_for_its_exposure(frame):
    X, y, years = frame[["amount"]], np.arange(200) % 3, np.linspace(0.1, 2, 200)
    model = GPUBoostRegressor(objective="poisson", n_estimators=2).fit(X, y, exposure=years)
    model.save_model("m.gpb")
    X.assign(y=y, years=years).to_csv("new.csv", index=False)
    assert "--exposure, or pass --per-unit" in error_of("predict", "m.gpb", "new.csv")
    assert error_of("evaluate", "m.gpb", "new.csv", "--target", "y").endswith("with --exposure.")
    np.testing.assert_allclose(predictions("new.csv", "--per-unit").prediction, model.predict(X))
    found = predictions("new.csv", "--exposure", "years").prediction
    np.testing.assert_allclose(found, model.predict(X, exposure=years))


@pytest.mark.parametrize("estimator", [GPUBoostRegressor, GPUBoostClassifier, None])
def test_several_targets_keep_their_names(frame, estimator):
    y = pd.DataFrame({"<b>late": frame.online * 1, "large": (frame.amount > 0) * 1})
    frame[["amount"]].join(y).to_csv("data.csv", index=False)
    if estimator:
        estimator(n_estimators=2).fit(frame[["amount"]], y).save_model("m.gpb")
    else:
        train("data.csv", target="<b>late,large")
    assert list(predictions("data.csv")) == ["prediction_<b>late", "prediction_large"]
    run("report", "m.gpb", "data.csv", "--target", "<b>late,large", "-o", "report.html")
    page = Path("report.html").read_text("utf-8")
    assert "&lt;b&gt;late" in page
    assert "<b>late" not in page


def test_a_model_from_python_keeps_levels_that_look_missing_or_padded(frame):
    X = pd.DataFrame({"region": ["NA", " EU", "EU", None] * 25})
    model = GPUBoostRegressor(n_estimators=3).fit(X, [1, 2, 3, 4] * 25)
    model.save_model("m.gpb")
    X.to_csv("new.csv", index=False)
    np.testing.assert_allclose(predictions("new.csv").prediction, model.predict(X))
    assert "--target" in error_of("evaluate", "m.gpb", "new.csv")


def test_a_model_with_no_names_reads_columns_by_position(frame):
    X = np.random.default_rng(0).normal(size=(50, 2))
    model = GPUBoostClassifier(n_estimators=3).fit(X, X[:, 1] > 0)
    model.save_model("m.gpb")
    pd.DataFrame(X, columns=["p", "q"]).to_csv("new.csv", index=False)
    assert predictions("new.csv").prediction.tolist() == model.predict(X).tolist()
    pd.DataFrame(X).to_csv("new.csv", index=False, header=False)
    assert "row of names" in error_of("predict", "m.gpb", "new.csv")


def test_evaluate_uses_the_weights_of_training(frame):
    frame["w"] = np.arange(200) % 5
    frame.to_csv("data.csv", index=False)
    train("data.csv", "--weight", "w")
    scores = json.loads(run("evaluate", "m.gpb", "data.csv", "--json").stdout)
    shares = load_model("m.gpb").predict_proba(frame)
    assert scores["logloss"] == pytest.approx(log_loss(frame.label, shares, sample_weight=frame.w))


def test_report_writes_a_page_about_the_models_columns(frame):
    train("data.csv")
    run("report", "m.gpb", "data.csv", "-o", "report.html")
    assert "postcode" in Path("report.html").read_text("utf-8")


def test_export_writes_what_the_estimator_writes(frame):
    train("data.csv", "--ignore", "day,merchant,postcode")
    run("export", "m.gpb", "--format", "xgboost", "-o", "a.json")
    load_model("m.gpb").export("b.json", format="xgboost")
    assert Path("a.json").read_bytes() == Path("b.json").read_bytes()


def findings_of(result):
    return {each["subject"]: each for each in json.loads(result.stdout)["findings"]}


def test_doctor_finds_the_same_models_on_the_card(cupy):
    findings = findings_of(run("doctor", "--json", "--require-gpu"))
    assert {"driver", "card", "toolkit", "cache", "cpu"} < findings.keys()
    assert findings["cuda:0"]["fact"].endswith("the same as the CPU's")


def test_doctor_fails_when_the_card_differs(cupy, monkeypatch):
    monkeypatch.setattr(doctor, "small_fingerprints", lambda device: [device])
    result = invoke("doctor", "--json")
    assert result.exit_code == 1
    assert "--device cpu" in findings_of(result)["cuda:0"]["fix"]


def test_doctor_fails_for_a_card_that_cannot_be_used(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    monkeypatch.setattr(doctor.shutil, "which", lambda name: None)
    assert "PROBLEM" not in run("doctor").stdout
    monkeypatch.setattr(doctor.shutil, "which", lambda name: name)
    answer = "580.1, Tesla T4, 7.5, 15360 MiB\n"
    monkeypatch.setattr(doctor.subprocess, "check_output", lambda *_, **__: answer)
    result = invoke("doctor")
    assert result.exit_code == 1
    assert re.search(r"driver +580.1\ncard +Tesla T4.*PROBLEM.*cuda13", result.stdout, re.S)


@pytest.mark.skipif(sys.platform == "darwin", reason="NVIDIA ships no compiler for macOS")
def test_doctor_compiles_for_the_cards_named(monkeypatch, tmp_path):
    jobs = list(islice(precompile._jobs(), 1))
    monkeypatch.setattr(precompile, "_jobs", lambda: jobs)
    monkeypatch.setenv("GPUBOOST_CACHE_DIR", str(tmp_path))
    n_cubins = json.loads(run("doctor", "--compile", "9.0", "--json").stdout)["cubins"]
    entries = [ZipFile(path).read(path.stem) for path in tmp_path.glob("*.zip")]
    assert n_cubins == sum(b".nv.info" in entry for entry in entries) > 15
    assert "75 up" in error_of("doctor", "--compile", "T4")


def test_a_misleading_name_is_refused_before_training(frame):
    [line] = invoke(*training("data.csv", "-o", "m.json")).stderr.splitlines()
    assert "use `export`" in line


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        (lambda saved: saved.pop("roles"), "has no 'roles'"),
        (lambda saved: saved["spelling"].update(missing=3), "['missing'] is not a list"),
        (lambda saved: saved.update(labels=["no"]), "labels are miscounted"),
    ],
)
def test_a_damaged_layout_is_blamed_on_the_model_file(frame, change, fault):
    train("data.csv")
    model = load_model("m.gpb")
    change(model.metadata_["command_line"])
    model.save_model("m.gpb")
    line = error_of("predict", "m.gpb", "data.csv")
    assert "m.gpb is damaged" in line and fault in line


def test_a_layout_of_the_first_release_still_says_how_to_read(frame):
    train("data.csv")
    model, wanted = load_model("m.gpb"), predictions("data.csv", "--proba")[:12]
    saved = model.metadata_["command_line"]
    del saved["file"], saved["columns"]
    saved |= {"date_formats": {"day": "%d/%m/%y"}, "is_from_csv": True}
    saved["spelling"]["missing"].append("unknown")
    model._state.model.schema.readings.clear()
    model.save_model("m.gpb")
    frame[:12].to_csv("odd.csv", index=False, date_format="%d/%m/%y", na_rep="unknown")
    assert predictions("odd.csv", "--proba").equals(wanted)
