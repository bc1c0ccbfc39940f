"""A model's trees as the prediction kernels take them."""

from ..backend import Device
from ..kernels.portable.predict import Trees
from ..model.model import Model

NODES_PER_PASS = 1 << 18  # about what stays in the cache while rows stream past


def trees_on(device: Device, model: Model) -> Trees:
    forest = model.forest
    roots, links, rules, value = map(
        device.put, (forest.starts, forest.links, forest.rules, forest.value)
    )
    return Trees(roots, links, rules, value, model.n_outputs, forest.width)


def passes(model: Model, trees: range) -> list[tuple[int, int]]:
    """The first tree of each pass over the rows, and the one after its last."""
    step = max(NODES_PER_PASS * len(model.forest.sizes) // len(model.forest.value), 1)
    return [(first, min(first + step, trees.stop)) for first in trees[::step]]
