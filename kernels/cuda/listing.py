"""Finding out which CUDA kernels a job launches, with no card."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np

from ..cpu.device import CpuDevice
from ..device import Array, Launch
from ..layout import Cells, CutTable, Growth, Limits
from ..linking import Signature, Variant
from ..portable import clearing, frontier
from .launcher import Card, Launcher

Listed = tuple[Variant, Signature, int]  # with its block size

_SIZES = "row_alignment", "column_alignment", "tile_width", "sparse_run", "shap_rows", "n_copies"


def _on_both(name: str) -> Callable[..., None]:
    def method(self: "ListingDevice", *arguments: Any, **options: Any) -> None:
        is_outermost, self._is_noting = not self._is_noting, True
        getattr(Launcher, name)(self, *arguments, **options)
        if is_outermost:
            self._is_noting, cpu = False, self._cpu
            cpu._recording, cpu._n_side_by_side = self._recording, self._n_side_by_side
            getattr(self, f"_{name}", getattr(cpu, name))(*arguments, **options)

    return method


class ListingDevice(Launcher):
    """Notes the launches that a card would get, and has the CPU do their work in its own way."""

    name, xp = "listing", np

    def __init__(self, card: Card, found: set[Listed]) -> None:
        super().__init__(card)
        self._cpu, self._found, self._is_noting = CpuDevice(1), found, False
        sizes = {name: getattr(self._cpu.tuning, name) for name in _SIZES}
        self.tuning = self.tuning._replace(**sizes, narrow_rows=-1)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: Any) -> None:
        pass

    def put(self, array: Array) -> Array:
        return self._cpu.put(array)

    def get(self, array: Array) -> np.ndarray:
        return self._cpu.get(array)

    def prepare(self, launches: list[Launch]) -> Callable[[], None]:
        return self._cpu.prepare(launches)

    def _submit(self, launches: list[Launch]) -> None:
        self._found.update((each.kernel, each.signature, each.block_size) for each in launches)

    over_items, over_warps, on_one_warp, on_one_block = map(
        _on_both, ("over_items", "over_warps", "on_one_warp", "on_one_block")
    )
    assign_bins, transpose, partition, build_histograms, find_leaves, add_trees = map(
        _on_both,
        ("assign_bins", "transpose", "partition", "build_histograms", "find_leaves", "add_trees"),
    )

    def _assign_bins(
        self, raw: Cells, cuts: CutTable, cells: Cells, by_column: Cells | None, corner: Any
    ) -> None:
        self._cpu.assign_bins(raw, cuts, cells, None, corner)
        if by_column:
            self._cpu.transpose(cells, by_column)

    def _partition(self, growth: Growth, cells: Cells, limits: Limits) -> None:
        self._cpu.partition(growth, cells, limits)
        if cells.sparsity is None:
            self._cpu.on_one_warp(frontier.plan_runs, growth, limits)
            self._cpu.on_one_warp(clearing.clear_histograms, growth, 2)
