"""Files of each format as columns, and their limits."""

import csv
import datetime
import io
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import polars
import pyarrow
import pyarrow.parquet
import pytest
import xlwt

from gpuboost import Dataset, GPUBoostClassifier
from gpuboost.reading import delimited, workbooks
from gpuboost.reading.opening import open_source
from gpuboost.reading.options import Options


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def columns(path, *expected, **options):
    source = open_source(path, expected, Options(**options, caller="function"))
    return pyarrow.concat_tables(map(pyarrow.table, source.batches(source.names))).to_pydict()


@pytest.mark.parametrize("seed", range(20))
def test_any_cells_come_back_however_the_blocks_fall(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    monkeypatch.setattr(delimited, "BLOCK_BYTES", int(rng.integers(5, 200)))
    pieces = ["a", "é", ",", '"', "\n", "\r\n", " ", '""', ";"]
    rows = [
        ["x" + "".join(rng.choice(pieces, rng.integers(4))) + "y" for _ in "abc"] for _ in range(60)
    ]
    text = io.StringIO()
    csv.writer(text).writerows([list("abc"), *rows])
    Path("a.csv").write_bytes(text.getvalue().encode() + b'5" pipe,b,c\n' * 3)
    rows += [['5" pipe', "b", "c"]] * 3
    assert list(map(list, zip(*columns("a.csv", "a").values(), strict=True))) == rows


@pytest.mark.parametrize(
    ("text", "has_names"),
    [
        ("0,1,label\n0.5,2,a\n0.7,3,b\n", True),
        ("country,2019,2020\nZA,1,2\nDE,3,4\n", True),
        ("age,2\n1,2\n3,4\n", True),
        ("cap,odour\nx,p\nx,a\n", True),
        ("x,p\nx,a\nb,p\n", False),
        ("39, State-gov, ?\n50, Private, 4\n", False),
        ("2026-01-01,tea\n2026-01-02,rail\n", False),
        ("0,1,yes\n1,1,no\n0,0,yes\n", False),
    ],
)
def test_a_row_of_data_is_never_taken_for_names(text, has_names):
    Path("a.csv").write_text(text)
    if has_names:
        assert list(columns("a.csv")) == text.split("\n")[0].split(",")
    else:
        with pytest.raises(ValueError, match="header=False"):
            columns("a.csv")
        assert len(columns("a.csv", header=False)["0"]) == text.count("\n")
        assert len(next(iter(columns("a.csv", header=True).values()))) == text.count("\n") - 1


def test_a_gap_among_aligned_columns_is_refused():
    Path("a.txt").write_text("  a   b   c\n1.5   2   3\n2.5       4\n3.5   1   1\n")
    with pytest.raises(ValueError, match=r"Row 2, .* has 2 cell"):
        columns("a.txt", "a")


def test_a_separator_may_have_several_marks():
    Path("a.dat").write_text('a::b\nx,y::"p::q"\n')
    assert columns("a.dat", separator="::") == {"a": ["x,y"], "b": ["p::q"]}


def test_what_is_beyond_a_limit_is_refused(monkeypatch):
    Path("a.csv").write_bytes(b"a,b\n1," + b"x" * 2 * delimited.LONGEST_ROW)
    with pytest.raises(ValueError, match="row of over 16 MB"):
        columns("a.csv")
    with zipfile.ZipFile("a.xlsx", "w", zipfile.ZIP_DEFLATED) as book:
        book.writestr("xl/worksheets/sheet1.xml", bytes(3 << 20))
    with pytest.raises(ValueError, match="cannot be read as an Excel workbook"):
        columns("a.xlsx")
    monkeypatch.setattr(workbooks, "LARGEST_WORKBOOK", 2 << 20)
    with pytest.raises(ValueError, match="unpacks to 3 MB, and the limit for a workbook is 2"):
        columns("a.xlsx")


def test_a_workbooks_sheet_is_found_by_its_names_or_named():
    with pd.ExcelWriter("a.xlsx") as book:
        pd.DataFrame({"note": ["read me"]}).to_excel(book, sheet_name="About", index=False)
        for name, value in ("Old", 1.125), ("New", 850):
            pd.DataFrame({"x": [value], name: [1]}).to_excel(book, sheet_name=name, index=False)
    assert columns("a.xlsx", "old")["x"] == ["1.1250"]
    assert columns("a.xlsx", "x", sheet="new")["x"] == ["850"]
    with pytest.raises(ValueError, match=r"has the sheets.*sheet='Old'"):
        columns("a.xlsx", "x")


def test_an_old_workbook_is_read():
    book = xlwt.Workbook()
    sheet, style = book.add_sheet("rows"), xlwt.easyxf(num_format_str="DD/MM/YYYY")
    for column, (name, cell) in enumerate(
        {"x": 2.5, "land": "NA", "day": datetime.date(2026, 1, 2)}.items()
    ):
        sheet.write(0, column, name)
        sheet.write(1, column, cell, style if name == "day" else xlwt.Style.default_style)
    book.save("a.xls")
    assert columns("a.xls") == {"x": ["2.5"], "land": ["NA"], "day": ["2026-01-02 00:00:00"]}


def test_parquet_keeps_the_year_9999_of_old_timestamps():
    days = {"end": [datetime.datetime(9999, 12, 31)]}
    pyarrow.parquet.write_table(
        pyarrow.table(days), "a.parquet", use_deprecated_int96_timestamps=True
    )
    assert columns("a.parquet") == days


@pytest.mark.parametrize(
    "path", ["run=7", "run=7/*/*.parquet", ["run=7/z=01234/a.parquet", "run=7/z=1234/a.parquet"]]
)
def test_only_folders_below_the_path_are_columns(path):
    for key in "01234", "1234":
        Path(f"run=7/z={key}").mkdir(parents=True)
        pd.DataFrame({"x": [1]}).to_parquet(f"run=7/z={key}/a.parquet")
    assert columns(path) == {"x": [1, 1], "z": ["01234", "1234"]}
    assert columns("run=7/z=1234/a.parquet") == {"x": [1]}


@pytest.mark.parametrize(
    "parts",
    [
        ([1, 2], [3, None]),
        ([None, None], ["a", "b"]),
        (pd.Categorical(["a"]), pd.Categorical([f"b{n}" for n in range(300)])),
        (pd.Categorical(["a"]), ["b"]),
    ],
)
def test_parquet_types_may_differ_between_files(parts):
    for at, part in enumerate(parts):
        pd.DataFrame({"x": part}).to_parquet(f"{at}.parquet")
    assert columns(".") == {"x": [*parts[0], *parts[1]]}


@pytest.mark.parametrize("keys", [[1, 2], ["north east", "south"]])
def test_polars_partitions_are_read(keys):
    polars.DataFrame({"key": keys, "x": [0.5, 1.5]}).write_parquet("parts", partition_by="key")
    assert columns("parts") == {"key": keys, "x": [0.5, 1.5]}


def test_from_csv_takes_roles_and_a_reference():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"x": rng.random(80).round(3), "code": rng.integers(4, size=80), "w": 1.5, "id": range(80)}
    )
    frame["kind"] = np.where(frame.x + frame.code > 2, "big", "small")
    frame.to_csv("a.csv", index=False, sep=";", decimal=",")
    frame.assign(kind=frame.kind.str.upper()).iloc[:, ::-1].to_csv("b.csv", index=False)
    training = Dataset.from_csv("a.csv", "kind", "w", ignore="id", categorical_features=["Code"])
    validation = Dataset.from_csv("b.csv", "kind", reference=training)
    model = GPUBoostClassifier(n_estimators=4).fit(training, eval_set=[validation])
    X = frame[["x", "code"]]
    twin = GPUBoostClassifier(n_estimators=4, categorical_features=["code"])
    twin.fit(X, frame.kind, frame.w, eval_set=[(X, frame.kind)])
    assert (model.fingerprint(), model.evals_result_) == (twin.fingerprint(), twin.evals_result_)
