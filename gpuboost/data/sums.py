"""Totals and means that are the same on every device. In a cluster they cover all peers."""

from ..backend import Array, Device
from ..kernels.formulas.fixed_point import SUM_SIZE, read_sum
from ..kernels.layout import CLOCK_SIZE, N_SAMPLED, Pairs, Summing
from ..kernels.peers import MAX, SUM
from ..kernels.portable import sums


class PairSums:
    """Sums two arrays by group. `launch` can be recorded; `read` waits for the device."""

    def __init__(
        self,
        device: Device,
        first: Array,
        second: Array,
        groups: Array | None = None,
        n_groups: int = 1,
    ) -> None:
        self._device, self._groups, self._n_groups = device, groups, n_groups
        self._results = device.xp.empty(2 + SUM_SIZE * n_groups, "int64")
        self.pairs, self.limbs = Pairs(first, second, self._results[:2]), self._results[2:]
        if groups is not None:
            clock = device.xp.zeros(CLOCK_SIZE, "int64")
            clock[N_SAMPLED] = len(first)
            self._summing = Summing(self.pairs, None, clock, None, None, n_groups, self.limbs)

    def launch(self) -> None:
        device, n_rows, size = self._device, len(self.pairs.first), len(self._results)
        device.over_items(sums.clear, size, self._results, size)
        device.over_items(sums.find_largest, n_rows, self.pairs, n_rows)
        device.all_reduce(self.pairs.largest, MAX)
        if self._groups is None:
            device.over_items(sums.sum_rows, n_rows, self.pairs, n_rows, self.limbs, cost=2)
        else:
            device.over_items(sums.sum_groups, n_rows, self._summing, self._groups, cost=2)
        device.all_reduce(self.limbs, SUM)

    def read(self) -> list[tuple[float, float]]:
        results = self._device.get(self._results).tolist()
        largest, limbs = results[:2], results[2:]
        return [
            (float(read_sum(limbs, group, 0, largest)), float(read_sum(limbs, group, 1, largest)))
            for group in range(self._n_groups)
        ]


def sum_pairs(
    device: Device, first: Array, second: Array, groups: Array | None = None, n_groups: int = 1
) -> list[tuple[float, float]]:
    totals = PairSums(device, first, second, groups, n_groups)
    totals.launch()
    return totals.read()
