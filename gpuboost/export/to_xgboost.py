"""XGBoost's JSON model.

The starting score goes into the first trees' leaves and `base_score` is neutral. That avoids a
round trip through the link in float32, and makes `base_margin` add to the score as it does here.
"""

import json
from typing import Any

import numpy as np

from ..columns.base import Column
from ..model.model import Model
from ..model.schema import Schema
from ..objectives.losses import objective_of
from .labels import describe, text_levels
from .matrix import matrix_nodes
from .nodes import PlainNodes
from .request import Request
from .single_precision import LARGEST, check_thresholds, strict_bounds, to_single

UNSEEN_NAME = "<unseen>"  # XGBoost refuses a frame with a category that the model does not name
VERSION = [3, 1, 0]  # the first to store the names of categories
NO_PARENT = 2**31 - 1
INT64_ARRAY = 15


def _floats(values: np.ndarray) -> list[float]:
    """The shortest decimals that read back as the same float32."""
    return to_single(np.clip(values, -LARGEST, LARGEST)).astype(str).astype(float).tolist()


def _structure(nodes: PlainNodes, span: slice, n_columns: int) -> dict[str, Any]:
    """All of a tree but its bounds and leaf values."""
    is_split = nodes.feature[span] >= 0
    left, parents = nodes.left[span] - span.start, np.full(len(is_split), NO_PARENT)
    parents[left[is_split]] = parents[left[is_split] + 1] = np.flatnonzero(is_split)
    sets = {node: members for node, members in enumerate(nodes.members[span]) if members}
    sizes = list(map(len, sets.values()))
    return {
        "tree_param": {
            "num_deleted": "0",
            "num_feature": str(n_columns),
            "num_nodes": str(len(is_split)),
            "size_leaf_vector": "1",
        },
        "left_children": np.where(is_split, left, -1).tolist(),
        "right_children": np.where(is_split, left + 1, -1).tolist(),
        "parents": parents.tolist(),
        "split_indices": np.maximum(nodes.feature[span], 0).tolist(),
        "default_left": (is_split & ~nodes.missing_right[span]).astype(int).tolist(),
        "split_type": [int(node in sets) for node in range(len(is_split))],
        "categories": [category for members in sets.values() for category in members],
        "categories_nodes": list(sets),
        "categories_segments": np.cumsum([0, *sizes])[:-1].tolist(),
        "categories_sizes": sizes,
        "loss_changes": _floats(np.where(is_split, nodes.gain[span], 0)),
        "sum_hessian": _floats(nodes.cover[span]),
    }


def _trees(model: Model, nodes: PlainNodes) -> list[dict[str, Any]]:
    """A tree of vector leaves becomes one for each output: their format differs by release."""
    bounds, starts = strict_bounds(nodes), model.forest.starts.tolist()
    scale = objective_of(model).link.scale
    trees: list[dict[str, Any]] = []
    for span in map(slice, starts[:-1], starts[1:]):
        structure, is_leaf = (
            _structure(nodes, span, model.schema.n_columns),
            nodes.feature[span] < 0,
        )
        for values in nodes.value[span].T:
            start = (
                model.start[len(trees)] + model.correction if len(trees) < len(model.start) else 0
            )
            leaves = np.where(is_leaf, scale * (values + start), 0)
            if abs(leaves).max() > LARGEST:
                raise ValueError(
                    f"A leaf holds {abs(leaves).max():g}, which is beyond XGBoost's float32. Use "
                    "format='onnx' or 'treelite', or rescale the target."
                )
            conditions = _floats(np.where(is_leaf, leaves, bounds[span]))
            own = {
                "id": len(trees),
                "base_weights": _floats(leaves),
                "split_conditions": conditions,
            }
            trees.append(structure | own)
    return trees


def _category_names(column: Column) -> list[Any]:
    """The name of each category, from 0 up; none if XGBoost is to read the column as numbers."""
    if (names := column.level_names) is not None:
        return [name.encode() for name in dict.fromkeys([*names, UNSEEN_NAME])]
    own = column.categories
    return [] if own is None else list(range(own.max(initial=-1) + 1))


def _encoding(names: list[Any]) -> dict[str, Any]:
    if names and isinstance(names[0], int):
        return {"type": INT64_ARRAY, "values": names}
    text = b"".join(names)
    return {
        "offsets": np.cumsum([0, *map(len, names)]).tolist() if names else [],
        "utf8_bytes": list(text),
        "values": np.frombuffer(text, np.int8).tolist(),  # the same, for releases before 3.5
    }


def _stored_categories(names: list[list[Any]]) -> dict[str, Any]:
    """What XGBoost recodes a frame's category columns with."""
    if not any(names):
        return {"enc": [], "feature_segments": [], "sorted_idx": []}
    return {
        "enc": list(map(_encoding, names)),
        "feature_segments": np.cumsum([0, *map(len, names)]).tolist(),
        "sorted_idx": [at for own in names for at in sorted(range(len(own)), key=own.__getitem__)],
    }


def _feature_names(schema: Schema) -> list[str]:
    """Empty if XGBoost would reject any, so that columns go by position."""
    names = list(map(str, schema.names or []))
    suited = all(name.isprintable() and not set(name) & set("[]<") for name in names)
    return names if suited and len(set(names)) == len(names) else []


def convert(request: Request) -> bytes:
    model, classes = request.model, request.classes
    schema, n_outputs = model.schema, model.n_outputs
    nodes = matrix_nodes(request, "xgboost")
    check_thresholds(request, nodes)
    trees = _trees(model, nodes)
    names = [_category_names(schema.column(at)) for at in range(schema.n_columns)]
    link, (name, group) = objective_of(model).link, objective_of(model).in_xgboost
    n_classes = n_outputs if link.is_joint else 0
    objective = {"name": name, group: {"num_class": str(n_classes)} if n_classes else {}}
    booster = {
        "gbtree_model_param": {
            "num_parallel_tree": str(model.n_parallel),
            "num_trees": str(len(trees)),
        },
        "iteration_indptr": list(range(0, len(trees) + 1, model.n_parallel * n_outputs)),
        "tree_info": [index % n_outputs for index in range(len(trees))],
        "trees": trees,
        "cats": _stored_categories(names),
    }
    description = describe(model, classes) | {"levels": text_levels(model)}
    learner = {
        "attributes": {"gpuboost": json.dumps(description)},
        "feature_names": _feature_names(schema),
        "feature_types": ["c" if own else "float" for own in names],
        "gradient_booster": {"name": "gbtree", "model": booster},
        "learner_model_param": {
            "base_score": json.dumps([link.neutral] * n_outputs, separators=(",", ":")),
            "boost_from_average": "0",
            "num_class": str(n_classes),
            "num_feature": str(schema.n_columns),
            "num_target": str(1 if n_classes else n_outputs),
        },
        "objective": objective,
    }
    # XGBoost's parser does not decode escapes such as \u20ac.
    document = {"learner": learner, "version": VERSION}
    return json.dumps(document, ensure_ascii=False, separators=(",", ":")).encode()
