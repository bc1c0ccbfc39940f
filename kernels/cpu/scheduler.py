"""Running a list of launches on several threads, with no Python in between.

A leader posts one launch at a time on a *board*, and takes its blocks beside any helpers. No
thread is waited for unless it holds a block, so helpers may arrive late or not at all. Blocks are
numbered on through a board's whole life, so a slow helper cannot mistake one launch for another.
"""

from ..scalars import Ints
from ..team import Team
from .intrinsics import acquire, call_kernel, pause, release_add, try_swap, yield_core

# A launch in the program.
LAUNCH_SIZE = 3
ADDRESS, ARGUMENTS, N_BLOCKS = range(LAUNCH_SIZE)

# A board holds the posted launch, and then counters.
POSTED, IS_LED, N_GONE = range(LAUNCH_SIZE, LAUNCH_SIZE + 3)
TAKEN, DONE, BOARD_SIZE = 16, 32, 48  # on separate cache lines

SPINS_BEFORE_YIELDING = 200
SPINS_BEFORE_LEAVING = 2000  # about a millisecond; waking a thread takes longer than a small job


def wait_briefly(spins: int) -> int:
    """Spin at first, then offer the core to other threads. Returns the new count of spins."""
    if spins < SPINS_BEFORE_YIELDING:
        pause()
    else:
        yield_core()
    return spins + 1


def _work_or_wait(board: Ints, spins: int) -> int:
    block, posted = acquire(board, TAKEN), acquire(board, POSTED)
    if block >= posted:
        return wait_briefly(spins)
    if try_swap(board, TAKEN, block, block + 1):
        size = board[N_BLOCKS]
        call_kernel(board[ADDRESS], board[ARGUMENTS], block - (posted - size), size)
        release_add(board, DONE, 1)
    return 0


def lead(team: Team, program: Ints, n_launches: int, board: Ints) -> None:
    release_add(board, IS_LED, 1)
    for at in range(0, n_launches * LAUNCH_SIZE, LAUNCH_SIZE):
        if program[at + N_BLOCKS] == 1:
            call_kernel(program[at + ADDRESS], program[at + ARGUMENTS], 0, 1)
            continue
        for field in range(LAUNCH_SIZE):
            board[field] = program[at + field]
        release_add(board, POSTED, board[N_BLOCKS])
        spins = 0
        while acquire(board, DONE) < board[POSTED]:
            spins = _work_or_wait(board, spins)
    release_add(board, IS_LED, -1)


def assist(team: Team, board: Ints) -> None:
    """Take blocks until the board has had no leader for a while."""
    spins = 0
    while spins < SPINS_BEFORE_LEAVING or acquire(board, IS_LED):
        spins = _work_or_wait(board, spins)
    release_add(board, N_GONE, 1)
