"""Where a process's rows stand among all the rows. Randomness is keyed by these numbers."""

from typing import NamedTuple

import numpy as np

from ..backend import Array, Device


class Numbering(NamedTuple):
    total: int
    numbers: Array | None = None  # ascending; None when this process has every row

    def subset(self, rows: Array, device: Device) -> "Numbering":
        """The numbering of a table made of some ascending rows of each process."""
        if self.numbers is None:
            return Numbering(len(rows))
        xp, numbers = device.xp, self.numbers
        # A stretch is rows whose numbers follow one another. Only their counts travel.
        breaks = xp.flatnonzero(numbers[1:] != numbers[:-1] + 1) + 1
        starts = xp.concatenate([xp.zeros(min(len(numbers), 1), "int64"), breaks])
        before = device.get(xp.searchsorted(rows, starts))
        own = np.array([device.get(numbers[starts]), np.diff(before, append=len(rows))])
        firsts, counts = np.concatenate(device.peers.gather(own), axis=1)
        order = np.argsort(firsts)
        offsets = (np.cumsum(counts[order]) - counts[order])[np.searchsorted(firsts[order], own[0])]
        stretch = xp.searchsorted(starts, rows, "right") - 1
        return Numbering(
            int(counts.sum()), device.put(offsets - before)[stretch] + xp.arange(len(rows))
        )

    def local(self, wanted: Array, device: Device) -> Array:
        """This process's rows among some ascending row numbers."""
        if self.numbers is None:
            return wanted
        xp = device.xp
        rows = xp.searchsorted(self.numbers, wanted)
        return rows[xp.searchsorted(self.numbers, wanted, "right") > rows]
