import re
from dataclasses import fields
from pathlib import Path

import numpy as np
import pyarrow
import pytest

from gpuboost import GPUBoostClassifier, load_model
from gpuboost.columns import kinds
from gpuboost.model import schema_file
from gpuboost.training.parameters import Parameters

ROOT = Path(__file__).parents[2]
CODE = {
    page.name: code
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if (code := re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL))
}


@pytest.mark.parametrize("page", CODE)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec("\n".join(CODE[page]), names)
    assert names["model"].n_estimators_ > 0


def test_the_parameter_page_matches_the_definitions():
    page = (ROOT / "docs/parameters.md").read_text("utf-8")
    for field in fields(Parameters):
        cells = field.metadata["allowed"].wording, field.metadata["meaning"]
        assert f"| `{field.name}` | `{field.default!r}` | {' | '.join(cells)} |" in page


def test_the_recipe_for_a_kind_of_column_works(tmp_path, monkeypatch):
    names = {"__name__": __name__}
    page = (ROOT / "docs/adding-a-column.md").read_text("utf-8")
    exec(re.findall(r"```py\n(.*?)```", page, re.DOTALL)[0], names)
    listed = [*kinds.KINDS, names["Lists"]]
    for module in kinds, schema_file:
        monkeypatch.setattr(module, "KINDS", listed)
    lengths = np.arange(200) % 4
    table = pyarrow.table({"basket": [["item"] * length for length in lengths]})
    GPUBoostClassifier(n_estimators=5).fit(table, lengths).save_model(tmp_path / "lists.gpb")
    model = load_model(tmp_path / "lists.gpb")
    assert (model.predict(table) == lengths).all()
    assert model.shap_values(table).shape == (200, 2, 4)
