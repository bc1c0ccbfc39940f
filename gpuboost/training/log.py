"""Finished trees wait in a log on the device, and are collected many at a time."""

import math

import numpy as np

from ..backend import Array, Device
from ..kernels.device import whole
from ..kernels.layout import LINK_SIZE, RULE_WORDS, TreeLog
from ..model.forest import Forest

LOG_VALUES = 1 << 17


class TreeCollector:
    """Trees that grow side by side have a log each."""

    def __init__(
        self, device: Device, n_logs: int, max_nodes: int, width: int, has_sets: bool
    ) -> None:
        self._device, self._n_logs = device, n_logs
        self._capacity = max(LOG_VALUES // (n_logs * max_nodes * width), 1)
        self._shapes = (LINK_SIZE,), (width,), (), (), (RULE_WORDS,)

        def empty(per_node: int, dtype: str) -> Array:
            return device.empty_each(n_logs, self._capacity * max_nodes * per_node, dtype)

        self.log = TreeLog(
            starts=device.empty_each(n_logs, self._capacity + 2, "int64"),
            links=empty(LINK_SIZE, "int32"),
            value=empty(width, "float64"),
            gain=empty(1, "float64"),
            cover=empty(1, "float64"),
            sets=empty(RULE_WORDS, "uint32") if has_sets else None,
        )
        whole(self.log.starts).fill(0)
        self._sizes: list[int] = []  # of the groups in the logs
        self._collected: list[Forest] = []

    def make_room(self, n_trees: int) -> None:
        """Call before each group of trees."""
        if len(self._sizes) == self._capacity:
            self._collect()
        self._sizes.append(n_trees)

    def forests(self) -> list[Forest]:
        """Every tree so far, in parts."""
        self._collect()
        return self._collected

    def _read(self, array: Array, size: int) -> np.ndarray:
        """The first elements of every log, as rows."""
        return self._device.get(whole(array).reshape(self._n_logs, -1)[:, :size])

    def _collect(self) -> None:
        starts = self._read(self.log.starts, self._capacity + 2)
        n_trees = starts[:, 0]
        n_nodes = starts[np.arange(self._n_logs), n_trees + 1].max()
        fields = [
            [None] * self._n_logs
            if array is None
            else self._read(array, n_nodes * math.prod(shape)).reshape(
                self._n_logs, n_nodes, *shape
            )
            for array, shape in zip(self.log[1:], self._shapes, strict=True)
        ]
        parts = [Forest.from_log(TreeLog(*own)) for own in zip(starts, *fields, strict=True)]
        if self._n_logs > 1:
            sizes = np.array(self._sizes)  # after Ctrl-C, the last group may not have been logged
            turns = np.concatenate([np.flatnonzero(sizes > k)[:n] for k, n in enumerate(n_trees)])
            parts = [Forest.join(parts).select(np.argsort(turns, kind="stable"))]
        self._collected += parts
        whole(self.log.starts)[..., 0] = 0
        self._sizes = []
