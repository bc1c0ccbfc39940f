"""Leaf values for losses that have no useful hessian.

A leaf's weighted quantile of residuals is selected digit by digit, from integer counts, so it
needs no sort and does not depend on the order of rows. The digits cover a residual's sign,
exponent and first 20 bits; the result is the largest residual that starts with them.
"""

import math
from typing import NamedTuple

from ..formulas import losses
from ..formulas.elementary import ordered_bits
from ..formulas.losses import residual_of
from ..layout import FIRST_QUANTILE, N_NODES, N_SAMPLED, OUTPUT, SLOPE, Pairs, Rows, Steps
from ..scalars import Floats, Ints, bits_float, float64, float_bits, int64
from ..team import (
    Team,
    add_in_turn,
    atomic_max,
    lane,
    my_items,
    my_warp_items,
    n_lanes,
    sync_warp,
    warp_prefix,
)
from .gradients import weight_of
from .leaves import take_sums
from .sampling import listed_row

KEY_BITS = 32
WEIGHT_SCALE = 2.0**24
NOTHING = -(1 << 63) + 1

robust_weight = losses.huber_weight


class Leaves(NamedTuple):
    """The sampled rows, and the leaf of each."""

    rows: Rows
    weights: Floats | None
    leaves: Ints
    listed: Ints | None
    clock: Ints


class Selection(NamedTuple):
    digit_bits: int
    n_copies: int
    copy_size: int
    counts: Ints  # by copy, node and digit; zero between passes
    prefix: Ints  # for each node, the digits found so far
    wanted: Ints  # the weight still to pass, among the rows with that prefix
    found: Ints


def _sampled(sample: Leaves, index: int, output: int) -> tuple[int, int, int]:
    """A sampled row's leaf, ordered residual and integer weight."""
    row = listed_row(sample.listed, index)
    weight = weight_of(sample.weights, row)
    residual = residual_of(sample.rows, row, output) + 0.0
    whole = max(int64(weight * WEIGHT_SCALE), 1) if weight > 0.0 and not math.isnan(residual) else 0
    return int64(sample.leaves[row]), ordered_bits(float_bits(residual)), whole


def _key(ordered: int) -> int:
    return (ordered >> KEY_BITS) + (1 << (KEY_BITS - 1))


def count_digits(team: Team, sample: Leaves, selection: Selection, n_known: int) -> None:
    """Weigh the next digit of the rows whose first `n_known` bits match their leaf's."""
    bits, first = selection.digit_bits, team.block % selection.n_copies * selection.copy_size
    output = sample.clock[OUTPUT]
    for index in my_items(team, sample.clock[N_SAMPLED]):
        node, ordered, weight = _sampled(sample, index, output)
        head = _key(ordered) >> (KEY_BITS - n_known - bits)
        if n_known == 0 or head >> bits == selection.prefix[node]:
            add_in_turn(
                selection.counts, first + (node << bits) + (head & ((1 << bits) - 1)), weight
            )


def choose_digits(
    team: Team, sample: Leaves, steps: Steps, selection: Selection, n_known: int
) -> None:
    """Find the digit at which each leaf's weight reaches its quantile. A warp takes a leaf."""
    counts, bits = selection.counts, selection.digit_bits
    alpha = sample.rows.settings[FIRST_QUANTILE + sample.clock[OUTPUT]]
    stretch = max((1 << bits) // n_lanes(), 1)
    for node in my_warp_items(team, steps.counts[N_NODES]):
        first = (node << bits) + lane() * stretch
        last = min(first + stretch, (node + 1) << bits)
        for copy in range(1, selection.n_copies):
            for at in range(first, last):
                counts[at] += counts[copy * selection.copy_size + at]
                counts[copy * selection.copy_size + at] = 0
        own = 0
        for at in range(first, last):
            own += counts[at]
        prefix, wanted = selection.prefix[node], selection.wanted[node]
        passed, total = warp_prefix(own)
        if n_known == 0:
            prefix, wanted = 0, min(max(int64(alpha * float64(total)), 1), total)
        sync_warp()
        for at in range(first, last):
            if passed < wanted <= passed + counts[at]:
                selection.prefix[node] = (prefix << bits) + at - (node << bits)
                selection.wanted[node] = wanted - passed
            passed += counts[at]
            counts[at] = 0
        if lane() == 0:
            selection.found[node] = NOTHING


def find_residuals(team: Team, sample: Leaves, selection: Selection) -> None:
    output = sample.clock[OUTPUT]
    for index in my_items(team, sample.clock[N_SAMPLED]):
        node, ordered, weight = _sampled(sample, index, output)
        if weight > 0 and _key(ordered) == selection.prefix[node]:
            atomic_max(selection.found, node, ordered)


def quantile_steps(team: Team, steps: Steps, selection: Selection) -> None:
    for node in my_items(team, steps.counts[N_NODES]):
        found = selection.found[node]
        steps.value[node] = 0.0 if found == NOTHING else bits_float(ordered_bits(found))


def reweigh_residuals(team: Team, sample: Leaves, steps: Steps, pairs: Pairs) -> None:
    """Half of a step of iteratively reweighted least squares, which never raises a Huber loss."""
    rows = sample.rows
    output, slope = sample.clock[OUTPUT], rows.settings[SLOPE]
    for row in my_items(team, rows.n_rows):
        pairs.first[row] = steps.value[int64(sample.leaves[row])]
    for row in my_items(team, rows.n_rows):  # apart from the look-ups, it vectorises
        residual = residual_of(rows, row, output) - pairs.first[row]
        weight = weight_of(sample.weights, row) * robust_weight(residual, slope)
        pairs.first[row] = 0.0 if math.isnan(residual) else weight * residual
        pairs.second[row] = 0.0 if math.isnan(residual) else weight


def shift_steps(team: Team, steps: Steps, sums: Ints, largest: Ints) -> None:
    """The other half: move each leaf by its weighted mean residual."""
    for node in my_items(team, steps.counts[N_NODES]):
        total, weight = take_sums(sums, node, largest)
        steps.value[node] += total / weight if weight > 0.0 else 0.0
