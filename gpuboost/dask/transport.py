"""Peers on Dask workers. Messages go to the workers' own ports, and so use the cluster's TLS."""

import asyncio
import pickle
import threading
from collections import Counter
from concurrent.futures import Future
from importlib import import_module
from typing import Any, NoReturn

import numpy as np
from distributed import Worker
from distributed.comm import connect
from distributed.protocol import to_serialize

from ..arrays import gpu_of
from ..backend import Array, Device
from ..kernels.peers import MAX, SUM, Peers
from .nccl import CardGroup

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
        self.connections: dict[int, asyncio.Task[Any]] = {}  # to the other peers
        self.failure: BaseException | None = None  # in sending
        self.closed = False


def open_mailbox(job: str, dask_worker: Worker) -> None:
    boxes = vars(dask_worker).setdefault("gpuboost_mailboxes", {})
    boxes[job] = Mailbox()

    def deliver(job: str, exchange: int, sender: int, content: object) -> None:
        if box := boxes.get(job):
            with box.changed:
                box.messages[exchange, sender] = content
                box.changed.notify_all()

    dask_worker.handlers[HANDLER] = deliver


def close_mailbox(job: str, dask_worker: Worker) -> None:
    """Also wakes a fit that is waiting, which then gives up."""
    if box := vars(dask_worker).get("gpuboost_mailboxes", {}).pop(job, None):
        with box.changed:
            box.closed = True
            box.changed.notify_all()
        for connection in box.connections.values():
            if (
                not connection.cancel()
                and not connection.cancelled()
                and not connection.exception()
            ):
                connection.result().abort()


async def close_when_unwanted(job: str, task: str, worker: Worker) -> None:
    """A client that dies cannot close its mailboxes, but the scheduler then drops its tasks."""
    while job in worker.gpuboost_mailboxes:
        await asyncio.sleep(1)
        if getattr(worker.state.tasks.get(task), "state", "released") in ("cancelled", "released"):
            close_mailbox(job, worker)


class WorkerPeers(Peers):
    def __init__(self, worker: Worker, job: str, addresses: list[str], timeout: float) -> None:
        self._worker, self._job, self._addresses, self._timeout = worker, job, addresses, timeout
        self.rank, self.size = addresses.index(worker.address), len(addresses)
        self._box: Mailbox = worker.gpuboost_mailboxes.get(job) or _raise_abandoned()
        self._device: Device
        self._cards: CardGroup | None = None
        self.traffic: Counter[str] = Counter()
        self._outboxes = [np.empty(0, np.uint8)] * 2  # reused, since fresh pages are slow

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
                self._cards = CardGroup(nccl, device, self._timeout, self._check_wanted)
                self._cards.join(self.size, token, self.rank)

    @property
    def transport(self) -> str:
        return "nccl" if self._cards else "dask"

    def close(self) -> None:
        if self._cards:
            self._cards.close()

    def _check_wanted(self) -> None:
        if self._box.closed:
            _raise_abandoned()

    async def _send(self, exchange: int, parts: dict[int, np.ndarray]) -> None:
        """Nothing is acknowledged: the answer to a message is the other peer's own."""
        header = {"op": HANDLER, "reply": False, "job": self._job, "exchange": exchange}
        connections = self._box.connections
        for rank in () if connections or self._box.closed else parts:
            opening = connect(self._addresses[rank], **self._worker.connection_args)
            connections[rank] = asyncio.create_task(opening)
        for rank, part in parts.items():
            try:
                comm = await connections[rank]
                await comm.write(header | {"sender": self.rank, "content": to_serialize(part)})
            except OSError as error:
                raise ConnectionError(
                    f"The worker {self._addresses[rank]} cannot be reached."
                ) from error

    def _note_failure(self, sending: Future[None]) -> None:
        if not sending.cancelled() and sending.exception():
            with self._box.changed:
                self._box.failure = sending.exception()
                self._box.changed.notify_all()

    def _exchange(self, parts: list[np.ndarray]) -> list[np.ndarray]:
        """Send each peer its part, and return the part that each has for this one.

        The parts may still be in use until the next exchange has returned.
        """
        box, exchange = self._box, self.traffic["exchanges"]
        outgoing = {rank: part for rank, part in enumerate(parts) if rank != self.rank}
        self.traffic.update(exchanges=1, bytes=sum(part.nbytes for part in outgoing.values()))
        asyncio.run_coroutine_threadsafe(
            self._send(exchange, outgoing), self._worker.loop.asyncio_loop
        ).add_done_callback(self._note_failure)

        def awaited() -> list[int]:
            return [rank for rank in outgoing if (exchange, rank) not in box.messages]

        with box.changed:
            box.changed.wait_for(lambda: box.closed or box.failure or not awaited(), self._timeout)
            self._check_wanted()
            if box.failure:
                raise box.failure
            if silent := ", ".join(self._addresses[rank] for rank in awaited()):
                raise TimeoutError(f"Nothing came from the worker {silent} in {self._timeout:g} s.")
            return [box.messages.pop((exchange, rank), part) for rank, part in enumerate(parts)]

    def gather(self, value: Any) -> list[Any]:
        # Workers already run each other's pickles, as tasks.
        content = np.frombuffer(pickle.dumps(value), np.uint8)
        return [pickle.loads(part.data) for part in self._exchange([content] * self.size)]

    def _narrowed(self, arrays: list[np.ndarray]) -> np.ndarray:
        """One copy of them all for the next exchange, at half the size if that loses nothing."""
        limits = np.iinfo(np.int32)
        fits = all(
            limits.min <= each.min(initial=0) and each.max(initial=0) <= limits.max
            for each in arrays
        )
        kind, turn = np.dtype(np.int32 if fits else np.int64), self.traffic["exchanges"] % 2
        n_bytes = kind.itemsize * sum(map(len, arrays))
        if len(self._outboxes[turn]) < n_bytes:
            self._outboxes[turn] = np.empty(n_bytes, np.uint8)
        return np.concatenate(arrays, out=self._outboxes[turn][:n_bytes].view(kind))

    def _reduce_on_host(self, arrays: list[np.ndarray], operation: str) -> None:
        reduce, flat = {SUM: np.add, MAX: np.maximum}[operation], self._narrowed(arrays)
        ends = np.cumsum([len(array) for array in arrays])[:-1]
        if self.size == 2 or 8 * len(flat) <= MOST_BYTES_TO_BROADCAST:
            received = self._exchange([flat] * self.size)
            for other in received[: self.rank] + received[self.rank + 1 :]:
                for array, piece in zip(arrays, np.split(other, ends), strict=True):
                    reduce(array, piece, out=array)
            return
        own = reduce.reduce(self._exchange(np.array_split(flat, self.size)), dtype=np.int64)
        reduced = np.concatenate(self._exchange([self._narrowed([own])] * self.size))
        for array, piece in zip(arrays, np.split(reduced, ends), strict=True):
            array[:] = piece

    def add_rows(self, matrix: Array, rows: Array) -> None:
        if gpu_of(matrix) is None:
            self._reduce_on_host([matrix[row] for row in rows], SUM)
        else:
            super().add_rows(matrix, rows)

    def combine(self, array: Array, operation: str) -> None:
        if self._cards:
            self._cards.combine(array, operation)
        elif gpu_of(array) is None:
            self._reduce_on_host([array.reshape(-1)], operation)
        else:
            values = self._device.get(array)
            self._reduce_on_host([values.reshape(-1)], operation)
            array[:] = self._device.put(values)


def _raise_abandoned() -> NoReturn:
    raise Abandoned("The fit was abandoned.")
