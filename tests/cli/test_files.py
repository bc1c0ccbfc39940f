"""Files as people save them give the clean file's model, or an error that names the way out."""

import gzip
import re
import unicodedata
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from sklearn.datasets import dump_svmlight_file

from gpuboost import GPUBoostRanker, load_model
from gpuboost.reading import delimited
from gpuboost.reading.opening import open_source
from gpuboost.reading.options import Options
from tests.support.command_line import error_of, expected, predictions, run, train, training


def text(frame, **options):
    return frame.to_csv(index=False, **{"lineterminator": "\n"} | options)


def with_line(frame, line, at=5):
    lines = text(frame).split("\n")
    return "\n".join([*lines[:at], line, *lines[at:]])


def with_amounts(frame, spell):
    return frame.assign(amount=frame.amount.map(spell, na_action="ignore"))


def with_days(frame, form, change):
    return frame.assign(day=frame.day.dt.strftime(form).map(change))


SAME = {
    "clean": text,
    "semicolons": lambda f: text(f, sep=";"),
    "tabs": lambda f: text(f, sep="\t"),
    "crlf": lambda f: text(f, lineterminator="\r\n"),
    "byte-order mark": lambda f: "\ufeff" + text(f),
    "empty rows": lambda f: with_line(f, "\n,,,,,\n   ") + "\n\n",
    "title": lambda f: "Spending, by card\n\n" + text(f),
    "padded title": lambda f: "label,,,,,\n,,,,,\n" + text(f),
    "wide title": lambda f: "a,b,c,d,e,f,g,h\n" + text(f),
    "spaces around names": lambda f: text(f.rename(columns=" {} ".format)),
    "spaces around values": lambda f: text(f.assign(label=" " + f.label)),
    "NA": lambda f: text(f, na_rep="NA"),
    "unnamed index": lambda f: f.to_csv(),
    "separate accents": lambda f: unicodedata.normalize("NFD", text(f)),
    "day first": lambda f: text(f, date_format="%d/%m/%Y"),
    "month first": lambda f: text(f, date_format="%m/%d/%Y %H:%M"),
    "month names": lambda f: text(f, date_format="%d %b %Y"),
    "month names in capitals": lambda f: text(with_days(f, "%d-%b-%Y", str.upper)),
    "month names in lower case": lambda f: text(with_days(f, "%B %d, %Y", str.lower)),
    "joined as in SAS": lambda f: text(with_days(f, "%d%b%Y:%H:%M:%S", str.upper)),
    "weekdays": lambda f: text(f, date_format="%A, %B %d, %Y"),
    "twelve hours": lambda f: text(f, date_format="%m/%d/%Y %I:%M:%S %p"),
    "year first": lambda f: text(f, date_format="%Y/%m/%d %H:%M:%S.%f"),
    "ordinals": lambda f: text(f, date_format="%dth %B %Y").replace("1th", "1st"),
    "years of two digits": lambda f: text(f, date_format="%d-%b-%y"),
    "names in capitals": lambda f: text(f.rename(columns=str.upper)),
    "a separator after each row": lambda f: text(f).replace("\n", ",\n").replace(",\n", "\n", 1),
    "spaces before quotes": lambda f: text(f, quoting=1).replace('","', '", "'),
    "question marks": lambda f: text(f, na_rep="?"),
    "ISO in lower case": lambda f: text(f, date_format="%Y-%m-%dt%H:%M"),
}


@pytest.mark.parametrize("form", SAME)
def test_a_file_gives_the_frames_model_and_predictions(frame, form):
    Path("odd.csv").write_bytes(SAME[form](frame).encode())
    assert train("odd.csv")["fingerprint"] == expected(frame)
    shares = load_model("m.gpb").predict_proba(frame)[:, 1]
    for name in ("odd.csv", "data.csv"):
        np.testing.assert_allclose(predictions(name, "--proba").probability_yes, shares, 1e-12)


@pytest.mark.parametrize("data", ["it's [a].csv.gz", "a.parquet", "parts", "parts/*", "half*.csv"])
def test_each_kind_of_file_gives_the_same_model(frame, data):
    Path("it's [a].csv.gz").write_bytes(gzip.compress(text(frame).encode()))
    frame.set_index(np.arange(200) ** 2).to_parquet("a.parquet")
    Path("parts").mkdir()
    for index, part in enumerate([frame[:90], frame[90:]]):
        part.to_parquet(f"parts/{index}.parquet")
        part.to_csv(f"half{index}.csv", index=False)
    assert train(data)["fingerprint"] == expected(frame)
    assert predictions(data).prediction.tolist() == load_model("m.gpb").predict(frame).tolist()


@pytest.mark.parametrize(
    ("cells", "separator", "options"),
    [
        (["1,234", "2,500"], ",", "--decimal , --thousands ,"),
        (["850", "1.234"], ",", "--decimal . --thousands ."),
    ],
)
def test_a_mark_that_could_mean_either_needs_its_option(frame, cells, separator, options):
    texts = pd.Series(cells * 100)
    frame.assign(amount=texts).to_csv("odd.csv", index=False, sep=separator)
    _, mark, _, _ = options.split()
    message = error_of(*training("odd.csv"))
    assert f"'amount' holds '1{mark}234'" in message
    assert f"`--decimal {mark}` if it is 1.234, or `--thousands {mark}` if it is 1234" in message
    for option, plain in ("--decimal", "."), ("--thousands", ""):
        odd = frame.assign(
            amount=texts.str.replace(mark, plain).astype(float), label=["a", "b"] * 100
        )
        odd.assign(amount=texts).to_csv("odd.csv", index=False, sep=separator)
        assert train("odd.csv", option, mark)["fingerprint"] == expected(odd)
        assert list(predictions("odd.csv").prediction) == list(odd.label)


def test_a_mark_out_of_place_is_not_dropped(frame):
    frame.assign(amount=["1,234"] * 199 + ["12,5"]).to_csv("odd.csv", index=False)
    assert "row 200 holds '12,5'" in error_of(*training("odd.csv", "--thousands", ","))
    frame.assign(amount=["1,5"] * 199 + ["1.23"]).to_csv("odd.csv", index=False)
    assert "row 200 holds '1.23'" in error_of(*training("odd.csv", "--decimal", ","))


@pytest.mark.parametrize("rows", [slice(199, 200), slice(0, 1), slice(0, 150)])
def test_a_stray_word_in_any_batch_is_named(frame, rows, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 2000)
    odd = frame.astype({"amount": object})
    odd.iloc[rows, 0], frame.iloc[rows, 0] = "unknown", np.nan
    odd.to_csv("odd.csv", index=False)
    message = error_of(*training("odd.csv"))
    assert re.search(
        f"'amount'.*row {rows.start + 1} .*--missing 'unknown'.*--categorical", message
    )
    assert train("odd.csv", "--missing", "unknown")["fingerprint"] == expected(frame)
    assert "categories: amount" in run(*training("odd.csv", "--categorical", "amount")).stderr


LATE_CHANGES = {
    "a fraction": ("3", "3.5", float),
    "a padded code": ("7", "007", str),
    "a first value": (None, "2", float),
    "a first word": (None, "red", str),
}


@pytest.mark.parametrize(("early", "late", "kind"), LATE_CHANGES.values(), ids=LATE_CHANGES)
def test_a_late_cell_changes_how_the_early_ones_are_read(frame, early, late, kind, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 2000)
    frame["label"] = ["no"] * 130 + ["yes"] * 70
    frame["extra"] = [early] * 130 + [late] * 70
    frame.to_csv("odd.csv", index=False)
    assert train("odd.csv")["fingerprint"] == expected(frame.astype({"extra": kind}))


@pytest.mark.parametrize(
    ("form", "late"),
    [("%d%b%Y", {100: "lost"}), ("%Y%m%d", {100: "20261399", 190: "2026-01-31"})],
)
def test_a_late_cell_that_is_no_date_is_refused(frame, form, late, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 2000)
    days = frame.day.dt.strftime(form)
    days[list(late)] = list(late.values())
    frame.assign(day=days).to_csv("odd.csv", index=False)
    assert f"row 101 holds {late[100]!r}" in error_of(*training("odd.csv", "--date-format", form))


def test_a_file_with_no_late_change_is_read_once(frame, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 2000)
    frame.assign(label=np.arange(200) % 2).to_csv("odd.csv", index=False)
    sizes, batches = [], delimited.DelimitedSource.batches

    def counted(source, names, *plain):
        for batch in batches(source, names, *plain):
            sizes.append(len(batch[names[0]]))
            yield batch

    monkeypatch.setattr(delimited.DelimitedSource, "batches", counted)
    train("odd.csv")
    assert 200 <= sum(sizes) <= 200 + 64  # the first batch also spells the labels


def test_dates_that_could_be_either_way_round_need_their_format(frame):
    frame = frame[frame.day.dt.day <= 12]
    frame.to_csv("odd.csv", index=False, date_format="%d/%m/%Y")
    assert "`--date-format '%d/%m/%Y'` or" in error_of(*training("odd.csv"))
    assert train("odd.csv", "--date-format", "%d/%m/%Y")["fingerprint"] == expected(frame)


@pytest.mark.parametrize(
    ("form", "years", "doubt"),
    [("%d.%m.%y", 0, "order"), ("%d-%b-%y", 70, "century"), ("%m/%d/%y %H:%M", 70, "century")],
)
def test_a_year_of_two_digits_needs_its_format_where_it_is_in_doubt(frame, form, years, doubt):
    frame.assign(day=frame.day - pd.DateOffset(years=years)).to_csv(
        "odd.csv", index=False, date_format=form
    )
    assert re.search(f"{doubt}.*`--date-format '{form}'`", error_of(*training("odd.csv")))
    frame.to_csv("odd.csv", index=False, date_format=form)
    assert train("odd.csv", "--date-format", form)["fingerprint"] == expected(frame)


def test_each_column_may_be_given_its_own_format(frame):
    frame = frame[frame.day.dt.day <= 12].assign(due=lambda f: f.day + pd.DateOffset(months=1))
    frame.assign(due=frame.due.dt.strftime("%m/%d/%Y")).to_csv(
        "odd.csv", index=False, date_format="%d/%m/%Y"
    )
    formats = "--date-format", "%d/%m/%Y", "--date-format", "DUE=%m/%d/%Y"
    assert train("odd.csv", *formats)["fingerprint"] == expected(frame)
    shares = load_model("m.gpb").predict_proba(frame)[:, 1]
    np.testing.assert_allclose(predictions("odd.csv", "--proba").probability_yes, shares, 1e-12)


def test_late_rows_settle_how_a_new_files_early_ones_are_predicted(frame, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 300)
    frame["label"] = np.where(frame.day.dt.day > 3, "yes", "no")
    frame.to_csv("odd.csv", index=False, date_format="%d/%m/%Y")
    train("odd.csv")
    frame.to_csv("odd.csv", index=False, date_format="%m/%d/%Y")
    shares = load_model("m.gpb").predict_proba(frame)[:, 1]
    np.testing.assert_allclose(predictions("odd.csv", "--proba").probability_yes, shares, 1e-12)


@pytest.mark.parametrize("form", ["%Y%m%d", "%d%m%Y"])
def test_dates_of_digits_alone_follow_their_format(frame, form):
    frame.to_csv("odd.csv", index=False, date_format=form)
    assert train("odd.csv", "--date-format", form)["fingerprint"] == expected(frame)


@pytest.mark.parametrize(
    "form", ["%Y-%m-%d %H:%M:%S UTC", "%Y-%m-%dt%H:%Mz", "%d/%m/%Y %H:%M +00:00"]
)
def test_each_spelling_of_utc_is_read(frame, form):
    frame.to_csv("odd.csv", index=False, date_format=form)
    zoned = frame.assign(day=frame.day.dt.tz_localize("UTC"))
    assert train("odd.csv")["fingerprint"] == expected(zoned)


def test_a_code_that_opens_like_a_month_is_text(frame):
    frame["campaign"] = [f"2026-marketing-{row % 3}" for row in range(200)]
    frame.to_csv("odd.csv", index=False)
    assert train("odd.csv")["fingerprint"] == expected(frame)


def test_texts_that_differ_only_in_case_match_training_but_stay_apart_in_it(frame):
    assert "Warning" not in run(*training("data.csv")).stderr
    frame.assign(merchant=frame.merchant.str.upper(), label=frame.label.str.title()).to_csv(
        "odd.csv", index=False
    )
    for command in "predict", "evaluate":
        assert run(command, "m.gpb", "odd.csv").output == run(command, "m.gpb", "data.csv").output
    frame.loc[::9, ["merchant", "label"]] = "SHOP", "Yes"
    frame.to_csv("odd.csv", index=False)
    said = run(*training("odd.csv")).stderr
    assert "'merchant' holds both 'SHOP' and 'shop'" in said
    assert "'label' holds both 'Yes' and 'yes'" in said


def test_another_format_is_not_taken_for_csv(frame):
    frame.to_json("odd.jsonl", orient="records", lines=True, date_format="iso")
    assert "Save it as CSV or Parquet" in error_of(*training("odd.jsonl"))
    train("data.csv")
    assert "name it .csv" in error_of("predict", "m.gpb", "data.csv", "-o", "out.XLSX")
    assert not Path("out.XLSX").exists()


def test_zones_times_and_large_integers_are_read_exactly(frame):
    moments = pd.date_range("2026-03-20", periods=200, freq="7h", tz="Europe/London")
    large = 2**60 + np.arange(200) % 7
    frame = frame.assign(day=moments, clock=moments.time, large=large, label=large % 2)
    frame.to_csv("odd.csv", index=False)
    assert train("odd.csv")["fingerprint"] == expected(frame.assign(day=moments.tz_convert("UTC")))
    assert list(predictions("odd.csv").prediction) == list(load_model("m.gpb").predict(frame))


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda f: text(f) + "1.5,shop", r"Row 201, .* has 2 cell\(s\), .* may be cut short"),
        (lambda f: with_line(f, '1.5,"shop'), "quote that is never closed, in the row '1.5"),
        (lambda f: text(f, header=False), "no header.*--no-header"),
        (
            lambda f: text(f.assign(amount=["£1.50", "$2.50"] * 100)),
            "units, such as '£1.50' and '.2.50'",
        ),
        (lambda f: text(f.assign(amount=["15%", "0.2"] * 100)), "different units"),
        (
            lambda f: text(f.assign(amount=["1,5", "2.5"] * 100)),
            "'amount'.*not written like the rest",
        ),
        (lambda f: with_line(f, "1,5,shop,1234,2026-01-01,True,"), "Row 5, .* has 7 cell"),
        (lambda f: with_line(f, "1,shop,1234,2026-02-30,True,no"), "'day'.*'2026-02-30'"),
        (lambda f: text(f) + "99,,,,,\n", "'label' is the target, but row 201 has no value"),
        (lambda f: text(f.rename(columns={"day": "amount"})), "two columns named 'amount'"),
        (lambda f: text(f.assign(at=["9:30"] * 199 + ["noon"])), "'at'.*times of day.*'noon'"),
        (lambda f: text(f) + text(f), "row 201 holds 'amount'.*drop the row"),
        (lambda f: text(f[:0]), "no rows"),
        (lambda f: "", "is empty"),
    ],
)
def test_a_broken_file_is_refused(frame, write, message):
    Path("odd.csv").write_text(write(frame), "utf-8")
    assert re.search(message, error_of(*training("odd.csv")))


@pytest.mark.parametrize("encoding", ["latin-1", "utf-16", "utf-16-be", "mac_roman"])
def test_another_encoding_needs_its_option(frame, encoding):
    Path("odd.csv").write_bytes(text(frame).encode(encoding))
    assert "--encoding" in error_of(*training("odd.csv"))
    assert train("odd.csv", "--encoding", encoding)["fingerprint"] == expected(frame)
    assert predictions("odd.csv").equals(predictions("data.csv", "--encoding", "utf-8"))
    assert "--encoding utf-8" in error_of("predict", "m.gpb", "data.csv")


def test_na_can_be_a_label(frame):
    frame["label"] = frame.label.replace("no", "NA")
    frame.to_csv("odd.csv", index=False)
    assert "--not-missing NA" in error_of(*training("odd.csv"))
    assert train("odd.csv", "--not-missing", "NA")["fingerprint"] == expected(frame)


@pytest.mark.parametrize("row", [0, 250_000])
def test_a_line_break_in_a_cell_loses_and_repeats_no_row(frame, row):
    notes = pd.DataFrame({"id": np.arange(300_000).astype(str), "note": "a note of some length"})
    notes.loc[row, "note"] = "two\nlines"
    notes.to_csv("notes.csv", index=False)
    source = open_source("notes.csv", ["id"], Options())
    parts = [pd.DataFrame(batch) for batch in source.batches(["id", "note"])]
    assert pd.concat(parts).values.tolist() == notes.values.tolist()


def test_a_file_with_no_header_is_predicted_with_or_without_its_target(frame):
    frame.to_csv("bare.csv", index=False, header=False)
    assert train("bare.csv", "--no-header", target="5")["fingerprint"] == expected(frame)
    wanted = predictions("bare.csv")
    frame.drop(columns="label").to_csv("odd.csv", index=False, header=False)
    assert len(wanted) == 200 and predictions("odd.csv").equals(wanted)
    frame.iloc[:, :3].to_csv("odd.csv", index=False, header=False)
    assert "needs 6 or 5 columns" in error_of("predict", "m.gpb", "odd.csv")
    train("data.csv")
    assert "--no-header" in error_of("predict", "m.gpb", "bare.csv")
    assert predictions("bare.csv", "--no-header").equals(wanted)


@pytest.mark.parametrize("zero_based", [True, False])
def test_libsvm_gives_the_sparse_matrixs_ranker(frame, zero_based):
    X = scipy.sparse.random(200, 9, density=0.4, format="csr", rng=0)
    y, qid = (3 * X[:, 1].toarray()[:, 0]).astype(int), np.arange(200) // 10
    X.data = X.data.round(6)
    dump_svmlight_file(X, y, "a.train", zero_based=zero_based, query_id=qid, comment="rows")
    run("train", "a.train", "-o", "m.gpb", "--n-estimators", 5)
    model = GPUBoostRanker(n_estimators=5).fit(X, y, qid=qid)
    assert load_model("m.gpb").fingerprint() == model.fingerprint()
    assert "ndcg" in run("evaluate", "m.gpb", "a.train").stdout
    narrow = X.multiply(np.arange(9) % 8 > 0).tocsr()  # with no first or last column
    narrow.eliminate_zeros()
    dump_svmlight_file(narrow, y, "a.test", zero_based=zero_based)
    np.testing.assert_allclose(predictions("a.test").prediction, model.predict(narrow), 1e-12)
    model.save_model("m.gpb")
    assert "--first-index" in error_of("predict", "m.gpb", "a.test")
    assert train("a.train", "--objective", "squared_error")["task"] == "regression"
