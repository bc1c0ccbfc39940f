"""What training keeps in device memory.

A *cell* is one byte: the bin of a value. Bin 0 is for missing values.
A *rule* says which bins go right. Rule `2 * t + m` sends the bins above `t` right, and
missing values too if `m` is 1. Rules from `SET_RULE` up are arbitrary sets of bins.
An *entry* is a sampled row with its rounded gradient and hessian, in one int64.
A *step* splits a batch of nodes, partitions their entries, and finds the children's best splits.
A *slot* holds one node's histogram: an int64 gradient and hessian for each bin of each column.
A *narrow* slot, which a GPU gives a node of few rows, packs each pair into one int64.
"""

from typing import Any, NamedTuple

from .scalars import Floats, Ints

MISSING_BIN = 0
MAX_BINS = 256
RULE_WORDS = 8  # a rule is stored as 256 bits, in uint32 words
LEAF_RULE = 2 * 255  # sends nothing right
SET_RULE = 2 * MAX_BINS
LONGEST_RUN = 65536  # so many 16-bit values always fit a 32-bit sum
LOOKAHEAD = 80  # spare entries after the buffers, which a prefetch may read

# A node's link is four int32. The right child follows the left, and a leaf links to itself.
LINK_SIZE = 4
LEFT, COLUMN, RULE, DEPTH = range(LINK_SIZE)

# Elements of the clock, which tells a replayed launch where training has got to.
# A forest counts a round for each tree. Trees that grow side by side each have a clock.
CLOCK_SIZE = 5
ROUND, N_SAMPLED, OUTPUT, FIRST_OUTPUT, N_SAMPLED_BY_ALL = range(CLOCK_SIZE)

# Elements of `Frontier.counts`.
N_COUNTS = 8
N_NODES, OPEN_HEAD, OPEN_TAIL, N_FREE, N_FRESH, RUN_LENGTH, NEXT_ITEM, UNCUT_ROWS = range(N_COUNTS)

# Elements of `Rows.settings`. Each output's quantile follows the first.
POWER, SLOPE, FAULT, FIRST_QUANTILE = range(4)

# The order in which open nodes are split.
DEPTH_FIRST, BREADTH_FIRST, BEST_FIRST = range(3)


class Each(NamedTuple):
    """An array of which each of several copies of a launch has its own: a row of `values`."""

    values: Any
    stride: int


class Sparsity(NamedTuple):
    """How to read a table that stores only some cells, as ascending *places* row by row.

    A place is a bin's number among the bins of all columns.
    """

    row_begin: Ints
    row_end: Ints
    first_bin: Ints  # for each column, its first place; then the total
    zero_bin: Ints  # for each column, the bin of the cells that are not stored


class Cells(NamedTuple):
    """A table of bins, or of raw values. Strides count elements, and a sparse table has none."""

    values: Ints
    n_rows: int
    n_columns: int
    row_stride: int
    column_stride: int
    sparsity: Sparsity | None = None


class CutTable(NamedTuple):
    """A value's bin is 1 plus the number of its column's cuts below it."""

    values: Floats
    starts: Ints  # for each column, its first cut; then the total


class Rows(NamedTuple):
    """What a loss reads. Scores and targets are output-major; a class target is its number."""

    scores: Floats
    targets: Floats
    scratch: Floats  # fixed for a round: softmax normalisers, or derivatives found elsewhere
    settings: Floats
    n_rows: int
    n_outputs: int
    target_stride: int  # 0 when all outputs share one target


class Pairs(NamedTuple):
    """Two floats a row that are summed exactly, such as gradients and hessians."""

    first: Floats  # both are None where a `Loss` gives them
    second: Floats
    largest: Ints  # the bits of the largest magnitude in each


class Loss(NamedTuple):
    """What gives each row's weighted gradient and hessian, for the clock's output."""

    rows: Rows
    weights: Floats | None
    newton: int  # without it, every hessian that is not 0 is 1
    clock: Ints


class Summing(NamedTuple):
    """The pairs of the sampled rows, and where their sums by group go."""

    pairs: Pairs
    loss: Loss | None  # if the pairs are computed again, and not read
    clock: Ints
    listed: Ints | None  # the sampled rows; None means all
    mask: Ints | None  # the same, as a byte for each row
    n_groups: int
    sums: Ints


class Penalties(NamedTuple):
    l1: float
    l2: float
    lowest_step: float
    highest_step: float
    min_hessian: float
    min_gain: float
    direction: float = 0.0  # 1 if a right child's step may not be below the left's; -1 for above


class Splits(NamedTuple):
    """Proposed splits. Sums and gains are in the units of the rounded gradients."""

    gain: Floats  # 0 when there is no split worth making
    column: Ints
    rule: Ints
    left_gradient: Ints
    left_hessian: Ints


class Nodes(NamedTuple):
    """The tree being grown, with nodes numbered as they are made."""

    links: Ints
    begin: Ints  # the node's range of entries
    end: Ints
    path: Ints  # a hash of the turns from the root
    slot: Ints  # -1 when the histogram was not kept
    gradient: Ints
    hessian: Ints


class Frontier(NamedTuple):
    """The plan of the current step."""

    counts: Ints
    open_nodes: Ints  # leaves with a split worth making
    free_slots: Ints
    parents: Ints  # nodes whose entries are to be partitioned
    first_chunk: Ints  # for each parent, its first partition work item; then the total
    moved: Ints  # for each parent, entries sent left, plus those sent right times 2^32
    lead: Ints | None  # in a cluster: for each parent, left entries less right, over all peers
    fresh: Ints  # the parents' children, left then right
    slots: Ints  # for each parent, the slot of its smaller child, then of its larger
    narrow: Ints  # for each slot
    summed: Ints  # for each fresh node, 0 if its histogram comes by subtraction
    first_run: Ints  # for each fresh node, its first run; then the total


class Limits(NamedTuple):
    max_depth: int
    max_leaves: int
    order: int
    batch_size: int
    n_slots: int
    reserved_slots: int  # the most that one step can need
    runs_wanted: int
    shortest_run: int
    longest_run: int
    chunk_size: int
    narrow_rows: int  # the most that a narrow slot holds; -1 if no slot is narrow


class ColumnSample(NamedTuple):
    columns: Ints  # this tree's columns
    n_columns: int
    per_tree: int
    per_level: int
    per_node: int


class Growth(NamedTuple):
    """What the partition and histogram kernels work on."""

    nodes: Nodes
    frontier: Frontier
    entries: Ints  # two buffers; a node's entries are in the one for the parity of its depth
    buffer_size: int
    rules: Ints
    histograms: Ints
    first_bin: Ints  # for each column, where its bins start in a slot; then the total
    slot_size: int


class Shape(NamedTuple):
    """A finished tree, with its root at 0."""

    counts: Ints  # for `N_NODES`
    links: Ints
    rules: Ints
    gain: Floats
    penalties: Floats  # those of its search, for the unit of its gains


class Steps(NamedTuple):
    """A tree's leaves for one output, by node."""

    counts: Ints  # `Shape.counts`
    value: Floats
    cover: Floats


class TreeLog(NamedTuple):
    """Finished trees, waiting for the host to collect them."""

    starts: Ints  # the number of trees, then each tree's first node, then the total
    links: Ints
    value: Floats  # for each node, one value or one for each output
    gain: Floats
    cover: Floats
    sets: Ints | None  # the bits of each node's rule, if any column has set splits


class Packed(NamedTuple):
    """Links in an int64 each, for walks over a copy of only the words of a row that they read."""

    nodes: Ints
    words: Ints  # the groups of four columns that some split reads
    n_words: int


class Trees(NamedTuple):
    """Trees in the order they were grown. Each adds to the next `width` outputs, in turn."""

    roots: Ints
    links: Ints
    rules: Ints
    value: Floats
    n_outputs: int
    width: int
    packed: Packed | None = None
