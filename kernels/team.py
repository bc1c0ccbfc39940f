"""How the threads of a launch share work and talk to each other.

A launch is a number of *blocks*, a block is a number of *warps*, and a warp is a number of
*lanes* that can exchange values. These definitions are the CPU's, where a block is one warp of
one lane. The CUDA backend links its own in their place, so a kernel that uses only these runs on
both. Every lane of a warp must reach a `warp_*` call together.
"""

from typing import Any, NamedTuple

from .scalars import Floats, Ints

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


def my_block_items(n_items: int) -> range:
    """This lane's share of items that its block works on alone."""
    return range(n_items)


def lane() -> int:
    return 0


def n_lanes() -> int:
    return 1


def warp_max(value: int) -> int:
    return value


def warp_prefix(value: int) -> tuple[int, int]:
    """The sum over earlier lanes, and over all lanes."""
    return 0, value


def warp_rank(flag: bool) -> tuple[int, int]:
    """How many earlier lanes have the flag set, and how many lanes in all."""
    return 0, 1 if flag else 0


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


def block_tally() -> Ints:
    """`TALLY_SIZE` uninitialised int64 sums that the lanes of a block share."""
    return [0] * TALLY_SIZE


def clear_tally(tally: Ints, index: int) -> None:
    tally[index] = 0


def add_to_tally(tally: Ints, index: int, amount: int) -> None:
    tally[index] += amount


def read_tally(tally: Ints, index: int) -> int:
    return tally[index]
