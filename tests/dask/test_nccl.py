"""A fit gives up on a silent peer's card. No test here has a real NCCL."""

import threading
import time

import pytest

from gpuboost.backend import open_gpu
from gpuboost.dask.nccl import CardGroup
from gpuboost.kernels.peers import SUM


@pytest.mark.parametrize("error", [TimeoutError, ConnectionError])
def test_a_reduction_that_never_ends_is_aborted_by_the_fits_thread(emulator, error):
    def gather(values):
        emulator.card.is_stuck = values[1] > 1
        return [values, values]

    def check():
        if emulator.card.is_stuck and error is ConnectionError:
            raise error

    nccl, values = emulator.fake_nccl(gather), emulator.arange(3)
    group = CardGroup(nccl, open_gpu(0), 0.5, check)
    group.join(2, b"token", 0)
    group.combine(values, SUM)
    assert values.get().tolist() == [0, 2, 4]
    with pytest.raises(error):
        group.combine(values, SUM)
    group.close()
    assert nccl.aborted_by == [threading.get_ident()]


def test_a_peer_that_never_joins_times_out(emulator):
    nccl, arrived = emulator.fake_nccl(None), threading.Event()
    create = nccl.NcclCommunicator
    nccl.NcclCommunicator = lambda *arguments: arrived.wait() and create(*arguments)
    group = CardGroup(nccl, open_gpu(0), 0.1, lambda: None)
    with pytest.raises(TimeoutError, match="did not join"):
        group.join(2, b"token", 0)
    group.close()
    arrived.set()
    assert any(nccl.aborted_by or time.sleep(0.01) for _ in range(500))
