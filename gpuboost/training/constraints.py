"""Reading monotone and interaction constraints, which users give by column."""

import ast
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..backend import Device
from ..kernels.portable.constraints import Interactions
from ..kernels.portable.split import Monotone
from ..model.schema import Schema, positions_of


class Constraints(NamedTuple):
    sources: np.ndarray  # for each feature, its column
    directions: np.ndarray | None  # for each feature
    groups: np.ndarray | None  # for each feature, a bit for each group that holds it

    def allocate(
        self, device: Device, n_trees: int, n_nodes: int
    ) -> tuple[Monotone | None, Interactions | None]:
        empty, monotone, interactions = partial(device.empty_each, n_trees), None, None
        if self.directions is not None:
            monotone = Monotone(device.put(self.directions), empty(2 * n_nodes, "float64"))
        if self.groups is not None:
            n_words = self.groups.shape[1]
            per_node = empty(n_nodes * n_words, "int64"), empty(n_nodes, "int64")
            interactions = Interactions(
                device.put(self.sources), device.put(self.groups), n_words, *per_node
            )
        return monotone, interactions


def _parsed(value: Any, name: str) -> Any:
    """XGBoost also takes constraints as text, such as "(1,0,-1)"."""
    try:
        return ast.literal_eval(value) if isinstance(value, str) else value
    except (SyntaxError, ValueError) as error:
        raise ValueError(f"{name} is {value!r}, which cannot be read as a list.") from error


def _directions(request: Any, schema: Schema) -> np.ndarray:
    name = "monotone_constraints"
    request = _parsed(request, name)
    if hasattr(request, "items"):
        positions = positions_of((key for key, _ in request.items()), schema.labels, name)
        by_position = dict(zip(positions, (value for _, value in request.items()), strict=True))
    else:
        by_position = dict(enumerate(np.atleast_1d(request).tolist()))
        if len(by_position) != schema.n_columns:
            raise ValueError(
                f"{name} has {len(by_position)} entries for {schema.n_columns} columns."
            )
    directions = np.zeros(schema.n_columns)
    for position, direction in by_position.items():
        column, label = schema.column(position), schema.labels[position]
        if direction not in (-1, 0, 1):
            raise ValueError(f"{name} gives {label!r} {direction!r}, but it must be 1, -1 or 0.")
        if direction and not column.is_ordered:
            raise ValueError(f"{name} names {label!r}, which holds {column.kind}, not numbers.")
        directions[position] = direction
    return directions


def _groups(request: Any, schema: Schema) -> np.ndarray:
    name = "interaction_constraints"
    groups = list(_parsed(request, name))
    members = np.zeros((schema.n_columns, 64 * (len(groups) // 64 + 1)), bool)
    for group in groups:
        if not isinstance(group, (list, tuple, set, np.ndarray)):
            raise ValueError(f"{name} holds {group!r}, but it must hold lists of columns.")
    positions = positions_of((key for group in groups for key in group), schema.labels, name)
    members[positions, [index for index, group in enumerate(groups) for _ in group]] = True
    return np.packbits(members, axis=1).view(np.int64)


def read_constraints(parameters: Any, schema: Schema, n_statistic_outputs: int) -> Constraints:
    sources = schema.sources(n_statistic_outputs)
    monotone, interactions = parameters.monotone_constraints, parameters.interaction_constraints
    directions = None if monotone is None else _directions(monotone, schema)[sources]
    groups = None if interactions is None else _groups(interactions, schema)[sources]
    return Constraints(sources, directions if np.any(directions) else None, groups)
