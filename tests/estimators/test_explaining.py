"""The estimators describe themselves, and can be subclassed."""

import doctest
import inspect
import pickle

import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV

from gpuboost import GPUBoostClassifier, GPUBoostRanker, GPUBoostRegressor, load_model
from tests.support.tables import make_rows

KINDS = GPUBoostClassifier, GPUBoostRanker, GPUBoostRegressor
X, Y = make_rows(200, 3)


@pytest.mark.parametrize("kind", KINDS)
def test_the_signature_is_the_constructors_own_and_typed(kind):
    parameters = inspect.signature(kind, follow_wrapped=False).parameters
    assert set(parameters) == set(kind().get_params()) > {"max_depth"}
    assert parameters["max_depth"].annotation == int | None
    assert all(each.kind is each.KEYWORD_ONLY for each in parameters.values())


@pytest.mark.parametrize("kind", KINDS)
def test_help_explains_every_parameter_and_attribute(kind):
    attributes = [name for name in dir(kind) if name.endswith("_") and not name.startswith("_")]
    lines = kind.__doc__.splitlines()
    heads = [line.partition(" : ")[0] for line in lines]
    for name in [*kind().get_params(), *attributes]:
        assert lines[heads.index(name) + 1].startswith("    "), name


@pytest.mark.parametrize("kind", KINDS)
def test_the_example_in_help_runs(kind):
    example = doctest.DocTestParser().get_doctest(kind.__doc__, {}, kind.__name__, None, 0)
    failed, attempted = doctest.DocTestRunner().run(example)
    assert failed == 0 < attempted


class Shifted(GPUBoostRegressor):
    def __init__(self, shift=0.0, **parameters):
        super().__init__(**parameters)
        self.shift = shift

    def predict(self, X):
        return super().predict(X) + self.shift


class Stumps(GPUBoostRegressor):
    def __init__(self, count=5):
        super().__init__(n_estimators=count, max_depth=1)
        self.count = count


def test_a_subclass_has_its_own_parameters_and_its_parents():
    model = clone(Shifted(shift=3.0, n_estimators=4)).set_params(max_depth=2)
    assert (model.shift, model.n_estimators, model.max_depth) == (3.0, 4, 2)
    search = GridSearchCV(model, {"shift": [9.0, 0.0]}, scoring="r2", cv=2).fit(X, Y)
    assert search.best_params_ == {"shift": 0.0}
    with pytest.raises(ValueError, match=r"Shifted has no parameter 'shfit'.*'shift'"):
        model.set_params(shfit=1)


@pytest.mark.parametrize("model", [Shifted(1.0, n_estimators=5, max_depth=1), Stumps()])
def test_a_subclass_saves_the_model_that_it_fitted(model, tmp_path):
    expected = GPUBoostRegressor(n_estimators=5, max_depth=1).fit(X, Y).fingerprint()
    pickle.loads(pickle.dumps(clone(model).fit(X, Y))).save_model(tmp_path / "model.gpb")
    loaded = load_model(tmp_path / "model.gpb")
    assert (loaded.fingerprint(), loaded.max_depth) == (expected, 1)
