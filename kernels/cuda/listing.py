"""Finding out which CUDA kernels a job launches, with no card."""

from typing import Any

from ..cpu import histogram as cpu_histogram
from ..cpu import partition as cpu_partition
from ..cpu.device import CpuDevice
from ..linking import Kernel, Signature, Variant, flatten
from . import histogram, partition
from .hardware import BLOCK_SIZE, WARP_SIZE

Listed = tuple[Variant, Signature, int]  # with its block size


class ListingDevice(CpuDevice):
    """Runs on the CPU, and notes what a GPU would have launched in each kernel's place."""

    name = "listing"

    def __init__(self, found: set[Listed]) -> None:
        super().__init__(1)
        self._found, self._block_size = found, BLOCK_SIZE

    def on_one_warp(self, kernel: Kernel, *arguments: Any) -> None:
        self._block_size = WARP_SIZE
        super().on_one_warp(kernel, *arguments)
        self._block_size = BLOCK_SIZE

    def launch(self, kernel: Kernel, arguments: tuple[Any, ...], *sizes: int, **named: int) -> None:
        super().launch(kernel, arguments, *sizes, **named)
        block_size = self._block_size
        if kernel is cpu_histogram.build_histograms:
            kernel, arguments, block_size = (
                histogram.build_histograms,
                arguments[:-1],
                histogram.BLOCK_SIZE,
            )
        elif kernel is cpu_partition.partition:
            kernel = partition.partition
        variant = kernel if isinstance(kernel, Variant) else Variant(kernel)
        self._found.add((variant, flatten(arguments, []), block_size))
