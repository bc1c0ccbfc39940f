"""The interface that both backends implement."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import groupby
from typing import Any, NamedTuple, Self

import numpy as np

from .ensemble import Ensemble, Walker
from .layout import Cells, CutTable, Each, Growth, Limits, Summing, Trees
from .linking import Kernel, Signature, Swaps, Variant, flatten, has_copies
from .peers import Peers
from .scalars import divide_up

Array = Any  # of NumPy on the CPU, of CuPy on a GPU
Corner = tuple[int, int]  # a first row and column


class Launch(NamedTuple):
    """One call of a kernel. It keeps its arrays alive."""

    kernel: Variant
    signature: Signature
    leaves: list[Any]
    n_blocks: int
    block_size: int
    shared_bytes: int


class Tuning(NamedTuple):
    """Sizes and choices that suit a device. None of them changes a model."""

    row_alignment: int  # a row of bins is padded to a multiple of this many bytes
    column_alignment: int  # and a column, in a column-major copy
    block_cells: int  # the most raw values that are held as floats at a time
    batch_size: int  # the most nodes split in one step
    histogram_bytes: int  # the budget for all histograms
    step_bytes: int  # and for those that one step sums, which should stay in cache
    side_by_side_bytes: int  # the budget for growing a round's trees in the same launches
    looks_ahead: bool  # leaf-wise growth makes splits before their turn, to save steps
    keeps_gradients: bool  # in memory; else each pass over the rows computes them again
    tile_width: int  # columns in one histogram work item
    items_wanted: int  # histogram work items that keep the device busy
    shortest_run: int  # the fewest rows worth a histogram work item of their own
    sums_in_runs: bool  # dense histograms need their runs planned, as sparse ones always do
    narrow_rows: int  # the most that get a narrow slot; -1 for none
    chunk_size: int  # rows in one partition work item
    list_size: int  # and in one that lists the sample
    sparse_run: int  # rows in one work item of a sparse histogram
    sparse_tiles: int  # ranges of columns that such a run is cut into
    n_copies: int  # of counters that blocks add to in turn; on a CPU, one for every block
    shap_rows: int  # rows that a warp explains together
    shap_warps: int
    shap_shares_rows: bool  # warps may take different trees for the same rows
    widest_column_copy: int  # the most columns for which training gets a column-major copy
    bins_both_ways: bool  # binning writes that copy as it goes


def whole(array: Array | Each) -> Array:
    """The array, or those of all the copies as rows."""
    return array.values if isinstance(array, Each) else array


def _own_part(argument: Any, copy: int) -> Any:
    if isinstance(argument, Each):
        return argument.values[copy]
    if not isinstance(argument, tuple):
        return argument
    members = [_own_part(member, copy) for member in argument]
    return tuple(members) if type(argument) is tuple else type(argument)(*members)


class Device(ABC):
    """Memory and kernel launches on one device, used inside a `with` block by one thread."""

    name: str
    xp: Any  # the array module
    tuning: Tuning
    n_threads = 1  # of the host
    peers = Peers()
    keeps_constants = False  # whether `put_constant` leaves arrays on the device
    replays_on_host = False  # whether recorded launches may read and write the host's arrays
    _n_side_by_side = 0
    _recording: list[Launch | Callable[[], None]] | None = None

    @abstractmethod
    def __enter__(self) -> Self: ...

    @abstractmethod
    def __exit__(self, *exception: Any) -> None: ...

    @abstractmethod
    def put(self, array: Array) -> Array:
        """The array as a contiguous one on this device, copied only if need be."""

    def put_constant(self, array: np.ndarray) -> Array:
        """As `put`, for a host array that never changes."""
        return self.put(array)

    def has_room(self, n_bytes: int) -> bool:
        """For something that saves time, but that a job can do without."""
        return True

    def empty_each(self, n_copies: int, size: int, dtype: str) -> Array | Each:
        """An aligned array for each copy of a launch; for one copy, a plain array."""
        if n_copies == 1:
            return self.aligned(size, dtype)
        stride = size + -size % 32
        return Each(self.aligned(n_copies * stride, dtype).reshape(n_copies, stride), stride)

    @contextmanager
    def side_by_side(self, n_copies: int) -> Iterator[None]:
        """Make a launch that is given an `Each` run so many independent copies."""
        self._n_side_by_side = n_copies
        try:
            yield
        finally:
            self._n_side_by_side = 0

    def aligned(self, size: int, dtype: str) -> Array:
        """An uninitialised array that starts on a cache line."""
        return self.xp.empty(size, dtype)

    def empty_columns(self, n_rows: int, n_columns: int) -> Cells:
        """Room for a column-major table of bins."""
        # An odd multiple, so that the same rows of different columns do not crowd one cache set.
        alignment = self.tuning.column_alignment
        stride = (divide_up(n_rows, alignment) | 1) * alignment
        return Cells(self.aligned(n_columns * stride, "uint8"), n_rows, n_columns, 1, stride)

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
    def on_one_block(self, kernel: Kernel, *arguments: Any) -> None: ...

    @abstractmethod
    def assign_bins(
        self, raw: Cells, cuts: CutTable, cells: Cells, by_column: Cells | None, corner: Corner
    ) -> None:
        """Bin raw values into their place in `cells`, and in its column-major copy."""

    @abstractmethod
    def transpose(self, cells: Cells, by_column: Cells) -> None: ...

    @abstractmethod
    def partition(self, growth: Growth, cells: Cells, limits: Limits) -> None:
        """Send the rows of each node in the batch to its children."""

    @abstractmethod
    def build_histograms(
        self, growth: Growth, cells: Cells, columns: Array | None, limits: Limits
    ) -> None:
        """Sum the fresh nodes' rows. `columns` names the columns of `cells`, if gathered."""

    @abstractmethod
    def find_leaves(
        self,
        cells: Cells,
        tree: tuple[Array, Array, int],
        out: Array,
        summing: Summing | None,
        swaps: Swaps = (),
    ) -> None:
        """Each row's leaf in a tree of links, rules and root; if asked, the leaves' sums too.

        `swaps` name the loss that `summing` computes, if it has one.
        """

    def walker(self, ensemble: Ensemble, cells: Cells) -> Walker:
        """Trees made ready for these rows, to be added in the way that is quickest here."""
        return Walker(self, ensemble, cells)

    @abstractmethod
    def add_trees(self, cells: Cells, trees: Trees, first: int, last: int, out: Array) -> None:
        """One pass of a `Walker`: every row follows each of these trees from root to leaf."""

    @staticmethod
    def pack(trees: Trees) -> tuple[np.ndarray, np.ndarray] | None:
        """The nodes and words of a `Packed`, if `add_trees` has a use for one on dense rows."""
        return None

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
        launches = [Launch(variant, signature, leaves, n_blocks, block_size, shared_bytes)]
        if self._n_side_by_side and has_copies(signature):
            launches = self._copies_of(launches[0], arguments)
        self._submit(launches)

    def _submit(self, launches: list[Launch]) -> None:
        if self._recording is None:
            self.prepare(launches)()
        else:
            self._recording += launches

    def _copies_of(self, launch: Launch, arguments: tuple[Any, ...]) -> list[Launch]:
        """One launch after another. A GPU makes one of them all."""
        copies = []
        for copy in range(self._n_side_by_side):
            leaves: list[Any] = []
            signature = flatten(_own_part(arguments, copy), leaves)
            copies.append(launch._replace(signature=signature, leaves=leaves))
        return copies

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

    def all_reduce(self, array: Array, operation: str, part: slice = slice(None)) -> None:
        if self.peers.size > 1:
            self.on_host(partial(self.peers.combine, array[part], operation))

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
