"""The interface that both backends implement."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from itertools import groupby
from typing import Any, NamedTuple, Self

import numpy as np

from .layout import Cells, Growth
from .linking import Kernel, Signature, Variant, flatten
from .peers import Peers

Array = Any  # of NumPy on the CPU, of CuPy on a GPU


class Launch(NamedTuple):
    """One call of a kernel. It keeps its arrays alive."""

    kernel: Variant
    signature: Signature
    leaves: list[Any]
    n_blocks: int
    block_size: int
    shared_bytes: int


class Tuning(NamedTuple):
    """Sizes that suit a device. None of them changes a model."""

    row_alignment: int  # a row of bins is padded to a multiple of this many bytes
    column_alignment: int  # and a column, in a column-major copy
    batch_size: int  # the most nodes split in one step
    histogram_bytes: int  # the budget for all histograms
    step_bytes: int  # and for those that one step sums, which should stay in cache
    tile_width: int  # columns in one histogram work item
    items_wanted: int  # histogram work items that keep the device busy
    shortest_run: int  # the fewest rows worth a histogram work item of their own
    chunk_size: int  # rows in one partition work item
    sparse_run: int  # rows in one work item of a sparse histogram
    sparse_tiles: int  # ranges of columns that such a run is cut into
    n_copies: int  # of counters that blocks add to in turn; on a CPU, one for every block
    shap_rows: int  # rows that a warp explains together
    shap_warps: int
    widest_column_copy: int  # the most columns for which partition gets a column-major copy


class Device(ABC):
    """Memory and kernel launches on one device, used inside a `with` block by one thread."""

    name: str
    xp: Any  # the array module
    tuning: Tuning
    peers = Peers()
    _recording: list[Launch | Callable[[], None]] | None = None

    @abstractmethod
    def __enter__(self) -> Self: ...

    @abstractmethod
    def __exit__(self, *exception: Any) -> None: ...

    @abstractmethod
    def put(self, array: Array) -> Array:
        """The array as a contiguous one on this device, copied only if need be."""

    def aligned(self, size: int, dtype: str) -> Array:
        """An uninitialised array that starts on a cache line."""
        return self.xp.empty(size, dtype)

    @abstractmethod
    def get(self, array: Array) -> np.ndarray:
        """A host copy of an array, once the launches so far have finished."""

    @abstractmethod
    def over_items(self, kernel: Kernel, n_items: int, *arguments: Any, cost: int = 1) -> None:
        """Launch a kernel whose lanes share up to `n_items`, each about `cost` nanoseconds."""

    @abstractmethod
    def over_warps(self, kernel: Kernel, n_items: int, *arguments: Any, cost: int = 1) -> None:
        """Launch a kernel whose warps share up to `n_items`."""

    @abstractmethod
    def on_one_warp(self, kernel: Kernel, *arguments: Any) -> None: ...

    @abstractmethod
    def build_histograms(self, growth: Growth, cells: Cells, columns: Array | None) -> None:
        """Sum the planned runs of rows. `columns` names the columns of `cells`, if gathered."""

    @abstractmethod
    def partition(self, growth: Growth, cells: Cells) -> None:
        """Send the rows of each node in the batch to its children."""

    @abstractmethod
    def prepare(self, launches: list[Launch]) -> Callable[[], None]:
        """A function that runs these launches in order, as often as it is called."""

    def launch(
        self,
        kernel: Kernel,
        arguments: tuple[Any, ...],
        n_blocks: int,
        block_size: int = 1,
        shared_bytes: int = 0,
    ) -> None:
        leaves: list[Any] = []
        signature = flatten(arguments, leaves)
        variant = kernel if isinstance(kernel, Variant) else Variant(kernel)
        launch = Launch(variant, signature, leaves, n_blocks, block_size, shared_bytes)
        if self._recording is None:
            self.prepare([launch])()
        else:
            self._recording.append(launch)

    def on_host(self, call: Callable[[], None]) -> None:
        """Run Python between launches, each time that they are replayed."""
        if self._recording is None:
            call()
        else:
            self._recording.append(call)

    def repeat(self, launch_kernels: Callable[[], None], count: int) -> None:
        """While recording, note a function's launches `count` times for the price of one call."""
        assert self._recording is not None
        first = len(self._recording)
        launch_kernels()
        self._recording[first:] *= count

    def all_reduce(self, array: Array, operation: str) -> None:
        if self.peers.size > 1:
            self.on_host(partial(self.peers.combine, array, operation))

    def record(self, launch_kernels: Callable[[], None]) -> Callable[[], None]:
        """Note the launches that a function makes, and return a function that replays them.

        Arguments are fixed when recorded, so whatever varies must live in device memory.
        """
        launches: list[Any] = []
        self._recording = launches
        try:
            launch_kernels()
        finally:
            self._recording = None
        calls: list[Callable[[], None]] = []
        for are_launches, items in groupby(launches, lambda item: isinstance(item, Launch)):
            stretch = list(items)
            calls += [self.prepare(stretch)] if are_launches else stretch

        def replay() -> None:
            for call in calls:
                call()

        return replay
