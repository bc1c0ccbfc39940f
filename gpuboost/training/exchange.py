"""What peers tell each other within a step. They hold the same tree, and so make the same plans."""

import numpy as np

from ..backend import Array, Device
from ..kernels.layout import N_FRESH, N_SAMPLED_BY_ALL, Growth
from ..kernels.peers import SUM


def pool_leads(device: Device, growth: Growth) -> None:
    """Agree on which child of each pair has fewer rows, and so is the one to be summed."""
    frontier = growth.frontier
    n_pairs = int(frontier.counts[N_FRESH]) // 2
    if n_pairs and frontier.lead is not None:
        moved = frontier.moved[:n_pairs]
        frontier.lead[:n_pairs] = (moved & 0xFFFFFFFF) - (moved >> 32)
        device.peers.combine(frontier.lead[:n_pairs], SUM)


def pool_histograms(device: Device, growth: Growth, clock: Array) -> None:
    """Sum over the peers each histogram that was built from rows; for the root, its totals too."""
    frontier, nodes = growth.frontier, growth.nodes
    n_fresh = int(frontier.counts[N_FRESH])
    slots = growth.histograms.reshape(-1, growth.slot_size)
    if n_fresh == 1:
        parts = slots[0], nodes.gradient[:1], nodes.hessian[:1], clock[N_SAMPLED_BY_ALL:]
        packed = device.xp.concatenate(parts)
        device.peers.combine(packed, SUM)
        for part, end in zip(parts, np.cumsum([len(part) for part in parts]), strict=True):
            part[:] = packed[end - len(part) : end]
    elif n_fresh:
        summed = frontier.fresh[:n_fresh][frontier.summed[:n_fresh] != 0]
        device.peers.add_rows(slots, nodes.slot[summed])
