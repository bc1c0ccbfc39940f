"""Model files that are wrong in random ways, but whose checksums are right."""

import json
import zipfile
from functools import reduce
from operator import getitem

import numpy as np

from gpuboost.model.file import HEADER
from tests.support.random_cases import Dice

NUMBERS = 0, 1, -1, 2, 3, 7, 255, 256, 510, 511, 512, 513, 2**31 - 1, -(2**31), 2**32, 2**63 - 1
FLOATS = 0.0, -0.0, -1.0, 0.5, 5e-324, 1e308, -1e308, np.inf, -np.inf, np.nan
WORDS = (
    *("", "\0", "\ud800", "7", "text", "numbers", "timestamps", "numeric categories", "UTC"),
    *("quantile", "poisson", "lambdarank", "softmax_log_loss", "multilabel_log_loss", "cuda:9"),
    *("multi_output_tree", "O", "S", "U", "U99999999", "V8", "<f2", "|b1", "<M8", "i4,i4"),
)
ODD_VALUES = (
    *(*NUMBERS, *FLOATS, *WORDS, 2**64, -(10**400), None, True, [], {}, [[]], [None], [0.5]),
    *({"pairs": 3}, {"pairs": [[[], 1]]}, reduce(lambda inner, _: [inner], range(600), [])),
)
ARRAY_TYPES = {
    **dict.fromkeys(["start", "cuts", "value", "gain", "cover", "statistics"], "<f8"),
    **dict.fromkeys(["cut_counts", "sizes"], "<i8"),
    **dict.fromkeys(["column", "rule"], "<i4"),
    "sets": "<u4",
    "row_masks": "u1",
}


def read_members(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def write_members(path, members, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, content in members.items():
            archive.writestr(name, content)


def _places(value, path=()):
    """The path to every part of some JSON, but only to the ends of a list of scalars."""
    keys = []
    if isinstance(value, dict):
        keys = list(value)
    elif isinstance(value, list) and value and len(path) < 6:
        keys = range(len(value)) if len(value) < 6 else [0, len(value) - 1]
    for key in keys:
        yield *path, key
        yield from _places(value[key], (*path, key))


def _near(dice, value):
    """A value of the same type, which is likelier to get past the first checks."""
    if isinstance(value, list):
        return dice.pick(value[1:], value[:-1], value[::-1], value * 2, value[:1] * len(value))
    if isinstance(value, (int, float)) and abs(value) < 1e100:
        return dice.pick(value + 1, value - 1, -value, value * 2, value * 1000)
    return dice.pick(*WORDS)


def _damage_header(dice, members):
    header = json.loads(members[HEADER])
    spare_parameters = dice.rng.random() < 0.8  # they are many, and few of them are read
    places = [
        place
        for place in _places(header)
        if not (spare_parameters and "parameters" in place[:-1] and place[-1] != "n_jobs")
    ]
    *parents, key = dice.pick(*places)
    holder, choice = reduce(getitem, parents, header), dice.rng.random()
    if choice < 0.1:
        del holder[key]
        outcome = "removed"
    else:
        holder[key] = _near(dice, holder[key]) if choice < 0.5 else dice.pick(*ODD_VALUES)
        outcome = f"= {holder[key]!a:.40}"
    members[HEADER] = json.dumps(header).encode()
    return f"{[*parents, key]} {outcome}"


def _damage_array(dice, members):
    name = dice.pick(*(name for name in ARRAY_TYPES if len(members.get(name, b"")) >= 8))
    content, kind = members[name], np.dtype(ARRAY_TYPES[name])
    values = np.frombuffer(content, kind, len(content) // kind.itemsize).copy()
    here, there = dice.rng.integers(len(values), size=2)
    how = dice.pick(*["set"] * 4, "fill", "swap", "swap", "shift", "bit", "resize", "type", "drop")
    odd = np.array(dice.pick(*(FLOATS if kind.kind == "f" else NUMBERS))).astype(kind)
    with np.errstate(all="ignore"):
        if how in ("set", "fill"):
            values[here if how == "set" else ...] = odd
        elif how == "swap":
            values[[here, there]] = values[[there, here]]
        elif how == "shift":  # which keeps a total
            values[here] += 2
            values[there] -= 2
        elif how == "bit":
            values.view(np.uint8)[dice.rng.integers(values.nbytes)] ^= 1 << int(there % 8)
        elif how == "resize":
            values = dice.pick(
                values[:0], values[1:], np.tile(values, 2), values.view(np.uint8)[:-1]
            )
        elif how == "type":
            values = values.astype(dice.pick("<f4", ">f8", "<i2", ">i4", "<i8"))
    members[name] = values.tobytes()
    if how == "drop":
        del members[name]
    return f"{name}: {how} {here} {there} {odd}"


def damage(members, seed):
    """A copy of a file's members with one to three faults, and a description of them."""
    dice, members = Dice(seed), dict(members)
    faults = [
        dice.pick(_damage_header, _damage_header, _damage_array)(dice, members)
        for _ in range(dice.pick(1, 1, 1, 2, 3))
    ]
    return members, faults
