"""A model's trees as the prediction kernels take them."""

from weakref import WeakKeyDictionary

import numpy as np

from ..backend import Device
from ..kernels.layout import Packed, Trees
from ..model.model import Model

NODES_PER_PASS = 1 << 18  # about what stays in the cache while rows stream past

_packings: WeakKeyDictionary[Model, dict[type, tuple[np.ndarray, np.ndarray] | None]] = (
    WeakKeyDictionary()
)


def _packed(device: Device, model: Model) -> Packed | None:
    known = _packings.setdefault(model, {})
    if type(device) not in known:
        known[type(device)] = device.pack(model.forest.links)
    if (found := known[type(device)]) is None:
        return None
    return Packed(device.put_constant(found[0]), device.put_constant(found[1]), len(found[1]))


def trees_on(device: Device, model: Model, is_dense: bool = True) -> Trees:
    forest = model.forest
    roots, links, rules, value = map(
        device.put_constant, (forest.starts, forest.links, forest.rules, forest.value)
    )
    packed = _packed(device, model) if is_dense else None
    return Trees(roots, links, rules, value, model.n_outputs, forest.width, packed)


def passes(model: Model, trees: range) -> list[tuple[int, int]]:
    """The first tree of each pass over the rows, and the one after its last."""
    step = max(NODES_PER_PASS * len(model.forest.sizes) // len(model.forest.value), 1)
    return [(first, min(first + step, trees.stop)) for first in trees[::step]]
