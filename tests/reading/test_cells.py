"""What the cells of one column are read as."""

import datetime

import numpy as np
import pandas as pd
import pyarrow
import pytest

from gpuboost import DataError, Dataset, GPUBoostRegressor, load_model
from gpuboost.reading.evidence import Evidence, Want
from gpuboost.reading.options import Options
from gpuboost.reading.verdict import settle

DAYS, NUMBERS = pd.date_range("2026-01-01", periods=600), np.arange(1, 601)


def read(cells, *others, separator=","):
    options = Options(separator=separator)
    columns = {at: Evidence(at, Want(), options) for at in range(1 + len(others))}
    stretches = [columns[at].add(pyarrow.array(own)) for at, own in enumerate([cells, *others])]
    return stretches[0].values(settle(columns)[0]).to_pylist()


def fit(texts, **parameters):
    return GPUBoostRegressor(n_estimators=3, **parameters).fit({"cell": list(texts)}, NUMBERS)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,056.98", "7"], [1056.98, 7]),
        (["1.234", "12,5"], [1234, 12.5]),
        (["1.234", "1.234.567"], [1234, 1234567]),
        (["1.234", "12.5"], [1.234, 12.5]),
        (["1.234", "7.125"], [1.234, 7.125]),
        (["1,234", "0,500"], [1.234, 0.5]),
        (["850", "1,234"], [850, 1234]),
        (["12,34,567.5"], [1234567.5]),
        (["-$5", "$-6", "($7.50)", "$(8)", "$0.00", "9"], [-5, -6, -7.5, -8, 0, 9]),
        (["12,5 %", "0"], [12.5, 0]),
        (["1e3", " -inf", "1,000.5", "#DIV/0!", "None"], [1000, -np.inf, 1000.5, None, None]),
        (["9007199254740993", "1"], [9007199254740993, 1]),
        (["TRUE", "false", "?"], [True, False, None]),
        (
            ["12:05 AM", "12:05 pm", "1:07:08.5"],
            [datetime.time(0, 5), datetime.time(12, 5), datetime.time(1, 7, 8, 500000)],
        ),
        (
            ["0 days 01:00:00", "2 days 00:00:00"],
            [datetime.timedelta(hours=1), datetime.timedelta(2)],
        ),
        (["Dec-2015", "May-2016"], [datetime.datetime(2015, 12, 1), datetime.datetime(2016, 5, 1)]),
        (
            ["3 Sept 2026", "9999-12-31"],
            [datetime.datetime(2026, 9, 3), datetime.datetime(9999, 12, 31)],
        ),
    ],
)
def test_cells_show_their_own_spelling(cells, values):
    assert read(cells) == values


def test_other_columns_and_the_separator_settle_a_doubt():
    assert read(["1.234"], ["2,5"]) == read(["1,234"], ["2.5"]) == [1234]
    assert read(["850", "1.234"], separator=";") == [850, 1234]
    assert read(["1,234"], separator=";") == [1.234]
    assert read(["01/02/2026"], ["02/13/2026"]) == [datetime.datetime(2026, 1, 2)]
    with pytest.raises(DataError, match=r"could be 1\.234 or 1234"):
        read(["1.234"], ["2,5"], ["2.5"], separator=";")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "form", ["{:05}", "A{}.5", "192.168.{}.10", "+44 20 {}", "1.2.{}", "{:022}"]
)
def test_codes_are_levels(form):
    assert fit(form.format(n) for n in NUMBERS)._state.model.schema.column(0).has_levels


def test_whole_numbers_in_a_frame_are_codes_unless_nothing_in_it_is_typed():
    frame = pd.DataFrame({"count": NUMBERS, "share": NUMBERS % 7 / 8, "flag": NUMBERS % 3 == 0})
    model, y = GPUBoostRegressor(n_estimators=3), frame.count(axis=1) * frame.prod(axis=1)
    assert model.fit(frame.astype({"count": str}), y)._state.model.schema.column(0).has_levels
    assert model.fit(frame.astype(str), y).fingerprint() == model.fit(frame, y).fingerprint()
    assert (
        fit(["?", *NUMBERS[1:].astype(str)]).fingerprint()
        == fit([None, *NUMBERS[1:]]).fingerprint()
    )


@pytest.mark.parametrize("texts", [NUMBERS / 4, DAYS])
def test_a_stray_word_is_named_unless_the_column_is_declared(texts):
    texts = [*texts.astype(str)[:7], "unknown", *texts.astype(str)[8:]]
    with pytest.raises(DataError, match=r"'cell' looks like.*categorical_features") as caught:
        fit(texts)
    assert (caught.value.row, caught.value.value) == (7, "unknown")
    assert fit(texts, categorical_features=["cell"])._state.model.schema.column(0).has_levels


def test_a_few_numbers_and_a_word_are_levels_with_a_warning():
    with pytest.warns(UserWarning, match="both numbers and words such as '3\\+'"):
        assert fit(["1", "2", "3+"] * 200)._state.model.schema.column(0).level_names == [
            "1",
            "2",
            "3+",
        ]


@pytest.mark.parametrize(
    ("others", "is_level"),
    [
        (["ZA", "DE"], True),
        (["EU", "APAC"], True),
        (["M", "F"], False),
        (["YES", "NO"], False),
        (["red", "ok"], False),
    ],
)
def test_na_in_a_file_is_a_level_among_codes(others, is_level, tmp_path):
    (tmp_path / "a.csv").write_text("cell,y\n" + "".join(f"{c},1\n" for c in [*others, "NA"]))
    column = Dataset.from_csv(tmp_path / "a.csv", "y").schema.column(0)
    assert ("NA" in column.levels) == is_level


@pytest.mark.parametrize("n_rows", [1, 40, 2000])
@pytest.mark.parametrize("n_levels", [3, 300])
def test_letter_case_and_spaces_do_not_make_a_level_new(n_rows, n_levels):
    names = np.array([f"Café {n * n_levels // 601}" for n in NUMBERS], object)
    model, rows = fit(names), np.resize(names[::-1], n_rows)
    odd = pd.DataFrame({" CELL": [f" {name.upper()}\t" for name in rows]})
    np.testing.assert_array_equal(model.predict(odd), model.predict({"cell": rows}))
    assert model.predict({"cell": rows[0]}) != model.predict({"cell": "Bar"}) or n_levels == 3


def test_a_saved_model_reads_a_request_as_training_was_written(tmp_path):
    X = pd.DataFrame(
        {"day": DAYS.strftime("%m/%d/%Y"), "price": [f"{n * 7:,}.5 €" for n in NUMBERS]}
    )
    GPUBoostRegressor(n_estimators=20).fit(X, NUMBERS + DAYS.day * 30).save_model(
        tmp_path / "m.gpb"
    )
    model = load_model(tmp_path / "m.gpb")
    typed = model.predict({"day": datetime.date(2026, 2, 9), "price": 1234})
    assert model.predict({"day": "02/09/2026", "price": "1,234"}) == typed
    assert model.predict({"day": "2026-02-09", "price": "1234 €"}) == typed
    with pytest.raises(DataError, match="different units"):
        model.predict({"day": None, "price": "$1234"})


@pytest.mark.parametrize(
    ("cell", "fault"), [("1,234", "could be"), ("12%", "units"), ("twelve", "is read as numbers")]
)
def test_a_model_of_plain_numbers_refuses_text_in_doubt(cell, fault):
    model = fit(NUMBERS)
    assert model.predict({"cell": "312,5"}) == model.predict({"cell": 312.5})
    with pytest.raises(DataError, match=fault):
        model.predict({"cell": cell})


def test_evidence_from_several_processes_is_pooled():
    columns = [Evidence("day", Want(), Options()) for _ in range(3)]
    for column, cells in zip(columns, [[None], ["01/02/2026"], ["01/13/2026"]], strict=True):
        column.add(pyarrow.array(cells, "string"))
        columns[0].absorb(column)
    assert settle({0: columns[0]})[0].form == "%m/%d/%Y"


def test_a_dataset_reads_text_as_a_fit_does():
    frame = pd.DataFrame({"cell": DAYS.astype(str), "count": NUMBERS})
    with pytest.raises(ValueError, match="Column 'count' is the target"):
        Dataset(frame, frame["count"])
    training = Dataset(frame[["cell"]], frame["count"])
    model = GPUBoostRegressor(n_estimators=3).fit(training)
    assert model.fingerprint() == fit(DAYS).fingerprint()
    np.testing.assert_array_equal(
        model.predict(Dataset(frame, reference=training)), model.predict({"cell": DAYS})
    )
