"""Ordinary input that is easy to misread."""

import datetime
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.ensemble import HistGradientBoostingRegressor

from gpuboost import GPUBoostClassifier, GPUBoostRegressor
from gpuboost.columns.timestamps import Timestamps
from tests.support.tables import make_frame, make_rows

EXACT = {"n_estimators": 1, "learning_rate": 1, "reg_lambda": 0, "min_child_weight": 0}
FRAME, Y = make_frame(600)


@pytest.fixture(scope="module")
def model():
    return GPUBoostRegressor(n_estimators=10).fit(FRAME, Y)


def test_columns_are_matched_by_name(model):
    shuffled = FRAME[FRAME.columns[::-1]].assign(extra=[[1, "unreadable"]] * 600)
    assert (model.predict(shuffled) == model.predict(FRAME)).all()
    with pytest.raises(ValueError, match=r"lacks the column\(s\) \['shop'\]"):
        model.predict(shuffled.drop(columns="shop"))


def test_integer_names_are_names_and_duplicates_are_an_error():
    X, y = make_rows(100, 3)
    frame = pd.DataFrame(X, columns=[7, 0, "é [x]"])
    fitted = GPUBoostRegressor(n_estimators=3).fit(frame, y)
    assert (fitted.predict(frame[["é [x]", 0, 7]]) == fitted.predict(X)).all()
    for twice in pd.DataFrame(X, columns=list("aba")), pa.table(list(X.T), list("aba")):
        with pytest.raises(ValueError, match=r"(?s)duplicate column names.*'a'"):
            fitted.fit(twice, y)


def test_a_row_alone_is_predicted_as_in_a_batch(model):
    expected = model.predict(FRAME)
    for row in range(60):
        alone = FRAME[row : row + 1]
        assert model.predict(alone) == expected[row]
        assert model.predict(alone.astype({"colour": "category"})) == expected[row]
        assert model.predict(alone.iloc[0].to_dict()) == expected[row]


@pytest.mark.parametrize("missing", [None, np.nan, pd.NA, pd.NaT])
def test_every_spelling_of_missing(model, missing):
    row = FRAME.iloc[0].to_dict()
    for name in FRAME.columns:
        assert model.predict({**row, name: missing}) == model.predict({**row, name: None})
    fitted = GPUBoostRegressor(**EXACT).fit([["nan"], [missing], ["a"]], [1, 2, 3])
    assert fitted.predict([["nan"], [None], ["a"]]) == pytest.approx([1, 2, 3])


@pytest.mark.parametrize(
    "values",
    [
        10**12 + np.arange(3),
        2**62 + np.arange(3),
        -(2**62) + np.arange(3),
        np.uint64(2**64 - 4) + np.arange(3, dtype=np.uint64),
        pd.array([2**62, 2**62 + 1, None], "Int64"),
        [-(2.0**60), 0, 1],
        np.array([20260130, 20260131, 20260201], np.int32),
        [-np.inf, np.nan, np.inf],
        [np.finfo(float).max, np.inf, np.nan],
        [datetime.time(9), datetime.time(9, 0, 1), None],
        pd.to_datetime(["2026-01-01 00:00:00.000001", "2026-01-01 00:00:00.000002", None]),
    ],
)
def test_values_are_told_apart(device, values):
    X = pd.DataFrame({"x": values})
    fitted = GPUBoostRegressor(**EXACT, device=device).fit(X, [1, 5, 3])
    assert fitted.predict(X) == pytest.approx([1, 5, 3])


def test_degenerate_tables_train():
    X = pd.DataFrame(
        {"same": 1, "nan": np.nan, "none": None, "word": "a", "nat": pd.NaT}, range(30)
    )
    assert GPUBoostRegressor().fit(X, np.arange(30)).predict(X) == pytest.approx([14.5] * 30)
    assert GPUBoostRegressor().fit(X[:1], [3]).predict(X.assign(none=2.5)) == pytest.approx(
        [3] * 30
    )
    fitted = GPUBoostClassifier().fit(FRAME, ["rare"] + ["a", "b"] * 299 + ["a"])
    assert np.isfinite(fitted.predict_proba(FRAME)).all()
    assert fitted.classes_.tolist() == ["a", "b", "rare"]


def test_weightless_rows_of_a_frame_have_no_influence():
    weights, changed, y = np.arange(600) % 3, FRAME.copy(), Y.copy()
    changed.loc[weights == 0, ["colour", "shop", "count"]] = "new", "newer", 77
    y[weights == 0] = 1e9
    fits = [GPUBoostRegressor().fit(*pair, weights) for pair in ((FRAME, Y), (changed, y))]
    assert fits[0].fingerprint() == fits[1].fingerprint()


@pytest.mark.parametrize("scale", [1e-8, 1e12])
def test_scaled_targets_and_weights_keep_their_quality(scale):
    def error(factor, weights):
        fitted = GPUBoostRegressor(n_estimators=60, max_depth=3)
        fitted.fit(FRAME[:450], Y[:450] * factor, weights)
        return abs(fitted.predict(FRAME[450:]) / factor - Y[450:]).mean()

    weights = np.random.default_rng(0).uniform(1, 2, 450)
    assert error(scale, weights / weights.sum()) == pytest.approx(error(1, weights), rel=0.05)


@pytest.mark.parametrize("seed", range(3))
def test_one_huge_target_does_not_swamp_the_rest(seed):
    X, y = make_rows(30_000, 6, seed=seed, missing=0, levels=100)  # so that both have the same bins
    y += 3
    y[0] *= 1e6
    unrounded = HistGradientBoostingRegressor(
        max_iter=100,
        max_depth=6,
        max_leaf_nodes=None,
        min_samples_leaf=1,
        l2_regularization=1,
        early_stopping=False,
    )
    ours, theirs = (
        np.median(abs(each.fit(X[:20_000], y[:20_000]).predict(X[20_000:]) - y[20_000:]))
        for each in (GPUBoostRegressor(n_estimators=100), unrounded)
    )
    assert ours < 1.1 * theirs


def test_text_in_a_numeric_column_is_named(model):
    for cells in ["3", "12 or so", "4"], [3, "12 or so", 4.5]:
        with pytest.raises(ValueError, match=r"Column 'count'.*row 1 .*'12 or so'"):
            model.predict(FRAME[:3].assign(count=cells))
    with pytest.raises(ValueError, match=r"Column 0 .*'x'"):
        GPUBoostRegressor(**EXACT).fit([[1], [2]], [1, 2]).predict([["x"]])


@pytest.mark.parametrize(
    ("name", "value"), [("shop", 1234), ("when", "01/03/2025"), ("when", 1.7e9), ("wait", 3)]
)
def test_another_kind_of_value_is_refused(model, name, value):
    with pytest.raises(ValueError, match=rf"Column '{name}' .* row 0"):
        model.predict(FRAME.assign(**{name: value}))


def test_python_dates_and_times_in_one_column():
    day, evening = datetime.date(2020, 1, 1), datetime.datetime(2020, 1, 1, 20)
    fitted = GPUBoostRegressor(**EXACT).fit({"w": [day, evening]}, [0, 20])
    assert fitted.predict({"w": [evening]}) == pytest.approx([20])
    with pytest.raises(ValueError, match="mixes times that have a zone"):
        fitted.predict({"w": [evening.replace(tzinfo=datetime.UTC), evening]})


@pytest.mark.parametrize(
    "column", [pd.cut(np.arange(4), 4), pd.period_range("2026-01", periods=4, freq="M")]
)
def test_intervals_and_periods(column):
    X = pd.DataFrame({"x": column})
    assert GPUBoostRegressor(**EXACT).fit(X, [3, 0, 2, 1]).predict(X) == pytest.approx([3, 0, 2, 1])


def test_a_column_of_lists_is_refused():
    with pytest.raises(TypeError, match="Column 'x' has the type list"):
        GPUBoostRegressor().fit(pd.DataFrame({"x": [[1], [2]]}), [1, 2])


def test_units_and_zones_may_differ_at_prediction(model):
    for unit in ("s", "ms", "ns"):
        when = FRAME["when"].dt.tz_convert("Asia/Tokyo").dt.as_unit(unit)
        other = FRAME.assign(when=when, wait=FRAME["wait"].dt.as_unit("ns"))
        assert (model.predict(other) == model.predict(FRAME)).all()


def test_a_time_with_no_zone_is_matched_only_to_utc(model):
    naive = FRAME.assign(when=FRAME["when"].dt.tz_localize(None))
    with pytest.raises(ValueError, match=r"'when' had the time zone Europe/Paris"):
        model.predict(naive)
    fitted = GPUBoostRegressor(n_estimators=5).fit(naive, Y)
    in_utc = naive.assign(when=naive["when"].dt.tz_localize("UTC"))
    assert (fitted.predict(in_utc) == fitted.predict(naive)).all()


@pytest.mark.parametrize("part", ["hour", "weekday", "day", "month"])
def test_calendar_parts_carry_over_to_the_future(part):
    when = pd.Series(pd.date_range("1968-01-01", periods=9000, freq="7h", tz="America/New_York"))
    X, y = (
        pd.DataFrame({"noise": np.arange(9000) % 11, "when": when}),
        getattr(when.dt, part.replace("weekday", "day_of_week")),
    )
    fitted = GPUBoostRegressor(**EXACT).fit(X[:6000], y[:6000])
    assert fitted.predict(X[6000:]) == pytest.approx(y[6000:], abs=1e-9)
    assert fitted.feature_importances_ == pytest.approx([0, 1], abs=1e-6)
    assert fitted.trees_to_dataframe().loc[0, ["feature", "part"]].tolist() == ["when", part]


@pytest.mark.parametrize(
    "zone", ["Europe/London", "Australia/Lord_Howe", "America/Santiago", "Asia/Tokyo"]
)
def test_calendar_parts_keep_summer_time_in_any_year(zone):
    seconds = np.random.default_rng(0).integers(2_100_000_000, 250_000_000_000, 300).tolist()
    seconds += range(2_216_249_000, 2_216_250_600, 100)  # around a change of London's clocks
    local = [datetime.datetime.fromtimestamp(each, ZoneInfo(zone)) for each in seconds]
    values = pa.array([*seconds, None], pa.timestamp("s", "UTC"))
    parts = np.array(Timestamps(zone=zone).read(values, "at")[0][1:]).T
    assert parts[:-1].tolist() == [[t.hour, t.weekday(), t.day, t.month] for t in local]
    assert np.isnan(parts[-1]).all()
