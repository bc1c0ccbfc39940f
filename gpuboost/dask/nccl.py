"""Summing between cards by NCCL. Only the fit's own thread uses or aborts the communicator."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from ..backend import Array, Device
from ..kernels.peers import MAX, SUM

SPIN_SECONDS = 0.002  # a reduction seldom takes longer, and a sleep would outlast it
POLL_SECONDS = 0.001


class CardGroup:
    """`check` raises if the fit has been abandoned."""

    def __init__(
        self, nccl: Any, device: Device, timeout: float, check: Callable[[], None]
    ) -> None:
        self._nccl, self._device, self._timeout, self._check = nccl, device, timeout, check
        self._joined: Future[Any] = Future()

    def join(self, size: int, token: bytes, rank: int) -> None:
        """Joining blocks until every peer has, so a daemon thread does it."""
        card = self._device.xp.cuda.Device(int(self._device.name.partition(":")[2]))

        joined = self._joined

        def create() -> None:
            try:
                with card:
                    joined.set_result(self._nccl.NcclCommunicator(size, token, rank))
            except Exception as error:
                joined.set_exception(error)

        threading.Thread(target=create, name="gpuboost-nccl", daemon=True).start()
        self._wait(self._joined.done, "join")
        self._joined.result()

    def _wait(self, is_done: Callable[[], bool], action: str) -> None:
        started = time.monotonic()
        while not is_done():
            self._check()
            waited = time.monotonic() - started
            if waited > self._timeout:
                raise TimeoutError(
                    f"Another worker's card did not {action} in {self._timeout:g} s."
                )
            time.sleep(POLL_SECONDS if waited > SPIN_SECONDS else 0)

    def combine(self, array: Array, operation: str) -> None:
        """Waits for the result, since a later read of the card could not give up."""
        nccl, communicator = self._nccl, self._joined.result()
        stream, address = self._device.xp.cuda.get_current_stream(), array.data.ptr
        kind = nccl.NCCL_INT64, {SUM: nccl.NCCL_SUM, MAX: nccl.NCCL_MAX}[operation]
        self._check()
        communicator.allReduce(address, address, array.size, *kind, stream.ptr)
        event = stream.record()

        def is_done() -> bool:
            communicator.check_async_error()
            return bool(event.done)

        try:
            self._wait(is_done, "answer")
        except BaseException:
            self.close()  # at once, so that the card is free for whatever unwinds next
            raise

    def close(self) -> None:
        """A communicator that is still being made is aborted when it arrives."""
        joined, self._joined = self._joined, Future()
        joined.add_done_callback(lambda done: done.exception() or done.result().abort())
