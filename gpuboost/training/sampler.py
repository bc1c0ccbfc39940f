"""Choosing the rows of each round."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..backend import Array, Device, as_array, to_host
from ..kernels.layout import CLOCK_SIZE, ROUND
from ..kernels.portable import sampling


class RowSample(NamedTuple):
    """All that is needed to say which rows a round used."""

    n_rows: int
    size: int
    seed: int
    masks: np.ndarray  # (rounds, bytes): what a `sampling_method` function chose, else empty

    def rows(self, round_index: int, device: Device) -> np.ndarray:
        if self.masks.size:
            return np.flatnonzero(np.unpackbits(self.masks[round_index], count=self.n_rows))
        mask = device.xp.empty(self.n_rows, "uint8")
        _mark(device, mask, self.size, self.seed, _clock_at(device, round_index))
        return np.flatnonzero(device.get(mask))


def _clock_at(device: Device, round_index: int) -> Array:
    clock = device.xp.zeros(CLOCK_SIZE, "int64")
    clock[ROUND] = round_index
    return clock


def _mark(device: Device, mask: Array, size: int, seed: int, clock: Array) -> None:
    device.over_items(sampling.mark_sample, len(mask), mask, len(mask), size, seed, clock, cost=3)


def _mask_of(chosen: Any, n_rows: int, round_index: int) -> np.ndarray:
    rows = to_host(as_array(chosen))
    subject = f"In round {round_index}, sampling_method returned"
    if rows.ndim != 1 or len(rows) == 0 or rows.dtype.kind not in "iu":
        raise ValueError(f"{subject} {chosen!r}. It must return one or more row numbers.")
    if rows.min() < 0 or rows.max() >= n_rows:
        raise ValueError(f"{subject} a row number outside 0 to {n_rows - 1}.")
    mask = np.zeros(n_rows, np.uint8)
    mask[rows] = 1
    if np.count_nonzero(mask) < len(rows):
        raise ValueError(f"{subject} a row twice. Sampling is without replacement.")
    return mask


class Sampler:
    """Advances the clock each round, and lists the sampled rows (None means all) on the device."""

    def __init__(
        self,
        device: Device,
        n_rows: int,
        subsample: float,
        method: str | Callable[[int, int], Any],
        seed: int,
    ) -> None:
        self._device, self._n_rows, self._seed = device, n_rows, seed
        self._choose = method if callable(method) else None
        self._masks: list[np.ndarray] = []
        self.size = max(round(subsample * n_rows), 1)
        self.clock = _clock_at(device, -1)
        self.listed = None
        if self._choose or self.size < n_rows:
            self._mask = device.xp.empty(n_rows, "uint8")
            self.listed = device.xp.empty(n_rows, "uint32")
        self._draw = device.record(self._launch)

    def _launch(self) -> None:
        device, n_rows = self._device, self._n_rows
        device.on_one_warp(sampling.start_round, self.clock, n_rows if self.listed is None else 0)
        if self.listed is not None:
            if self._choose is None:
                _mark(device, self._mask, self.size, self._seed, self.clock)
            arguments = self._mask, n_rows, self.listed, self.clock
            n_chunks = n_rows // sampling.LIST_CHUNK + 1
            device.over_warps(sampling.list_sample, n_chunks, *arguments, cost=sampling.LIST_CHUNK)

    def draw(self, round_index: int) -> None:
        if self._choose:
            mask = _mask_of(self._choose(round_index, self._n_rows), self._n_rows, round_index)
            self._masks.append(np.packbits(mask))
            self._mask[:] = self._device.put(mask)
        self._draw()

    def history(self, n_rounds: int) -> RowSample:
        masks = np.array(self._masks[:n_rounds], np.uint8)
        return RowSample(self._n_rows, self.size, self._seed, masks)
