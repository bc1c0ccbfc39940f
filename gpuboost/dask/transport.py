"""Peers on Dask workers. Messages use the workers' own connections, and so the cluster's TLS."""

import asyncio
import pickle
import threading
from collections import Counter
from importlib import import_module
from typing import Any

import numpy as np
from distributed.protocol import to_serialize

from ..backend import Array, Device, gpu_of
from ..kernels.peers import MAX, SUM, Peers

HANDLER = "gpuboost_deliver"
# A larger array is reduced a slice on each peer, so that traffic does not grow with their number.
MOST_BYTES_TO_BROADCAST = 1 << 16


class Abandoned(RuntimeError):
    """The fit failed somewhere else."""


class Mailbox:
    """One fit's messages to one worker, by (exchange, sender)."""

    def __init__(self) -> None:
        self.changed = threading.Condition()
        self.messages: dict[tuple[int, int], Any] = {}
        self.closed = False
        self.nccl: Any = None


def open_mailbox(job: str, dask_worker: Any) -> None:
    boxes = vars(dask_worker).setdefault("gpuboost_mailboxes", {})
    boxes[job] = Mailbox()

    def deliver(job: str, exchange: int, sender: int, content: Any) -> None:
        if box := boxes.get(job):
            with box.changed:
                box.messages[exchange, sender] = content
                box.changed.notify_all()

    dask_worker.handlers[HANDLER] = deliver


def close_mailbox(job: str, dask_worker: Any) -> None:
    """Also wakes a fit that is waiting, which then gives up."""
    if box := vars(dask_worker).get("gpuboost_mailboxes", {}).pop(job, None):
        with box.changed:
            box.closed = True
            box.changed.notify_all()
        if box.nccl is not None:
            box.nccl.abort()


class WorkerPeers(Peers):
    def __init__(self, worker: Any, job: str, addresses: list[str], timeout: float) -> None:
        self._worker, self._job, self._addresses, self._timeout = worker, job, addresses, timeout
        self.rank, self.size = addresses.index(worker.address), len(addresses)
        self._box: Mailbox = worker.gpuboost_mailboxes.get(job) or _raise_abandoned()
        self._device: Device
        self.traffic: Counter[str] = Counter()

    def attach(self, device: Device) -> None:
        """Join NCCL if every peer has a card of its own."""
        self._device, device.peers = device, self
        card = None
        if device.xp is not np:
            cuda = device.xp.cuda
            card = cuda.runtime.getDeviceProperties(int(device.name.partition(":")[2]))["uuid"]
        cards = self.gather(card)
        if self.size > 1 and None not in cards and len(set(cards)) == self.size:
            nccl = import_module("cupy.cuda.nccl")
            if all(self.gather(nccl.available)):
                token = self.gather(nccl.get_unique_id() if self.rank == 0 else None)[0]
                self._nccl = nccl
                with device:
                    self._box.nccl = nccl.NcclCommunicator(self.size, token, self.rank)

    async def _send(self, exchange: int, parts: dict[int, np.ndarray]) -> None:
        header = {"job": self._job, "exchange": exchange, "sender": self.rank}

        async def send(rank: int) -> None:
            deliver = getattr(self._worker.rpc(self._addresses[rank]), HANDLER)
            try:
                await deliver(**header, content=to_serialize(parts[rank]))
            except OSError as error:
                raise ConnectionError(
                    f"The worker {self._addresses[rank]} cannot be reached."
                ) from error

        await asyncio.gather(*map(send, parts))

    def _exchange(self, parts: list[np.ndarray]) -> list[np.ndarray]:
        """Send each peer its part, and return the part that each has for this one."""
        box, exchange = self._box, self.traffic["exchanges"]
        outgoing = {rank: part for rank, part in enumerate(parts) if rank != self.rank}
        self.traffic.update(exchanges=1, bytes=sum(part.nbytes for part in outgoing.values()))
        sending = asyncio.run_coroutine_threadsafe(
            self._send(exchange, outgoing), self._worker.loop.asyncio_loop
        )

        def wake(_: Any) -> None:
            with box.changed:
                box.changed.notify_all()

        def awaited() -> list[int]:
            return [rank for rank in outgoing if (exchange, rank) not in box.messages]

        sending.add_done_callback(wake)
        with box.changed:
            # The parts must have left before the caller may change them.
            box.changed.wait_for(
                lambda: box.closed or (sending.done() and (sending.exception() or not awaited())),
                self._timeout,
            )
            if box.closed:
                sending.cancel()
                _raise_abandoned()
            if awaited() or not sending.done():
                if sending.done():
                    sending.result()
                sending.cancel()
                silent = ", ".join(self._addresses[rank] for rank in awaited() or outgoing)
                raise TimeoutError(f"Nothing came from the worker {silent} in {self._timeout:g} s.")
            sending.result()
            return [box.messages.pop((exchange, rank), part) for rank, part in enumerate(parts)]

    def gather(self, value: Any) -> list[Any]:
        # Workers already run each other's pickles, as tasks.
        content = np.frombuffer(pickle.dumps(value), np.uint8)
        return [pickle.loads(part.data) for part in self._exchange([content] * self.size)]

    def _reduce_on_host(self, values: np.ndarray, operation: str) -> None:
        reduce = {SUM: np.add, MAX: np.maximum}[operation]
        whole = self.size == 2 or values.nbytes <= MOST_BYTES_TO_BROADCAST
        parts = [values] * self.size if whole else np.array_split(values, self.size)
        own = parts[self.rank]
        for rank, part in enumerate(self._exchange(parts)):
            if rank != self.rank:
                reduce(own, part, out=own)
        if not whole:
            for part, reduced in zip(parts, self._exchange([own] * self.size), strict=True):
                part[:] = reduced

    def combine(self, array: Array, operation: str) -> None:
        if self._box.nccl is not None:
            nccl, stream = self._nccl, self._device.xp.cuda.get_current_stream()
            kind = nccl.NCCL_INT64, {SUM: nccl.NCCL_SUM, MAX: nccl.NCCL_MAX}[operation]
            if self._box.closed:
                _raise_abandoned()
            self._box.nccl.allReduce(array.data.ptr, array.data.ptr, array.size, *kind, stream.ptr)
        elif gpu_of(array) is None:
            self._reduce_on_host(array, operation)
        else:
            values = self._device.get(array)
            self._reduce_on_host(values, operation)
            array[:] = self._device.put(values)


def _raise_abandoned() -> Any:
    raise Abandoned("The fit was abandoned.")
