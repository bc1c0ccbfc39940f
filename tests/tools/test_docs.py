import re
from dataclasses import fields
from pathlib import Path

import pytest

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
