"""Running a list of launches on several threads, with no Python in between.

Blocks are numbered through the whole list. A thread takes the next block once every block of
the earlier launches is done. No thread is ever waited for unless it holds a block, so helpers
may arrive late or not at all.
"""

from ..scalars import Ints
from ..team import Team
from .intrinsics import acquire, call_kernel, pause, release_add, try_swap, yield_core

# A launch in the program.
LAUNCH_SIZE = 4
ADDRESS, ARGUMENTS, FIRST_BLOCK, END_BLOCK = range(LAUNCH_SIZE)

# Counters of one run, on separate cache lines.
TAKEN, DONE, PROGRESS_SIZE = 0, 16, 32

SPINS_BEFORE_YIELDING = 200


def wait_briefly(spins: int) -> int:
    """Spin at first, then offer the core to other threads. Returns the new count of spins."""
    if spins < SPINS_BEFORE_YIELDING:
        pause()
    else:
        yield_core()
    return spins + 1


def run_program(team: Team, program: Ints, n_blocks: int, progress: Ints) -> None:
    """Work until every block is done."""
    at = spins = 0
    while acquire(progress, DONE) < n_blocks:
        block = acquire(progress, TAKEN)
        while block < n_blocks and block >= program[at + END_BLOCK]:
            at += LAUNCH_SIZE
        first = program[at + FIRST_BLOCK]
        ready = block < n_blocks and acquire(progress, DONE) >= first
        if ready and try_swap(progress, TAKEN, block, block + 1):
            size = program[at + END_BLOCK] - first
            call_kernel(program[at + ADDRESS], program[at + ARGUMENTS], block - first, size)
            release_add(progress, DONE, 1)
            spins = 0
        else:
            spins = wait_briefly(spins)
