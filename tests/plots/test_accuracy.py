"""Plots that set predictions against targets."""

from itertools import combinations

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from sklearn.calibration import calibration_curve
from sklearn.metrics import confusion_matrix

from gpuboost import GPUBoostClassifier, GPUBoostRegressor, plots
from tests.support.pictures import SMALL, axes, texts
from tests.support.tables import make_rows

JITTER = np.random.default_rng(0).normal(size=(400, 3)) / 100  # margins, so that no scores tie
WEIGHTS = np.arange(400) % 3


def check_curve(ax, happened, chances):
    actual, expected = calibration_curve(happened, chances, n_bins=10, strategy="quantile")
    np.testing.assert_allclose(ax.lines[0].get_xydata(), np.c_[expected, actual])


def cells(ax):
    totals = np.zeros(ax.images[0].get_array().shape)
    for text in ax.texts:
        totals[text.get_position()[::-1]] = float(text.get_text())
    return totals


def test_calibration_of_two_classes():
    X, y = make_rows(400, 3, 2)
    model, margin = GPUBoostClassifier(**SMALL).fit(X, y), {"base_margin": JITTER[:, 0]}
    ax = plots.plot_calibration(model, X, y, **margin, ax=axes())
    check_curve(ax, y, model.predict_proba(X, **margin)[:, 1])


def test_calibration_of_several_classes():
    X, y = make_rows(400, 3, 3)
    model, margin = GPUBoostClassifier(**SMALL).fit(X, y + 10), {"base_margin": JITTER}
    chances = model.predict_proba(X, **margin)
    ax = plots.plot_calibration(model, X, y + 10, **margin, ax=axes())
    check_curve(ax, chances.argmax(axis=1) == y, chances.max(axis=1))
    ax = plots.plot_calibration(model, X, y + 10, output=11, **margin, ax=axes())
    check_curve(ax, y == 1, chances[:, 1])


def test_labels_with_gaps():
    X, y = make_rows(400, 3)
    flags = np.c_[y > 0, y > 1, y < -1].astype(float)
    flags[::4, 1] = np.nan
    model, known = GPUBoostClassifier(**SMALL).fit(X, flags), ~np.isnan(flags)
    ax = plots.plot_calibration(model, X, flags, base_margin=JITTER, ax=axes())
    check_curve(ax, flags[known], model.predict_proba(X, base_margin=JITTER)[known])
    pairs = zip(flags.T, model.predict(X).T, known.T, strict=True)
    expected = [confusion_matrix(true[kept], said[kept]).ravel() for true, said, kept in pairs]
    ax = plots.plot_confusion_matrix(model, X, flags, ax=axes())
    np.testing.assert_array_equal(cells(ax), expected)


def test_calibration_of_quantiles_is_their_coverage():
    X, y = make_rows(400, 3)
    model = GPUBoostRegressor(objective="quantile", quantile_alpha=[0.9, 0.2], **SMALL).fit(X, y)
    below = (y[:, None] <= model.predict(X)).repeat(WEIGHTS, axis=0).mean(axis=0)
    ax = plots.plot_calibration(model, X, y, sample_weight=WEIGHTS, ax=axes())
    np.testing.assert_allclose(ax.lines[0].get_xydata(), [[0.2, below[1]], [0.9, below[0]]])


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_confusion_matrix_holds_total_weights(n_classes):
    X, y = make_rows(400, 3, n_classes)
    model = GPUBoostClassifier(**SMALL).fit(X, y)
    expected = pd.crosstab(y.repeat(WEIGHTS), model.predict(X).repeat(WEIGHTS)).to_numpy()
    ax = plots.plot_confusion_matrix(model, X, y, sample_weight=WEIGHTS, ax=axes())
    np.testing.assert_array_equal(cells(ax), expected)
    np.testing.assert_allclose(ax.images[0].get_array(), expected / expected.sum(1, keepdims=True))


def test_rare_classes_are_pooled():
    X, codes = make_rows(400, 3, 8)
    y = np.array(list("abbcddde"))[codes]
    model = GPUBoostClassifier(**SMALL).fit(X, y)
    ax = plots.plot_confusion_matrix(model, X, y, max_classes=3, ax=axes())
    assert texts(ax.get_yticklabels()) == ["b", "d", "(3 others)"]
    pooled = [np.where(np.isin(each, ["b", "d"]), each, "z") for each in (y, model.predict(X))]
    np.testing.assert_array_equal(cells(ax), pd.crosstab(*pooled))


def test_34_long_class_names_do_not_collide():
    X, codes = make_rows(400, 3, 34)
    y = [f"Equipment and other supplies, kind {code}" for code in codes]
    matplotlib.use("agg")
    ax = plots.plot_confusion_matrix(GPUBoostClassifier(n_estimators=1).fit(X, y), X, y)
    ax.figure.draw_without_rendering()
    pyplot.close(ax.figure)
    boxes = [label.get_window_extent() for label in ax.get_xticklabels() + ax.get_yticklabels()]
    assert len(boxes) == 68 and min(min(box.x0, box.y0) for box in boxes) >= 0
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))


def test_deciles_hold_equal_exposure_in_order_of_rate():
    X, signal = make_rows(400, 3)
    rng = np.random.default_rng(0)
    years = rng.uniform(0.05, 2, 400)
    y = rng.poisson(years * np.exp(signal / 2))
    model = GPUBoostRegressor(objective="poisson", **SMALL).fit(X, y, exposure=years)
    options = {"exposure": years, "base_margin": JITTER[:, 0]}
    rows = pd.DataFrame({"years": years, "y": y, "expected": model.predict(X, **options)})
    rows = (
        rows.mul(WEIGHTS, axis=0)[WEIGHTS > 0].eval("rate = expected / years").sort_values("rate")
    )
    middle = (rows["years"].cumsum() - rows["years"] / 2) / rows["years"].sum()
    totals = rows.groupby(middle // 0.1).sum()

    ax = plots.plot_actual_vs_expected(model, X, y, sample_weight=WEIGHTS, **options, ax=axes())
    np.testing.assert_allclose(ax.lines[0].get_ydata(), totals["y"] / totals["years"])
    np.testing.assert_allclose(ax.lines[1].get_ydata(), totals["expected"] / totals["years"])
    np.testing.assert_allclose([b.get_height() for b in ax.figure.axes[1].patches], totals["years"])


def test_equal_predictions_share_a_group():
    X = np.arange(400)[:, None] >= 300
    y = np.c_[np.zeros(400), np.arange(400)]
    model = GPUBoostRegressor(**SMALL).fit(X, y)
    ax = plots.plot_actual_vs_expected(model, X, y, output=1, ax=axes())
    np.testing.assert_allclose(ax.lines[0].get_xydata(), [[4, 149.5], [9, 349.5]])


def test_a_plot_refuses_a_task_that_it_does_not_suit():
    X, y = make_rows(50, 3)
    means = GPUBoostRegressor(**SMALL).fit(X, y)
    medians = GPUBoostRegressor(objective="quantile", **SMALL).fit(X, y)
    for plot, model, message in (
        (plots.plot_calibration, means, "plot_actual_vs_expected"),
        (plots.plot_confusion_matrix, means, "needs a classifier"),
        (plots.plot_actual_vs_expected, medians, "plot_calibration"),
    ):
        with pytest.raises(ValueError, match=message):
            plot(model, X, y)
