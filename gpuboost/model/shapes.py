"""Checking that JSON from a file has the form that its reader expects.

A *shape* is a `Scalar`; a list of one shape, for any number of such items; a dict of the shapes of
required entries; or a `Keyed` or `OrNull` of a shape.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from .validation import Damage, require

DEEPEST = 100  # well short of where copying or pickling runs out of stack


class Scalar(NamedTuple):
    wording: str
    test: Callable[[Any], bool]


class Keyed(NamedTuple):
    """A mapping from any names."""

    shape: Any


class OrNull(NamedTuple):
    shape: Any


ANYTHING = Scalar("anything", lambda v: True)
STRING = Scalar("text", lambda v: type(v) is str)
BOOLEAN = Scalar("true or false", lambda v: type(v) is bool)
COUNT = Scalar("a count", lambda v: type(v) is int and 0 <= v < 2**63)
REAL = Scalar("a number", lambda v: type(v) is float or (type(v) is int and abs(v) < 2**64))
LABEL = Scalar("text or a number", lambda v: isinstance(v, (str, int, float)))


def check_shape(value: Any, shape: Any, name: str) -> None:
    """`name` says where in the file the value is."""
    if isinstance(shape, Scalar):
        if not shape.test(value):
            raise Damage(f"{name} is {value!a:.40}, which is not {shape.wording}")
    elif isinstance(shape, OrNull):
        if value is not None:
            check_shape(value, shape.shape, name)
    elif isinstance(shape, list):
        require(type(value) is list, f"{name} is not a list")
        [each] = shape
        if not (isinstance(each, Scalar) and all(map(each.test, value))):  # levels are many
            for index, item in enumerate(value):
                check_shape(item, each, f"{name}[{index}]")
    else:
        require(type(value) is dict, f"{name} is not a mapping")
        entries = dict.fromkeys(value, shape.shape) if isinstance(shape, Keyed) else shape
        for key, own in entries.items():
            require(key in value, f"{name} has no {key!a:.40}")
            check_shape(value[key], own, f"{name}[{key!a:.40}]")


def is_shallow(value: Any) -> bool:
    level = [value]
    for _ in range(DEEPEST):
        holders = {id(each): each for each in level if isinstance(each, (list, tuple, dict))}
        level = [
            item
            for each in holders.values()
            for item in (each.values() if isinstance(each, dict) else each)
        ]
    return not level
