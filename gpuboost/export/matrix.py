"""A model for the runtimes that take one matrix of numbers: XGBoost and Treelite.

The matrix has the table's columns. A numeric level is its own *category*, and a text's is its
place among the column's levels.
"""

from dataclasses import replace

import numpy as np

from ..model.schema import CALENDAR_PARTS, DENSE, SPARSE_WITH_NAN, TEXT, Column
from .nodes import PlainNodes, read_nodes, used_features
from .request import Request

# A split on a target statistic lists its levels, and XGBoost keeps a bit for each category.
MOST_LEVELS = 1024
CATEGORY_LIMIT = 100_000


def categories(column: Column) -> np.ndarray | None:
    """Each level's category, or None if the levels are numbers that cannot be categories."""
    levels = column.levels
    if column.kind == TEXT:
        return np.arange(len(levels))
    suited = (levels >= 0) & (levels < CATEGORY_LIMIT) & (levels == np.rint(levels))
    return levels.astype(np.int64) if suited.all() else None


def _obstacle(column: Column, part: str | None) -> tuple[str, str] | None:
    """What a matrix cannot hold of a feature, and what to train on instead."""
    if part in CALENDAR_PARTS:
        return f"is split on by its {part}", "its calendar parts as columns of numbers"
    if column.origin:
        return "holds integers beyond 2^53", f"the column less {int(column.origin)}"
    if len(column.levels) > MOST_LEVELS:
        fault = f"has target statistics for {len(column.levels):,} levels"
        return fault, f"its {MOST_LEVELS:,} commonest levels at most"
    if column.has_levels and categories(column) is None:
        fault = f"has levels that are not whole numbers from 0 to {CATEGORY_LIMIT - 1:,}"
        return fault, "the column as text"
    return None


def _absent_as_zero(request: Request, nodes: PlainNodes, format: str) -> PlainNodes:
    """These runtimes take what a sparse matrix leaves out for missing, so that must go with 0."""
    zero_right = (nodes.feature >= 0) & (nodes.threshold < 0)
    differing = nodes.feature[(nodes.feature >= 0) & (zero_right != nodes.missing_right)]
    if request.model.schema.layout == SPARSE_WITH_NAN and len(differing):
        request.refuse_unless_forced(
            f"The model was trained on sparse rows with NaN, and column {differing[0]} tells NaN "
            f"from an absent 0, which format={format!r} cannot. Use format='onnx'.",
            "rows must be made dense for it",
        )
        return nodes
    return replace(nodes, missing_right=zero_right)


def matrix_nodes(request: Request, format: str) -> PlainNodes:
    """Nodes that read only the table's own columns, and whose members are categories."""
    model = request.model
    if request.has_margin:
        request.refuse_unless_forced(
            f"The model was trained with base_margin, which format={format!r} cannot insist on. "
            "Use format='onnx', where it is an input.",
            "whoever predicts must add the margin to its raw scores",
        )
    if len(model.quantiles) > 1:
        raise ValueError(
            f"The model sorts its {len(model.quantiles)} quantiles in each row, which "
            f"format={format!r} cannot do. Use format='onnx', or a model for each quantile_alpha."
        )
    schema, sources, parts = model.schema, model.sources, model.parts
    for feature in used_features(model):
        if obstacle := _obstacle(schema.column(sources[feature]), parts[feature]):
            raise ValueError(
                f"Column {schema.labels[sources[feature]]!r} {obstacle[0]}, which "
                f"format={format!r} cannot hold. Use format='onnx', or train on {obstacle[1]}."
            )
    set_columns = [*schema.few_levels, *schema.many_levels]
    nodes = read_nodes(model, set_columns)
    for at in set_columns:
        if (own := categories(schema.column(at))) is not None:
            for split in np.flatnonzero(nodes.feature == at):
                nodes.members[split] = own[nodes.members[split]].tolist()
    return nodes if schema.layout == DENSE else _absent_as_zero(request, nodes, format)
