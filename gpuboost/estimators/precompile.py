"""Compiling the CUDA kernels of common jobs ahead of time, on a machine that may have no card."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
import scipy.sparse

from ..backend import forced_device
from ..kernels.cuda.compiler import Capability, cubin_for
from ..kernels.cuda.hardware import BLOCK_SIZE
from ..kernels.cuda.launcher import FAST_FLOAT64, Card
from ..kernels.cuda.listing import Listed, ListingDevice
from ..kernels.linking import Variant, flatten
from ..kernels.portable.sums import copy_values
from .classifier import GPUBoostClassifier
from .ranker import GPUBoostRanker
from .regressor import GPUBoostRegressor

N_ROWS = 140_000  # enough that cut points come from a sample


def _jobs() -> Iterator[tuple[Any, Any, Any, dict[str, Any]]]:
    """Every loss with and without weights, and each kind of table, with and without sampling."""
    numbers = np.arange(N_ROWS)
    X, y = np.column_stack([numbers % 5, numbers % 300, numbers]) * 1.0, 1.0 + numbers % 3
    for weights, subsample in product([None, y], [1, 0.5]):
        extra: dict[str, Any] = {"sample_weight": weights, "sample_weight_eval_set": [weights]}
        for name in [
            "squared_error",
            "absolute_error",
            "quantile",
            "huber",
            "poisson",
            "gamma",
            "tweedie",
        ]:
            yield GPUBoostRegressor(objective=name, subsample=subsample), X, y, extra
        for labels, strategy in product(
            [y > 1, y, X > 2], ["one_output_per_tree", "multi_output_tree"]
        ):
            model = GPUBoostClassifier(multi_strategy=strategy, subsample=subsample)
            yield model, X, labels, extra
    queries = {"qid": numbers // 10, "eval_qid": [numbers // 10]}
    yield GPUBoostRanker(subsample=0.5), X, y, queries
    yield GPUBoostRegressor(objective="poisson"), X, y, {"exposure": y, "exposure_eval_set": [y]}
    for subsample, by_node, by_tree, levels, rising in product(
        [1, 0.5], [1, 0.5], [1, 0.5], [None, [1], [0, 1]], [None, {2: 1}]
    ):
        shares: dict[str, Any] = {
            "subsample": subsample,
            "colsample_bynode": by_node,
            "colsample_bytree": by_tree,
        }
        rules: dict[str, Any] = {"categorical_features": levels, "monotone_constraints": rising}
        yield GPUBoostRegressor(**shares, **rules), X.astype(np.float32), y, {}
    for levels in [1], [0, 1]:
        for strategy in "one_output_per_tree", "multi_output_tree":
            model = GPUBoostClassifier(multi_strategy=strategy, level_penalty=0.5)
            yield model.set_params(categorical_features=levels), X, y, {}
    yield GPUBoostRegressor(), scipy.sparse.csr_array(X), y, {}


def list_kernels(has_fast_float64: bool) -> set[Listed]:
    """Of a card's facts, only that one decides which kernels it runs."""
    found: set[Listed] = set()
    card = Card(132, 2048, 1 << 17, 1 << 36, has_fast_float64)
    token = forced_device.set(lambda: ListingDevice(card, found))
    try:
        for model, X, y, options in _jobs():
            model.set_params(n_estimators=1, max_depth=3).fit(X, y, eval_set=[(X, y)], **options)
            getattr(model, "predict_proba", model.predict)(X[:2])
            model.shap_values(X[:2])
    finally:
        forced_device.reset(token)
    found.add(
        (Variant(copy_values), flatten((np.empty(0, np.float32), np.empty(0), 0), []), BLOCK_SIZE)
    )
    return found


def precompile(capabilities: list[Capability]) -> int:
    """Fill the kernel cache for these kinds of card, and return the number of cubins."""
    kinds = {capability: capability in FAST_FLOAT64 for capability in capabilities}
    listed = {kind: list_kernels(kind) for kind in set(kinds.values())}
    work = [(*each, capability) for capability, kind in kinds.items() for each in listed[kind]]
    for request in work:
        cubin_for(*request)
    return len(work)
