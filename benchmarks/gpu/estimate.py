"""Turning a launch's counts into a guess at its time. No card has checked these rates."""

from typing import NamedTuple

SECTOR = 32
LAUNCH_SECONDS = 2e-6  # inside a graph
CYCLES_PER_STEP = 5  # of one warp's instructions, which wait on one another
CYCLES_PER_LOAD = 100  # some hit a cache, and some overlap
SECTORS_PER_CYCLE = 2  # that a processor's L1 cache serves


class Rates(NamedTuple):
    n_processors: int
    hertz: float
    bytes_per_second: float  # about 85% of the maker's figure
    float64_lanes: int  # of a processor


RATES = {"h100": Rates(132, 1.75e9, 2.85e12, 64), "l4": Rates(58, 2.0e9, 2.55e11, 2)}


def costs(counts, rates):
    """The seconds that a launch needs for each of three resources."""
    cycles = rates.n_processors * rates.hertz
    sectors = counts["sectors_read"] + counts["sectors_written"]
    one_warp = CYCLES_PER_STEP * counts["longest_warp"] + CYCLES_PER_LOAD * counts["longest_waits"]
    return {
        "memory": max(
            SECTOR * counts["distinct_sectors"] / rates.bytes_per_second,
            sectors / SECTORS_PER_CYCLE / cycles,
        ),
        "instructions": max(
            counts["instructions"] / 4,
            32 * counts["float64"] / rates.float64_lanes,
            counts["shared_requests"] + counts["bank_conflicts"],
        )
        / cycles,
        "latency": LAUNCH_SECONDS + max(one_warp, 2 * counts["hottest_address"]) / rates.hertz,
    }


def estimate(launches, rates):
    """For each kernel, its seconds and the resource that most of them wait for."""
    spent = {}
    for name, counts in launches:
        limit, seconds = max(costs(counts, rates).items(), key=lambda item: item[1])
        own = spent.setdefault(name, {})
        own[limit] = own.get(limit, 0) + seconds
    return {name: (sum(own.values()), max(own, key=own.get)) for name, own in spent.items()}
