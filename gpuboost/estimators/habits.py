"""Answering XGBoost's arguments and methods with their equivalents here."""

from collections.abc import Callable
from functools import wraps
from typing import NoReturn, ParamSpec, TypeVar

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")

_EQUIVALENTS = {
    **{
        name: f"Pass {name}= to the constructor or to set_params."
        for name in ("verbose", "early_stopping_rounds", "eval_metric", "callbacks")
    },
    "xgb_model": "Pass init_model=, a fitted gpuboost estimator or its model file.",
    "output_margin": "Call raw_scores(X), or decision_function(X) on a classifier.",
    "iteration_range": (
        "staged_predict(X) and staged_predict_proba(X) give the predictions after each round. "
        "After early stopping, the model already ends at its best round."
    ),
    "load_model": "The function gpuboost.load_model(path) returns a new estimator.",
    "get_booster": (
        "The estimator itself has trees_to_dataframe(), importance() and shap_values(X), and "
        "export(path, 'xgboost') writes a file that xgboost.Booster opens."
    ),
    "evals_result": "Read the attribute evals_result_.",
}


def advising(method: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """The method keeps its signature, from which scikit-learn routes metadata."""

    @wraps(method)
    def checked(*arguments: _Arguments.args, **options: _Arguments.kwargs) -> _Result:
        for name in options:
            if name in _EQUIVALENTS:
                raise TypeError(f"{method.__name__} takes no {name}=. {_EQUIVALENTS[name]}")
        return method(*arguments, **options)

    return checked


class Absent:
    """Stands for a method that `hasattr` does not find, and whose error says what to use."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, instance: object, owner: type) -> NoReturn:
        raise AttributeError(
            f"{owner.__name__} has no {self._name}. {_EQUIVALENTS[self._name]}",
            name=None,  # or Python adds a guess of its own, such as save_model for load_model
        )
