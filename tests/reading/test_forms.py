"""One table, saved in any form, gives one model through every interface."""

import csv
import gzip
import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from gpuboost import Dataset, GPUBoostRegressor, load_model
from gpuboost.reading import delimited
from tests.support.command_line import predictions, train

N_ROWS = 120
MARKS = [(".", ""), (".", ","), (",", ""), (",", "."), (",", "\u00a0"), (".", "'")]
UNITS = ["{}", "{}", "${}", "{} €", "£ {}", "{}%", "CHF {}"]
NEGATIVES = ["-{}", "({})", "{}-", "\u2212{}"]
DATES = ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y", "%B %d, %Y", "%Y/%m/%d"]
CLOCKS = ["%H:%M:%S", "%H.%M.%S", "%I:%M %p", "%H:%M"]


def table(rng):
    start = pd.Timestamp("2024-01-01")
    moments = start + pd.to_timedelta(rng.integers(0, 10**6, N_ROWS), "min")
    frame = pd.DataFrame(
        {
            "amount": rng.normal(0, 5000, N_ROWS).round(2),
            "shop": rng.choice(["Café", 'the "inn"', "rail, ltd", "a;b"], N_ROWS),
            "day": start + pd.to_timedelta(rng.integers(0, 900, N_ROWS), "D"),
            "seen": moments,
            "clock": moments.time,
            "country": rng.choice(["NA", "ZA", "DE"], N_ROWS),
            "count": rng.integers(0, 3000, N_ROWS).astype(float),
        }
    )
    ranks = frame.rank().sum(axis=1) / 8
    frame.insert(1, "y", ranks + 0.25)
    frame.loc[rng.random(N_ROWS) < 0.2, "count"] = np.nan
    return frame


def amounts(values, rng, marks, digits, units):
    unit, negative, gap = rng.choice(units), rng.choice(NEGATIVES), rng.choice(["", "NA", "?"])

    def spell(value):
        text = unit.format(f"{abs(value):,.{digits}f}".translate({46: marks[0], 44: marks[1]}))
        return gap if value != value else negative.format(text) if value < 0 else text

    return values.map(spell)


def as_text(frame, rng):
    marks = MARKS[rng.integers(len(MARKS))]
    clock = str(rng.choice(CLOCKS))
    texts = frame.assign(
        amount=amounts(frame.amount, rng, marks, 2, UNITS),
        y=amounts(frame.y, rng, marks, 4, ["{}"]),
        count=amounts(frame["count"], rng, marks, 0, ["{}"]),
        day=frame.day.dt.strftime(str(rng.choice(DATES))),
        seen=frame.seen.dt.strftime(f"{rng.choice(DATES[1:])} {rng.choice(CLOCKS)}"),
        clock=frame.clock.map(lambda time: time.strftime(clock)),
        shop=rng.choice(["", " "]) + frame.shop,
    )
    return texts.astype(str)


def save_delimited(texts, rng):
    """The file's name, and the options that it cannot do without."""
    separator, has_header = rng.choice(list(",;\t| ")), rng.random() < 0.7
    names = [rng.choice([str.upper, str.title, str])(name) for name in texts.columns]
    rows = [names] * has_header + texts.to_numpy().tolist()
    if separator == " ":
        lines = [
            "".join('"{}"'.format(c.replace('"', '""')).rjust(34) for c in row) for row in rows
        ]
    else:
        drops_last, lines = rng.random() < 0.5, []
        for row in rows:
            line = io.StringIO()
            csv.writer(line, delimiter=separator, lineterminator="").writerow(row)
            lines.append(line.getvalue().removesuffix(separator * drops_last))
    lines = ["Spending, by card", ""] * (has_header and rng.random() < 0.5) + lines
    text = "".join(line + rng.choice(["\n", "\r\n", "\r", "\n\n"]) for line in lines)
    encoding = rng.choice(["utf-8", "utf-8", "utf-8-sig", "utf-16", "gb18030"])
    name, pack = [("a.csv", bytes), ("a.txt.gz", gzip.compress)][rng.integers(2)]
    Path(name).write_bytes(pack(text.encode(encoding)))
    options = {} if "utf-8" in encoding else {"encoding": str(encoding)}
    return name, options | ({} if has_header else {"header": False})


def save(frame, texts, rng):
    form = rng.choice(["delimited", "workbook", "parquet"], p=[0.7, 0.2, 0.1])
    if form == "workbook":
        (frame if rng.random() < 0.5 else texts).to_excel("a.xlsx", index=False, startrow=2)
        return "a.xlsx", {}
    if form == "parquet":
        texts.to_parquet("a.parquet")
        return "a.parquet", {}
    return save_delimited(texts, rng)


@pytest.mark.parametrize("seed", range(24))
def test_every_form_and_interface_gives_one_model(seed, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(delimited, "BLOCK_BYTES", [1500, 1 << 20][seed % 2])
    rng = np.random.default_rng(seed)
    frame = table(rng)
    X, texts = frame.drop(columns="y"), as_text(frame, rng)
    model = GPUBoostRegressor(n_estimators=5)
    wanted, answers = model.fit(X, frame.y).fingerprint(), model.predict(X)
    assert len(model._state.model.used_columns) > 4

    assert model.fit(texts.drop(columns="y"), frame.y).fingerprint() == wanted
    np.testing.assert_array_equal(model.predict(texts), answers)
    records = texts.to_dict("records")
    np.testing.assert_array_equal([model.predict(row)[0] for row in records[:8]], answers[:8])

    name, options = save(frame, texts, rng)
    target = "y" if options.get("header", True) else "1"
    assert model.fit(Dataset.from_csv(name, target, **options)).fingerprint() == wanted
    flags = [f"--encoding={options['encoding']}"] if "encoding" in options else []
    flags += ["--no-header"] * ("header" in options)
    assert train(name, *flags, target=target)["fingerprint"] == wanted
    np.testing.assert_allclose(predictions(name).prediction, answers, 1e-12)
    if "header" not in options:
        np.testing.assert_array_equal(load_model("m.gpb").predict(X), answers)
