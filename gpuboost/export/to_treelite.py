"""Treelite's checkpoint, with float64 thresholds and leaves."""

import numpy as np
from treelite.model_builder import Metadata, ModelBuilder, PostProcessorFunc, TreeAnnotation

from ..model.model import Model
from ..objectives.losses import objective_of
from .labels import describe, text_levels
from .matrix import matrix_nodes
from .nodes import PlainNodes
from .request import Request


def _start_builder(model: Model, classes: np.ndarray | None) -> ModelBuilder:
    """Outputs are the classes of one target under softmax, and otherwise a target each."""
    objective, n_outputs, width = objective_of(model), model.n_outputs, model.forest.width
    task, link = objective.in_treelite, objective.link
    n_trees = len(model.forest.sizes)
    outputs = [index % n_outputs if width == 1 else -1 for index in range(n_trees)]
    if link.is_joint:
        n_classes, leaf_shape = [n_outputs], (1, width)
        annotation = TreeAnnotation(n_trees, target_id=[0] * n_trees, class_id=outputs)
    else:
        n_classes, leaf_shape = [1] * n_outputs, (width, 1)
        annotation = TreeAnnotation(n_trees, target_id=outputs, class_id=[0] * n_trees)
    return ModelBuilder(
        threshold_type="float64",
        leaf_output_type="float64",
        metadata=Metadata(
            model.schema.n_columns, task, False, len(n_classes), n_classes, leaf_shape
        ),
        tree_annotation=annotation,
        postprocessor=PostProcessorFunc(link.inverse, sigmoid_alpha=link.scale),
        base_scores=(model.start + model.correction).tolist(),
        attributes={"gpuboost": describe(model, classes) | {"levels": text_levels(model)}},
    )


def _add_split(builder: ModelBuilder, nodes: PlainNodes, node: int, root: int) -> None:
    feature, left = int(nodes.feature[node]), int(nodes.left[node]) - root
    children = {"left_child_key": left, "right_child_key": left + 1}
    default_left = not nodes.missing_right[node]
    if members := nodes.members[node]:
        builder.categorical_test(
            feature,
            default_left=default_left,
            category_list=members,
            category_list_right_child=True,
            **children,
        )
    else:
        threshold = nodes.threshold[node]
        builder.numerical_test(
            feature, threshold, default_left=default_left, opname="<=", **children
        )
    builder.gain(nodes.gain[node])


def convert(request: Request) -> bytes:
    model, classes = request.model, request.classes
    nodes, starts = matrix_nodes(request, "treelite"), model.forest.starts.tolist()
    builder = _start_builder(model, classes)
    for tree in map(range, starts[:-1], starts[1:]):
        builder.start_tree()
        for node in tree:
            builder.start_node(node - tree.start)
            if nodes.feature[node] >= 0:
                _add_split(builder, nodes, node, tree.start)
            else:
                values = nodes.value[node].tolist()
                builder.leaf(values if len(values) > 1 else values[0])
            builder.sum_hess(nodes.cover[node])
            builder.end_node()
        builder.end_tree()
    return builder.commit().serialize_bytes()
