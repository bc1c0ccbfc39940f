from html.parser import HTMLParser

import matplotlib
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from matplotlib import pyplot

from gpuboost import Dataset, GPUBoostClassifier, GPUBoostRanker, GPUBoostRegressor
from gpuboost.estimators.evaluation import evaluate
from gpuboost.plots import report, write_report
from tests.support.tables import make_rows

SMALL = {"n_estimators": 3, "max_depth": 2, "random_state": 0}
X, Y = make_rows(200, 1)
GRADES = np.digitize(Y, [-1, 1])
EXPECTED, CALIBRATION, CONFUSION = "Actual against expected", "Calibration", "Confusion matrix"
TASKS = {
    "regression": (GPUBoostRegressor(), Y, {"sample_weight": GRADES}, [EXPECTED]),
    "counts": (GPUBoostRegressor(objective="poisson"), GRADES, {"exposure": 1 + Y**2}, [EXPECTED]),
    "quantiles": (
        GPUBoostRegressor(objective="quantile", quantile_alpha=[0.1, 0.9]),
        Y,
        {},
        [CALIBRATION],
    ),
    "outputs": (
        GPUBoostRegressor(multi_strategy="multi_output_tree"),
        np.c_[Y, -Y],
        {},
        [f"{EXPECTED}: output 0", f"{EXPECTED}: output 1"],
    ),
    "binary": (GPUBoostClassifier(), Y > 0, {"base_margin": Y / 9}, [CALIBRATION, CONFUSION]),
    "multiclass": (GPUBoostClassifier(), GRADES, {}, [CALIBRATION, CONFUSION]),
    "labels": (GPUBoostClassifier(), np.c_[Y > 0, Y > 1], {}, [CALIBRATION, CONFUSION]),
    "ranking": (GPUBoostRanker(), GRADES, {"qid": np.arange(200) % 9}, ["Relevance by score"]),
}
OF_COLUMNS = ["Importance", "SHAP summary", "The first row", "Partial dependence on column 0"]


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.text = [], [], []
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes += attributes

    def handle_data(self, data):
        if data.strip():
            self.text.append((self.tags[-1], data))

    def inside(self, *tags):
        return [text for tag, text in self.text if tag in tags]

    @property
    def titles(self):
        return [text.removesuffix(".") for text in self.inside("b")]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "report.html"


@pytest.mark.parametrize("task", TASKS)
def test_each_task_gets_its_scores_and_plots(task, path):
    model, y, extras, titles = TASKS[task]
    write_report(model.set_params(**SMALL).fit(X, y, **extras), X, y, path, **extras)
    page = Page(path)
    assert page.titles == [*titles, *OF_COLUMNS, "The first tree"]
    assert page.tags.count("svg") == len(page.titles)
    cells = page.inside("th", "td")
    for name, value in evaluate(model, X, y, **extras).items():
        assert float(cells[cells.index(name) + 1]) == pytest.approx(value, rel=1e-4)


@pytest.mark.filterwarnings("error")
def test_names_stay_text_and_nothing_is_fetched(path):
    column, levels = "<script>alert(1)</script>", ["</svg><img src=x onerror=1>", "&amp; 東京 $x$"]
    classes = ['"><iframe src=a>', "<!--", "]]></style>"]
    frame = pd.DataFrame({column: np.array(levels)[GRADES % 2], "a\0\nb": X[:, 0]})
    y = np.array(classes)[GRADES]
    model = GPUBoostClassifier(**SMALL).fit(frame, y, eval_set=[(frame, y)])
    write_report(model, frame, y, path)
    page = Page(path)
    assert {column, "a  b", *levels, *classes} <= set(page.inside("text"))
    assert {f"Partial dependence on {column}", "Learning curves"} <= set(page.titles)
    assert not {"script", "img", "iframe"} & set(page.tags)
    assert not [name for name, _ in page.attributes if name.startswith("on") or name == "src"]
    links = [value for name, value in page.attributes if name.endswith("href")]
    assert links and all(link.startswith(("#", "data:")) for link in links)
    ids = [value for name, value in page.attributes if name == "id"]
    assert len(ids) == len(set(ids))
    assert b"\0" not in path.read_bytes()


def test_costly_plots_see_only_a_sample(path, monkeypatch):
    monkeypatch.setattr(report, "MOST_ROWS", 60)
    model, sizes = GPUBoostRegressor(**SMALL).fit(X, Y), set()

    def counting(method):
        def call(*arguments, **options):
            result = method(*arguments, **options)
            sizes.add(len(result))
            return result

        return call

    model.predict, model.shap_values = counting(model.predict), counting(model.shap_values)
    write_report(model, scipy.sparse.csr_array(X), Y, path)
    assert sizes == {1, 60}
    assert "Scores on all 200 rows" in Page(path).inside("caption")


def test_a_dataset_gets_the_plots_that_need_no_raw_values(path):
    rows = Dataset(X, Y)
    write_report(GPUBoostRegressor(**SMALL).fit(rows), rows, None, path)
    assert Page(path).titles == [EXPECTED, "Importance", "The first tree"]


@pytest.mark.filterwarnings("error")
def test_a_model_with_no_splits_gives_the_same_file_under_any_style(path, tmp_path):
    model, before = GPUBoostRegressor(**SMALL).fit(X, np.ones(200)), pyplot.get_fignums()
    write_report(model, X, np.ones(200), path)
    with matplotlib.rc_context({"svg.image_inline": False, "text.color": "white"}):
        write_report(model, X, np.ones(200), tmp_path / "again.html")
    assert path.read_bytes() == (tmp_path / "again.html").read_bytes()
    assert pyplot.get_fignums() == before


def test_a_failure_leaves_the_old_file(path):
    path.write_text("old")
    with pytest.raises(ValueError, match="y has 5"):
        write_report(GPUBoostRegressor(**SMALL).fit(X, Y), X, Y[:5], path)
    assert [each.read_text() for each in path.parent.iterdir()] == ["old"]
