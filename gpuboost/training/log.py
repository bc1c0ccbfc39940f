"""Finished trees wait in a log on the device, and are collected many at a time."""

from ..backend import Device
from ..kernels.layout import LINK_SIZE, RULE_WORDS, TreeLog
from ..model.forest import Forest

LOG_VALUES = 1 << 17


class TreeCollector:
    def __init__(self, device: Device, max_nodes: int, width: int, has_sets: bool) -> None:
        self._device, xp = device, device.xp
        self._capacity = max(LOG_VALUES // (max_nodes * width), 1)
        n_nodes = self._capacity * max_nodes
        self.log = TreeLog(
            starts=xp.zeros(self._capacity + 2, "int64"),
            links=xp.empty((n_nodes, LINK_SIZE), "int32"),
            value=xp.empty((n_nodes, width)),
            gain=xp.empty(n_nodes),
            cover=xp.empty(n_nodes),
            sets=xp.empty((n_nodes, RULE_WORDS), "uint32") if has_sets else None,
        )
        self._n_logged = 0
        self._collected: list[Forest] = []

    def make_room(self) -> None:
        """Call before each tree."""
        if self._n_logged == self._capacity:
            self._collect()
        self._n_logged += 1

    def forests(self) -> list[Forest]:
        """Every tree so far, in parts."""
        self._collect()
        return self._collected

    def _collect(self) -> None:
        starts = self._device.get(self.log.starts)
        n_nodes = starts[starts[0] + 1]
        per_node = (None if v is None else self._device.get(v[:n_nodes]) for v in self.log[1:])
        self._collected.append(Forest.from_log(TreeLog(starts, *per_node)))
        self.log.starts[0] = self._n_logged = 0
