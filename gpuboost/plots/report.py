"""One HTML file with a model's scores on a table and the plots that suit its task."""

import io
import re
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from html import escape
from typing import Any, NamedTuple

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes

from ..data.dataset import Dataset, open_rows
from ..data.examples import Given
from ..data.tables import Table
from ..estimators.base import GPUBoostEstimator
from ..kernels.files import write_atomically
from ..model.file import Path
from ..objectives.metrics import choose_metrics
from .agreement import draw_actual_vs_expected, draw_calibration
from .canvas import ElasticFigure
from .confusion import draw_confusion
from .contributions import largest, plot_importance, plot_shap_summary, plot_shap_waterfall
from .dependence import draw_dependence
from .labels import column_names, number, output_names, shorten
from .learning import plot_learning_curves
from .outcomes import Outcomes, observe
from .sample import ShownRows
from .tree import plot_tree

MOST_PANELS = 4  # of partial dependence, and of actual against expected
FEWEST_ROWS, MOST_ROWS = 50, 1000  # in the sample
NODE_BUDGET, VALUE_BUDGET = 10**8, 10**7  # SHAP visits each node, and keeps a value, for each row
WIDEST_IN_A_COLUMN = 7.9  # inches

_PAGE = """<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
 content="default-src 'none'; style-src 'unsafe-inline'; img-src data:">
<link rel="icon" href="data:,">
<title>Model report</title>
<style>
body { font: 15px/1.45 system-ui, sans-serif; color: #1c1c1c; background: white;
  max-width: 1240px; margin: 2em auto; padding: 0 1em }
h2 { border-bottom: 1px solid #ccc; margin-top: 1.6em }
.panels { display: grid; gap: 1.5em 2em; align-items: start;
  grid-template-columns: repeat(auto-fill, minmax(min(480px, 100%), 1fr)) }
figure { margin: 0; break-inside: avoid; overflow-x: auto }
figure.wide { grid-column: 1 / -1 }
figure.wide svg { min-width: 760px }
figcaption { margin-bottom: 0.4em; overflow-wrap: anywhere }
figcaption span, caption { color: #555 }
svg { max-width: 100%; height: auto }
table { border-collapse: collapse }
caption { text-align: left }
th, td { text-align: left; padding: 0.25em 1.5em 0.25em 0; border-bottom: 1px solid #eee;
  font-variant-numeric: tabular-nums }
td { overflow-wrap: anywhere }
</style>
</head>
<body>
<h1>Model report</h1>
"""


class Panel(NamedTuple):
    title: str
    note: str
    draw: Callable[..., Axes]  # takes `ax=`


def _accuracy_panels(model: GPUBoostEstimator, seen: Outcomes) -> Iterator[Panel]:
    objective, names = model._state.objective, output_names(model)
    by_decile = partial(draw_actual_vs_expected, model, seen)
    if objective.takes_queries:
        yield Panel("Relevance by score", "A good ranker's line rises.", by_decile)
    elif objective.gives_means and objective.classes is None:
        for output, name in enumerate(names[:MOST_PANELS]):
            title = "Actual against expected" + f": {name}" * (len(names) > 1)
            note = "The lines agree where the model is unbiased."
            yield Panel(title, note, partial(by_decile, output=output))
    elif not np.isnan(seen.targets[seen.weights > 0]).all():
        note = "On the diagonal, things happen as often as predicted."
        yield Panel("Calibration", note, partial(draw_calibration, model, seen))
    if model.evals_result_:
        yield Panel("Learning curves", "From training.", partial(plot_learning_curves, model))
    if objective.classes is not None:
        note = "Cells hold rows, or their total weight."
        yield Panel("Confusion matrix", note, partial(draw_confusion, model, seen))


def _sample_size(model: GPUBoostEstimator) -> int:
    fitted = model._state.model
    n_nodes, n_values = len(fitted.forest.column), fitted.schema.n_columns * fitted.n_outputs
    return max(min(NODE_BUDGET // n_nodes, VALUE_BUDGET // n_values, MOST_ROWS), FEWEST_ROWS)


def _column_panels(
    model: GPUBoostEstimator, table: Table | Dataset, given: Given
) -> Iterator[Panel]:
    note = "How much the splits on each column lowered the training loss."
    if isinstance(table, Dataset):
        note += " SHAP and partial dependence need the raw table, which a Dataset does not keep."
    yield Panel("Importance", note, partial(plot_importance, model))
    if isinstance(table, Dataset):
        return
    sample = ShownRows.draw(model, table, _sample_size(model), given)
    size = len(sample.rows)
    rows = f"{size:,} sampled rows" if size < table.n_rows else "all rows"
    yield Panel("SHAP summary", f"On {rows}.", partial(plot_shap_summary, model, sample.table))
    note = "How its values make its raw score, before any exposure or base margin."
    yield Panel("The first row", note, partial(plot_shap_waterfall, model, table, base_margin=0))
    gains, names = model.feature_importances_, column_names(model)
    for position in largest(gains, MOST_PANELS).tolist():
        if gains[position] > 0 and not np.isinf(sample.numbers(position)).all():
            draw = partial(draw_dependence, model, sample, position)
            title = f"Partial dependence on {shorten(names[position], 200)}"
            yield Panel(title, f"On {rows}.", draw)


def _figure(panel: Panel) -> str:
    """Inline SVG whose text stays text: it can be searched, and the browser finds the glyphs."""
    # The salt makes the drawing's internal names repeatable, and distinct from other panels'.
    settings = {"svg.fonttype": "none", "svg.hashsalt": ascii(panel.title)}
    stream = io.StringIO()
    with matplotlib.style.context(["default", settings]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        figure = ElasticFigure(layout="constrained")
        panel.draw(ax=figure.add_subplot())
        metadata = dict.fromkeys(["Creator", "Date", "Format", "Type"])
        figure.savefig(stream, format="svg", dpi=150, metadata=metadata)
    document = stream.getvalue()
    drawing = re.sub('<g id="[^"]*"', "<g", document[document.index("<svg") :])
    kind = ' class="wide"' if figure.get_figwidth() > WIDEST_IN_A_COLUMN else ""
    caption = f"<b>{escape(panel.title)}.</b> <span>{escape(panel.note)}</span>"
    return f"<figure{kind}><figcaption>{caption}</figcaption>\n{drawing}</figure>"


def _table(caption: str, rows: list[tuple[str, ...]]) -> str:
    lines = [
        f'<tr><th scope="row">{escape(name)}</th>'
        + "".join(f"<td>{escape(cell)}</td>" for cell in cells)
        + "</tr>"
        for name, *cells in rows
    ]
    return "\n".join([f"<table><caption>{escape(caption)}</caption>", *lines, "</table>"])


def _summary(model: GPUBoostEstimator, seen: Outcomes, given: Given) -> list[str]:
    fitted = model._state.model
    hints = {"coverage": "share of rows between the outer quantiles"}
    ranked = [name for name in seen.metrics if name not in hints]
    for name, metric in choose_metrics(ranked, model._state.objective).items():
        hints[name] = "higher is better" if metric.higher_is_better else "lower is better"
    scores: list[tuple[str, ...]] = [
        (name, number(value, 5), hints[name]) for name, value in seen.metrics.items()
    ]
    extras = [name for name, value in given._asdict().items() if value is not None and name != "y"]
    caption = f"Scores on all {len(seen.weights):,} rows" + "".join(f", with {e}" for e in extras)
    facts: list[tuple[str, ...]] = [
        ("Loss", fitted.objective),
        ("Rounds", f"{fitted.n_rounds:,}"),
        ("Columns", f"{fitted.schema.n_columns:,}"),
        ("Outputs", f"{fitted.n_outputs:,}"),
        ("Fingerprint", model.fingerprint()),
    ]
    return [_table(caption, scores), _table(type(model).__name__, facts)]


def write_report(
    model: GPUBoostEstimator,
    X: Any,
    y: Any,
    path: Path,
    *,
    sample_weight: Any = None,
    exposure: Any = None,
    base_margin: Any = None,
    qid: Any = None,
) -> None:
    """Write one HTML file that has no script and asks for nothing else.

    Scores and accuracy plots use every row. SHAP and partial dependence use a sample.
    """
    table, given = open_rows(
        X, Given(y, sample_weight, exposure, base_margin, qid), model._state.target_names
    )
    with write_atomically(path) as stream:  # opened first, so that a bad path fails at once
        seen = observe(model, table, given, with_metrics=True)
        note = "Later trees correct it."
        tree = Panel("The first tree", note, partial(plot_tree, model))
        sections = {
            "Summary": _summary(model, seen, given),
            "Accuracy": map(_figure, _accuracy_panels(model, seen)),
            "Columns": map(_figure, _column_panels(model, table, given)),
            "Trees": [_figure(tree)],
        }
        parts = [_PAGE]
        for title, blocks in sections.items():
            parts += [f'<h2>{title}</h2>\n<div class="panels">', *blocks, "</div>"]
        stream.write("\n".join([*parts, "</body>\n</html>\n"]).encode(errors="replace"))
