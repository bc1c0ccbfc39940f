"""Running one fit on all the workers that hold its rows, and never waiting for ever."""

import copy
import time
import uuid
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from functools import partial
from itertools import count
from typing import Any, NamedTuple

import cloudpickle
import dask
import distributed
import numpy as np
from dask.delayed import Delayed

from ..backend import Device, choose_device
from ..errors import Fault
from ..estimators.base import GPUBoostEstimator, InitModel
from ..estimators.state import Fitted
from ..training.parameters import draw_seed
from .partitions import Partition, PartitionedTable, count_rows, joined
from .transport import WorkerPeers, close_mailbox, close_when_unwanted, open_mailbox

TIMEOUT = 600.0  # seconds of silence from a live worker; `gpuboost.timeout` in Dask's config
POLL_SECONDS = 0.05
POLLS_PER_ROLL_CALL = 20
GRACE_SECONDS = 5.0

# The same on every worker, so that they plan alike; whole levels mean few round trips.
BATCH_SIZE = 1024
HISTOGRAM_BYTES = 1 << 30


class WorkerError(RuntimeError):
    """A worker died, fell silent or raised during a fit."""


class Assignment(NamedTuple):
    """What every worker is told."""

    job: str
    addresses: list[str]
    timeout: float
    totals: list[int]  # the rows of training, then of each validation set
    estimator: GPUBoostEstimator
    init_model: InitModel


class Result(NamedTuple):
    state: Fitted | None  # from the first worker only
    traffic: dict[str, int]
    transport: str


def _open_device(
    estimator: GPUBoostEstimator, table: PartitionedTable, peers: WorkerPeers, n_threads: int
) -> Device:
    device = choose_device(
        estimator.device, estimator.n_jobs or n_threads, table.n_cells, table.home
    )
    device.tuning = device.tuning._replace(
        batch_size=BATCH_SIZE,
        histogram_bytes=HISTOGRAM_BYTES,
        step_bytes=HISTOGRAM_BYTES,
        side_by_side_bytes=0,
        looks_ahead=False,
        narrow_rows=-1,
    )
    peers.attach(device)
    return device


def _fit_here(pickled: bytes, firsts: list[list[int]], parts: list[list[Partition]]) -> Result:
    plan: Assignment = cloudpickle.loads(pickled)
    worker = distributed.get_worker()
    distributed.secede()  # so that waiting for peers keeps no other task from running
    worker.loop.add_callback(close_when_unwanted, plan.job, worker.get_current_task(), worker)
    peers = WorkerPeers(worker, plan.job, plan.addresses, plan.timeout)
    (table, given), *sets = [
        (
            PartitionedTable([p.X for p in own], starts, total, peers),
            joined([p.given for p in own], peers),
        )
        for own, starts, total in zip(parts, firsts, plan.totals, strict=True)
    ]
    estimator = plan.estimator.set_params(
        verbose=plan.estimator.verbose if peers.rank == 0 else False
    )
    with closing(peers):
        device = _open_device(estimator, table, peers, worker.state.nthreads)
        estimator._fit_given(table, given, sets, plan.init_model, device)
    state = estimator._fitted if peers.rank == 0 else None
    return Result(state, dict(peers.traffic), peers.transport)


def _locate(
    client: distributed.Client, tables: list[list[Delayed]]
) -> tuple[dict[str, Any], list[int]]:
    """Compute the partitions. For each worker and table: their first row numbers and futures."""
    flat = iter(client.compute([partition for table in tables for partition in table]))
    futures = [[next(flat) for _ in table] for table in tables]
    held: dict[str, Any] = defaultdict(lambda: ([[] for _ in tables], [[] for _ in tables]))
    totals = []
    for index, own in enumerate(futures):
        sizes = client.gather(client.map(count_rows, own))
        homes = client.who_has(own)
        for future, size, end in zip(own, sizes, np.cumsum(sizes).tolist(), strict=True):
            if size:
                firsts, parts = held[min(homes[future.key])]
                firsts[index].append(end - size)
                parts[index].append(future)
        totals.append(sum(sizes))
        if not totals[-1]:
            raise ValueError(
                f"{f'eval_set[{index - 1}]' if index else 'X'} is empty: it has no rows."
            )
    return dict(held), totals


def _watch(client: distributed.Client, fits: dict[str, distributed.Future]) -> None:
    """Return when every fit is done, or raise at the first sign that one will not be."""
    polls = count()
    while not all(fit.status == "finished" for fit in fits.values()):
        time.sleep(POLL_SECONDS)
        errors = {
            address: fit.exception() for address, fit in fits.items() if fit.status == "error"
        }
        if any(isinstance(error, OSError) for error in errors.values()):
            time.sleep(10 * POLL_SECONDS)  # a broken connection may be the first news of a death
        is_well = all(fit.status in ("pending", "finished") for fit in fits.values())
        if is_well and next(polls) % POLLS_PER_ROLL_CALL:
            continue
        alive = client.nthreads()
        for address in fits:
            if address not in alive:
                raise WorkerError(f"The worker {address} died or left during the fit.")
        for address, fit in fits.items():
            if fit.status in ("cancelled", "lost"):
                raise WorkerError(f"The scheduler dropped the fit on the worker {address}.")
        for address, error in errors.items():
            if isinstance(error, Fault):
                raise error.restated(worker=address) from error
            kind = ValueError if isinstance(error, ValueError) else WorkerError
            raise kind(f"On the worker {address}: {type(error).__name__}: {error}") from error


def fit_on_cluster(
    estimator: GPUBoostEstimator, tables: list[list[Delayed]], init_model: InitModel
) -> list[Result]:
    """`tables` holds delayed partitions: training's, then each validation set's."""
    client = distributed.get_client()
    estimator = copy.copy(estimator).set_params(random_state=draw_seed(estimator.random_state))
    held, totals = _locate(client, tables)
    timeout = float(dask.config.get("gpuboost.timeout", TIMEOUT))
    plan = Assignment(uuid.uuid4().hex, list(held), timeout, totals, estimator, init_model)
    fits: dict[str, distributed.Future] = {}
    try:
        _on_workers(client, open_mailbox, plan, timeout, "raise")
        pickled = cloudpickle.dumps(plan)  # so that Dask does not search it for futures
        for address, (firsts, parts) in held.items():
            fits[address] = client.submit(
                _fit_here, pickled, firsts, parts, workers=[address], pure=False
            )
        _watch(client, fits)
        return client.gather(list(fits.values()))
    finally:
        client.cancel(list(fits.values()))
        with suppress(OSError, WorkerError):
            _on_workers(client, close_mailbox, plan, GRACE_SECONDS, "ignore")


def _on_workers(
    client: distributed.Client,
    function: Callable[..., None],
    plan: Assignment,
    seconds: float,
    on_error: str,
) -> None:
    run = partial(client.run, function, plan.job, workers=plan.addresses, on_error=on_error)
    # `client.run` has no limit of its own, and a frozen worker never answers.
    pool = ThreadPoolExecutor(1)
    try:
        pool.submit(run).result(seconds)
    except OSError as error:
        raise WorkerError(
            f"One of the workers {plan.addresses} does not answer: {error}"
        ) from error
    finally:
        pool.shutdown(wait=False)
