"""Where a process's rows stand among all the rows. Randomness is keyed by these numbers."""

from typing import NamedTuple

import numpy as np

from ..backend import Array, Device


class Numbering(NamedTuple):
    total: int
    numbers: Array | None = None  # ascending; None when this process has every row

    def running_totals(self, amounts: Array, device: Device) -> tuple[Array, int]:
        """For each row, the sum of some integers over all rows up to it; and their whole sum."""
        xp, numbers = device.xp, self.numbers
        totals = xp.concatenate([xp.zeros(1, "int64"), amounts.cumsum()])
        if numbers is None:
            return totals[1:], int(totals[-1])
        # A stretch is rows whose numbers follow one another. Only their sums travel.
        breaks = xp.flatnonzero(numbers[1:] != numbers[:-1] + 1) + 1
        starts = xp.concatenate([xp.zeros(min(len(numbers), 1), "int64"), breaks])
        before = device.get(totals[starts])
        own = np.array([device.get(numbers[starts]), np.diff(before, append=int(totals[-1]))])
        firsts, sums = np.concatenate(device.peers.gather(own), axis=1)
        order = np.argsort(firsts)
        offsets = (np.cumsum(sums[order]) - sums[order])[np.searchsorted(firsts[order], own[0])]
        stretch = xp.searchsorted(starts, xp.arange(len(numbers)), "right") - 1
        return device.put(offsets - before)[stretch] + totals[1:], int(sums.sum())

    def subset(self, rows: Array, device: Device) -> "Numbering":
        """The numbering of a table made of some ascending rows of each process."""
        if self.numbers is None:
            return Numbering(len(rows))
        chosen = device.xp.zeros(len(self.numbers), "int64")
        chosen[rows] = 1
        counts, total = self.running_totals(chosen, device)
        return Numbering(total, counts[rows] - 1)

    def local(self, wanted: Array, device: Device) -> Array:
        """This process's rows among some ascending row numbers."""
        if self.numbers is None:
            return wanted
        xp = device.xp
        rows = xp.searchsorted(self.numbers, wanted)
        return rows[xp.searchsorted(self.numbers, wanted, "right") > rows]
