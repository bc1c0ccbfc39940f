"""A model's trees as the prediction kernels take them, and adding them to rows' scores."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

from .layout import Cells, Packed, Trees

if TYPE_CHECKING:
    from .device import Array, Device

NODES_PER_PASS = 1 << 18  # about what stays in the cache while rows stream past

Form = TypeVar("Form")


class Ensemble:
    """Trees on the host, and the forms that devices have worked out from them."""

    def __init__(self, trees: Trees) -> None:
        self.trees, self.n_trees = trees, len(trees.roots) - 1
        self._forms: dict[Callable[[Trees], Any], Any] = {}

    def form(self, make: Callable[[Trees], Form]) -> Form:
        """What a function makes of the trees. It is called once."""
        if make not in self._forms:
            self._forms[make] = make(self.trees)
        return self._forms[make]

    def passes(self, trees: range) -> list[tuple[int, int]]:
        """The first tree of each pass over the rows, and the one after its last."""
        step = max(NODES_PER_PASS * self.n_trees // len(self.trees.value), 1)
        return [(first, min(first + step, trees.stop)) for first in trees[::step]]


class Walker:
    """An ensemble and a table on a device. A backend's subclass may know quicker ways."""

    def __init__(self, device: "Device", ensemble: Ensemble, cells: Cells) -> None:
        self.device, self.ensemble, self.cells = device, ensemble, cells
        put, host, packed = device.put_constant, ensemble.trees, None
        if cells.sparsity is None and (found := ensemble.form(device.pack)):
            packed = Packed(put(found[0]), put(found[1]), len(found[1]))
        roots, links, rules, value = map(put, (host.roots, host.links, host.rules, host.value))
        self.trees = Trees(roots, links, rules, value, host.n_outputs, host.width, packed)

    def add(self, trees: range, scores: "Array") -> None:
        """Add a range of trees to output-major scores, in order."""
        for first, last in self.ensemble.passes(trees):
            self.device.add_trees(self.cells, self.trees, first, last, scores)
