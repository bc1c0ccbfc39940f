"""An ONNX model, from raw columns to predictions, all in float64."""

import json
from collections.abc import Callable

import numpy as np

from ..columns.base import FIRST_CODE, MISSING_CODE
from ..kernels.formulas.losses import LARGEST_LOG_MEAN
from ..model.model import Model
from ..objectives.losses import objective_of
from .labels import describe, plain_classes
from .nodes import PlainNodes, read_nodes, used_features
from .onnx_columns import CODE_SHIFT, Inputs
from .onnx_graph import ML, ROWS, Value
from .request import Request

BRANCH_LEQ, BRANCH_MEMBER = 0, 6


def _member_codes(nodes: PlainNodes, node: int) -> list[float]:
    """Missing is listed like any level, since onnxruntime merges nested sets by their members."""
    if nodes.members[node] is None:
        return []
    codes = [MISSING_CODE] * int(nodes.missing_right[node]) + list(nodes.members[node] + FIRST_CODE)
    return [float(code + CODE_SHIFT) for code in codes]


def _branches(model: Model, nodes: PlainNodes, features: list[int]) -> dict[str, object]:
    """`TreeEnsemble`'s attributes for all but the leaves, which it numbers apart from branches.

    A root must be a branch. A lone leaf gets one that every row passes, whose other side is a
    spare last leaf.
    """
    is_leaf, roots = nodes.feature < 0, model.forest.starts[:-1]
    branches = np.union1d(np.flatnonzero(~is_leaf), roots)
    is_lone = is_leaf[branches]
    sets = [_member_codes(nodes, node) for node in branches]
    is_set = np.array(list(map(bool, sets)))
    left = nodes.left[branches]
    passed = np.where(is_lone, branches, left + is_set)
    failed = np.where(is_lone, len(is_leaf), left + ~is_set)
    is_leaf = np.append(is_leaf, True)
    number = np.where(is_leaf, is_leaf.cumsum() - 1, np.searchsorted(branches, range(len(is_leaf))))
    missing_passes = ~nodes.missing_right[branches] & ~is_set
    attributes = {
        "tree_roots": np.searchsorted(branches, roots).tolist(),
        "nodes_featureids": np.searchsorted(features, nodes.feature[branches]).tolist(),
        "nodes_modes": np.where(is_set, BRANCH_MEMBER, BRANCH_LEQ).astype(np.uint8),
        "nodes_splits": np.where(is_lone, np.inf, nodes.threshold[branches]),
        "nodes_missing_value_tracks_true": missing_passes.astype(int).tolist(),
        "nodes_truenodeids": number[passed].tolist(),
        "nodes_trueleafs": is_leaf[passed].astype(int).tolist(),
        "nodes_falsenodeids": number[failed].tolist(),
        "nodes_falseleafs": is_leaf[failed].astype(int).tolist(),
    }
    if is_set.any():
        attributes["membership_values"] = np.concatenate([[*own, np.nan] for own in sets if own])
    return attributes


def _scores(model: Model, inputs: Inputs) -> Value:
    """A leaf of `TreeEnsemble` holds one value, so vector leaves take an ensemble an output."""
    nodes, used = read_nodes(model, model.schema.few_levels), used_features(model)
    features, branches = inputs.features(used), _branches(model, nodes, used)
    is_leaf, n_targets = nodes.feature < 0, model.n_outputs // model.forest.width
    sums = [
        features.apply(
            "TreeEnsemble",
            domain=ML,
            n_targets=n_targets,
            leaf_targetids=[*(model.forest.tree[is_leaf] % n_targets).tolist(), 0],
            leaf_weights=np.append(values, 0.0),
            **branches,
        )
        for values in nodes.value[is_leaf].T
    ]
    return inputs.graph.apply("Concat", *sums, axis=1) + (model.start + model.correction)


# onnxruntime's own `Sigmoid` loses the digits of small probabilities.
_INVERSES: dict[str, Callable[[Value], Value]] = {
    "identity": lambda s: s,
    "exponential": lambda s: s.apply("Clip", -LARGEST_LOG_MEAN, LARGEST_LOG_MEAN).apply("Exp"),
    "sigmoid": lambda s: ((s * -1.0).apply("Exp") + 1.0).apply("Reciprocal"),
    "softmax": lambda s: s.apply("Softmax", axis=1),
}


def _add_quantities(model: Model, scores: Value) -> None:
    values = _INVERSES[objective_of(model).link.inverse](scores)
    if len(model.quantiles) > 1:
        ascending = values.apply("TopK", [model.n_outputs], n_results=2, axis=1, largest=0)
        values = ascending.apply("Gather", np.argsort(np.argsort(model.quantiles)), axis=1)
    scores.graph.output("prediction", values, np.float64, [ROWS, model.n_outputs])


def _add_classes(model: Model, scores: Value, classes: np.ndarray) -> None:
    graph, objective = scores.graph, objective_of(model)
    if model.n_outputs < len(classes):  # one score stands for two classes
        scores = scores * (np.array([-1.0, 1.0]) * objective.link.scale)
    if objective.one_class_each:
        labels = graph.apply("Gather", classes, scores.apply("ArgMax", axis=1, keepdims=0))
        graph.output("label", labels, classes.dtype, [ROWS])
    else:
        flags = scores.apply("Greater", 0.0).cast(np.int64)
        graph.output("label", flags, np.int64, [ROWS, len(classes)])
    probabilities = _INVERSES[objective.link.inverse](scores)
    graph.output("probabilities", probabilities, np.float64, [ROWS, len(classes)])


def convert(request: Request) -> bytes:
    model, classes = request.model, request.classes
    inputs = Inputs(model)
    scores = _scores(model, inputs)
    if request.has_margin:
        name = inputs.graph.free_name("base_margin")
        scores = scores + inputs.graph.input(name, np.float64, [ROWS, model.n_outputs])
    if classes is None:
        _add_quantities(model, scores)
    else:
        _add_classes(model, scores, plain_classes(classes))
    inputs.graph.output("scores", scores, np.float64, [ROWS, model.n_outputs])
    return inputs.graph.serialize({"gpuboost": json.dumps(describe(model, classes))})
