"""How the threads of a launch share work and talk to each other.

A launch is a number of *blocks*, a block is a number of *warps*, and a warp is a number of
*lanes* that can exchange values. These definitions are the CPU's, where a block is one warp of
one lane. The CUDA backend links its own in their place, so a kernel that uses only these runs on
both. Every lane of a warp must reach a `warp_*` call together.
"""

from typing import Any, NamedTuple

from .scalars import Floats, Ints, quotient

TALLY_SIZE = 4096


class Team(NamedTuple):
    """Every kernel's first argument: which block this is."""

    block: int
    n_blocks: int


def my_items(team: Team, n_items: int) -> range:
    """This lane's share of the launch's items."""
    size = (n_items + team.n_blocks - 1) // team.n_blocks
    return range(team.block * size, min((team.block + 1) * size, n_items))


def my_warp_items(team: Team, n_items: int) -> range:
    """This warp's share of the launch's items."""
    return my_items(team, n_items)


def block_share(team: Team, n_items: int) -> tuple[int, int]:
    """The first of a stretch of items for this block's warps, and the one after its last."""
    size = quotient(n_items + n_warps() * team.n_blocks - 1, n_warps() * team.n_blocks) * n_warps()
    return team.block * size, min((team.block + 1) * size, n_items)


def my_block_items(n_items: int) -> range:
    """This lane's share of items that its block works on alone."""
    return range(n_items)


def lane() -> int:
    return 0


def n_lanes() -> int:
    return 1


def warp_index() -> int:
    """Within its block."""
    return 0


def n_warps() -> int:
    return 1


def is_leader() -> bool:
    """True in one lane of a block."""
    return warp_index() + lane() == 0


def group_max(value: int, n_members: int) -> int:
    """Over each `n_members` neighbouring lanes: a power of two, up to a warp."""
    return value


def warp_max(value: int) -> int:
    return group_max(value, n_lanes())


def warp_top(value: float) -> float:
    """`warp_max` of a float32."""
    return value


def warp_sum(value: int) -> int:
    return value


def block_max(value: int) -> int:
    """Of values that are not negative, for the leader alone. The whole block must come here."""
    return value


def block_sum(value: int) -> int:
    """For the leader alone. The whole block must come here."""
    return value


def warp_prefix(value: int) -> tuple[int, int]:
    """The sum over earlier lanes, and over all lanes."""
    return 0, value


def warp_rank(flag: bool) -> tuple[int, int]:
    """How many earlier lanes have the flag set, and how many lanes in all."""
    return 0, 1 if flag else 0


def warp_leading(flag: bool) -> int:
    """How many lanes have the flag set, before the first that does not."""
    return 1 if flag else 0


def warp_first(value: int) -> int:
    """The value that lane 0 holds."""
    return value


def sync_warp() -> None:
    """Order memory accesses between the lanes of a warp. One lane needs nothing."""


def sync_block() -> None:
    """Order memory accesses between the lanes of a block. One lane needs nothing."""


def atomic_add(values: Ints, index: int, amount: int) -> int:
    """Add indivisibly and return the old value. Compiled as one instruction."""
    old = values[index]
    values[index] = old + amount
    return old


def add_in_turn(values: Ints, index: int, amount: int) -> None:
    """Add to an element that a CPU block has to itself, but that GPU warps share."""
    values[index] += amount


def atomic_max(values: Ints, index: int, value: int) -> None:
    """Raise an element to `value` indivisibly. Compiled as one instruction."""
    values[index] = max(values[index], value)


def add_total(values: Ints, index: int, amount: int) -> None:
    """Add every lane's amount, with one atomic for the block."""
    total = block_sum(amount)
    if is_leader():
        atomic_add(values, index, total)


def raise_largest(values: Ints, index: int, value: int) -> None:
    """As `add_total`, for a maximum."""
    largest = block_max(value)
    if is_leader():
        atomic_max(values, index, largest)


def read_input(values: Any, index: int) -> Any:
    """Read memory that no `write_output` touches, which lets a loop of both vectorise.

    The two must be called from the same function.
    """
    return values[index]


def write_output(values: Ints, index: int, value: int) -> None:
    values[index] = value


def prefetch(values: Ints, index: int) -> None:
    """Start fetching an element, which need not exist. A GPU has other warps to run meanwhile."""


def local_ints(size: int) -> Ints:
    """Uninitialised int64 storage private to a lane, until the caller returns.

    `size` is a constant.
    """
    return [0] * size


def local_floats(size: int) -> Floats:
    """As `local_ints`, of float64."""
    return [0.0] * size


def typed_like(values: Any, others: Any) -> Any:
    """The same memory, with the type of `others`."""
    return values.view(others.dtype)


def block_tally() -> Ints:
    """`TALLY_SIZE` uninitialised int64 sums that the lanes of a block share."""
    return [0] * TALLY_SIZE


def clear_tally(tally: Ints, index: int) -> None:
    tally[index] = 0


def add_to_tally(tally: Ints, index: int, amount: int) -> None:
    tally[index] += amount


def read_tally(tally: Ints, index: int) -> int:
    return tally[index]
