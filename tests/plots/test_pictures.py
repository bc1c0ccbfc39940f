"""Plots of a model and its columns. What is drawn is checked against plain computations."""

import io
import subprocess
import sys
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import polars
import pyarrow
import pytest
import scipy.sparse
from matplotlib import pyplot
from matplotlib.figure import Figure

from gpuboost import Dataset, GPUBoostClassifier, GPUBoostRegressor, load_model, plots
from gpuboost.plots import sample
from tests.support.pictures import SMALL, axes, texts
from tests.support.tables import make_frame, make_rows


def drawn_text(ax):
    """The text as it is rendered. A formula comes out in pieces."""
    stream = io.BytesIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(stream, format="svg")
    return [node.text for node in ElementTree.fromstring(stream.getvalue()).findall(".//{*}text")]


@pytest.fixture(scope="module")
def fitted():
    X, y = make_frame(600)
    return GPUBoostRegressor(**SMALL).fit(X, y), X


@pytest.fixture(scope="module")
def classifier():
    X, codes = make_rows(300, 4, 3)
    return GPUBoostClassifier(**SMALL).fit(X, np.array(["a", "b", "c"])[codes]), X


@pytest.mark.parametrize(("metric", "choose"), [("logloss", np.argmin), ("auc", np.argmax)])
@pytest.mark.parametrize("patience", [None, 3])
def test_learning_curves_mark_the_best_round(metric, choose, patience, tmp_path):
    X, y = make_rows(300, 3, 2)
    options = {"eval_metric": ["error", metric], "early_stopping_rounds": patience}
    model = GPUBoostClassifier(n_estimators=30, learning_rate=1, random_state=0, **options)
    model.fit(X[:150], y[:150], eval_set=[(X[:150], y[:150]), (X[150:], y[150:])])
    model.save_model(tmp_path / "model")
    *curves, mark = plots.plot_learning_curves(load_model(tmp_path / "model"), ax=axes()).lines
    recorded = [each[metric] for each in model.evals_result_.values()]
    assert [list(curve.get_ydata()) for curve in curves] == recorded
    assert mark.get_xdata()[0] == choose(recorded[1]) < len(recorded[1]) - 1


def test_a_continued_models_curve_starts_at_its_own_round():
    X, y = make_rows(300, 3)
    first = GPUBoostRegressor(n_estimators=2, random_state=0).fit(X[:150], y[:150])
    model = GPUBoostRegressor(n_estimators=50, learning_rate=1, early_stopping_rounds=5)
    model.set_params(random_state=0)
    model.fit(X[:150], y[:150], init_model=first, eval_set=[(X[150:], y[150:])])
    curve, mark = plots.plot_learning_curves(model, ax=axes()).lines
    assert (curve.get_xdata()[0], mark.get_xdata()[0]) == (2, model.best_iteration_)


def test_importance_is_the_largest_totals_in_order(fitted):
    model, _ = fitted
    gains = model.trees_to_dataframe().groupby("feature")["gain"].sum().nlargest(3)
    ax = plots.plot_importance(model, max_columns=3, ax=axes())
    assert texts(ax.get_yticklabels()) == list(gains.index)
    assert [bar.get_width() for bar in ax.patches] == pytest.approx(list(gains))


def follow(ax, row):
    """Answer a drawn tree's questions for a row, and read the leaf."""
    boxes = {t.get_position(): t.get_text() for t in ax.texts if t.get_bbox_patch()}
    answers = [text.get_text() for text in ax.texts if not text.get_bbox_patch()]
    branches = {}
    for line, answer in zip(ax.lines, answers, strict=True):
        (_, top), _, end = line.get_xydata()
        branches.setdefault((end[0] - 1, top), {}).update(dict.fromkeys(answer.split(", "), end))
    place = min(boxes)
    while place in branches:
        name, question = boxes[place].split("\n")
        verb, _, rest = question.partition(" ")
        if pd.isna(row[name]):
            answer = "missing"
        elif rest == "not missing":
            answer = "yes"
        else:
            holds = row[name] <= float(rest) if verb == "≤" else row[name] in rest.split(", ")
            answer = "yes" if holds else "no"
        place = tuple(branches[place][answer])
    return float(boxes[place])


def test_a_drawn_tree_leads_each_row_to_its_leaf():
    X, y = make_frame(300)
    X = X[["amount [€]", "count", "colour"]].round(1)
    model = GPUBoostRegressor(max_depth=4, **SMALL).fit(X, y + 3 * X["amount [€]"].isna())
    for tree in (0, 5):
        ax = plots.plot_tree(model, tree, ax=axes())
        values = model.trees_to_dataframe().query(f"tree == {tree}")["value"].to_numpy()
        read = [follow(ax, row) for row in X.to_dict("records")]
        assert read == pytest.approx(values[model.apply(X)[:, tree]], rel=6e-3)


def test_a_cut_tree_counts_its_hidden_leaves(fitted):
    model, _ = fitted
    ends = [t for t in texts(plots.plot_tree(model, max_depth=1, ax=axes()).texts) if "leaves" in t]
    nodes = model.trees_to_dataframe().query("tree == 0")
    assert sum(int(text.split()[1]) for text in ends) == (nodes["left"] < 0).sum()


def test_a_timestamp_is_asked_about_in_its_own_zone():
    X = pd.DataFrame({"when": pd.date_range("2026-01-01", periods=200, freq="D", tz="Asia/Tokyo")})
    model = GPUBoostRegressor(n_estimators=1, subsample=1).fit(X, np.arange(200) >= 45)
    [question] = [t for t in texts(plots.plot_tree(model, ax=axes()).texts) if "≤" in t]
    moment = pd.Timestamp(question.partition("≤")[2], tz="Asia/Tokyo")
    assert X["when"][44] <= moment < X["when"][45]


def test_the_shap_summary_has_a_dot_for_each_value(fitted):
    model, X = fitted
    values = pd.DataFrame(model.shap_values(X)[:, :-1], columns=X.columns)
    ax = plots.plot_shap_summary(model, X, ax=axes())
    names = list(values.abs().mean().sort_values(ascending=False, kind="stable").index)
    assert texts(ax.get_yticklabels()) == names
    for row, (name, dots) in enumerate(zip(names, ax.collections, strict=True)):
        np.testing.assert_allclose(dots.get_offsets()[:, 0], values[name])
        assert abs(dots.get_offsets()[:, 1] - row).max() < 0.5
    redness = ax.collections[names.index("count")].get_facecolors()[:, 0]
    assert (np.diff(redness[np.argsort(X["count"])]) >= 0).all() and np.ptp(redness) > 0.5


def test_several_outputs_are_summarised_in_a_grid(classifier):
    model, X = classifier
    sizes = abs(model.shap_values(X)[:, :-1]).mean(axis=0)
    ax = plots.plot_shap_summary(model, X, ax=axes())
    order = [int(name.removeprefix("column ")) for name in texts(ax.get_yticklabels())]
    np.testing.assert_allclose(ax.images[0].get_array(), sizes[order])
    assert texts(ax.get_xticklabels()) == ["a", "b", "c"]


@pytest.mark.parametrize("output", [None, "b"])
def test_a_waterfall_runs_from_the_baseline_to_the_score(classifier, output):
    model, X = classifier
    row = int(np.flatnonzero(model.predict(X) == "c")[3])
    chosen = 2 if output is None else 1
    ax = plots.plot_shap_waterfall(model, X, row, output=output, max_columns=2, ax=axes())
    values = model.shap_values(X)[row, :, chosen]
    starts, steps = np.array([(bar.get_x(), bar.get_width()) for bar in ax.patches]).T
    assert steps[:2] == pytest.approx(sorted(values[:-1], key=abs, reverse=True)[:2])
    assert starts == pytest.approx([values[-1], *(starts + steps)[:-1]])
    assert starts[-1] + steps[-1] == pytest.approx(model.decision_function(X)[row, chosen])
    assert texts(ax.get_yticklabels())[-1] == "2 other columns"


@pytest.mark.parametrize("convert", [pd.DataFrame, polars.from_pandas, pyarrow.table])
def test_dependence_on_numbers_and_levels(fitted, convert, monkeypatch):
    monkeypatch.setattr(sample, "BATCH_ROWS", 250)
    model, X = fitted
    table = convert(X.iloc[:, ::-1].astype({"colour": "category"}))
    weights = np.arange(len(X)) % 5

    def mean_at(name, value):
        return np.average(model.predict(X.assign(**{name: value})), weights=weights)

    def plot(name):
        return plots.plot_partial_dependence(model, table, name, sample_weight=weights, ax=axes())

    curve, missing, _ = plot("amount [€]").lines
    grid, means = curve.get_data()
    assert len(grid) == 30 and (np.diff(grid) > 0).all()
    assert means == pytest.approx([mean_at("amount [€]", value) for value in grid])
    assert missing.get_ydata()[0] == pytest.approx(mean_at("amount [€]", np.nan))
    for name, n_levels in (("colour", 5), ("shop", 15)):
        ax = plot(name)
        levels = [None if text == "(missing)" else text for text in texts(ax.get_yticklabels())]
        assert len(set(levels)) == n_levels and None in levels
        assert ax.lines[0].get_xdata() == pytest.approx([mean_at(name, each) for each in levels])
    moments, means = plot("when").lines[0].get_data()
    assert means == pytest.approx([mean_at("when", pd.Timestamp(m, tz="UTC")) for m in moments])


@pytest.mark.parametrize("convert", [np.asarray, scipy.sparse.csr_matrix, np.ndarray.tolist])
@pytest.mark.parametrize("position", [0, 3])
def test_dependence_of_each_class_on_an_array(classifier, convert, position):
    model, X = classifier
    ax = plots.plot_partial_dependence(model, convert(X), position, max_values=4, ax=axes())
    tables = [np.where(np.arange(4) == position, value, X) for value in ax.lines[0].get_xdata()]
    expected = np.array([model.predict_proba(table).mean(axis=0) for table in tables])
    np.testing.assert_allclose([line.get_ydata() for line in ax.lines[:6:2]], expected.T)


def test_an_output_looks_the_same_in_every_dependence_plot():
    number, level = np.arange(200) % 7, np.arange(200) % 2
    X = pd.DataFrame({"number": number, "level": pd.Categorical(level)})
    y = np.column_stack([number] * 2 + [number + level] * 4 + [level] * 2)
    model, looks = GPUBoostRegressor(**SMALL).fit(X, y), []
    for column in X:
        legend = plots.plot_partial_dependence(model, X, column, ax=axes()).get_legend()
        styles = [(line.get_color(), line.get_marker()) for line in legend.legend_handles]
        looks.append(dict(zip(texts(legend.get_texts()), styles, strict=True)))
    both = looks[0] | looks[1]
    assert both == looks[1] | looks[0]
    assert len(set(both.values())) == 8


def test_a_sample_is_spread_over_the_table_and_keeps_its_margins():
    X = np.c_[np.arange(2000.0), np.arange(2000) % 2]
    model = GPUBoostRegressor(**SMALL).fit(X, 50 * X[:, 1], base_margin=-X[:, 0])
    dots = plots.plot_shap_summary(model, X, max_rows=40, ax=axes()).collections[0]
    assert len(dots.get_offsets()) == 40
    ax = plots.plot_partial_dependence(
        model, X, 0, base_margin=0, max_rows=40, max_values=40, ax=axes()
    )
    rows = ax.lines[0].get_xdata().astype(int)
    assert len(rows) == 40 and np.ptp(rows) > 1500
    ax = plots.plot_partial_dependence(model, X, 1, base_margin=-X[:, 0], max_rows=40, ax=axes())
    expected = model.predict(X[rows] * [1, 0], base_margin=-X[rows, 0]).mean()
    assert ax.lines[0].get_ydata()[0] == pytest.approx(expected)


def test_a_column_of_mostly_zeros_gets_a_full_curve_from_rows_that_have_weight():
    X = np.maximum(np.arange(-1900.0, 100), 0)[:, None]
    model, weights = GPUBoostRegressor(**SMALL).fit(X, X[:, 0]), X[:, 0] < 70
    ax = plots.plot_partial_dependence(model, X, 0, sample_weight=weights, max_rows=2000, ax=axes())
    grid = ax.lines[0].get_xdata()
    assert len(grid) == 30 and grid[0] == 0 and 45 < grid[-1] < 55  # the 99th centile is 49.3


def test_rows_on_a_gpu_are_drawn_alike(classifier, cupy):
    model, X = classifier
    tables = X[:40], cupy.asarray(X[:40])
    host, card = (plots.plot_partial_dependence(model, each, 0, ax=axes()) for each in tables)
    np.testing.assert_array_equal(host.lines[0].get_xydata(), card.lines[0].get_xydata())


def test_names_are_drawn_literally():
    column, levels, classes = r"$\bad{$ a", ["$1-$2", r"\$x\$"], ["$a$", "_b", "c"]
    X = pd.DataFrame({column: levels * 90})
    y = np.array(classes)[np.arange(180) % 2 + (np.arange(180) % 6 == 1)]
    model = GPUBoostClassifier(**SMALL).fit(X, y)
    for ax, expected in (
        (plots.plot_importance(model, ax=axes()), [column]),
        (plots.plot_tree(model, ax=axes()), [column, "Tree 0, which adds to the score for $a$"]),
        (plots.plot_shap_summary(model, X, ax=axes()), [column, *classes]),
        (plots.plot_shap_waterfall(model, X, ax=axes()), [f"{column} = {levels[0]}"]),
        (plots.plot_partial_dependence(model, X, column, ax=axes()), [column, *levels, *classes]),
        (plots.plot_confusion_matrix(model, X, y, ax=axes()), classes),
    ):
        assert set(expected) <= set(drawn_text(ax))


def test_long_names_stay_distinct_and_inside_a_new_figure():
    X, y = make_rows(100, 3)
    names = [f"{'before ' * 7}{middle}{' after' * 5}" for middle in "AB"] + ["x" * 500]
    model = GPUBoostRegressor(**SMALL).fit(pd.DataFrame(X, columns=names), y)
    matplotlib.use("agg")
    ax = plots.plot_importance(model)
    ax.figure.draw_without_rendering()
    pyplot.close(ax.figure)
    shown = sorted(texts(ax.get_yticklabels()))
    assert "A after" in shown[0] and "B after" in shown[1] and max(map(len, shown)) <= 44
    assert min(label.get_window_extent().x0 for label in ax.get_yticklabels()) >= 0
    assert ax.get_window_extent().width > 4 * ax.figure.dpi


def test_given_axes_keep_their_figure_as_it_is(fitted):
    ax, before = Figure(figsize=(3, 2)).add_subplot(), pyplot.get_fignums()
    assert plots.plot_importance(fitted[0], ax=ax) is ax
    assert list(ax.figure.get_size_inches()) == [3, 2] and pyplot.get_fignums() == before


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model, X: plots.plot_learning_curves(model), "eval_set"),
        (lambda model, X: plots.plot_importance(model, max_columns=0), "max_columns is 0"),
        (lambda model, X: plots.plot_importance(GPUBoostRegressor()), "not fitted"),
        (lambda model, X: plots.plot_tree(model, 24), "tree is 24.* 0 to 23"),
        (lambda model, X: plots.plot_shap_summary(model, X, output=0), "scores for a, b, c"),
        (lambda model, X: plots.plot_shap_summary(model, Dataset(X)), "raw values"),
        (lambda model, X: plots.plot_shap_waterfall(model, X, 300), "row is 300"),
        (lambda model, X: plots.plot_partial_dependence(model, X, "age"), "'age'"),
        (lambda model, X: plots.plot_partial_dependence(model, X, 0, sample_weight=[1]), "has 1"),
    ],
)
def test_a_refusal_names_the_cause_and_leaves_no_figure(classifier, call, message):
    before = pyplot.get_fignums()
    with pytest.raises(ValueError, match=message):
        call(*classifier)
    assert pyplot.get_fignums() == before


def test_a_missing_matplotlib_names_the_extra():
    code = "import sys; sys.modules['matplotlib'] = None; import gpuboost.plots"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "'plot' extra" in result.stderr
