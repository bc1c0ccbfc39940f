"""A binary heap of nodes for leaf-wise growth. Of equal gains, the older node comes first."""

from ..scalars import Floats, Ints


def _comes_first(node: int, other: int, gain: Floats) -> bool:
    return gain[node] > gain[other] or (gain[node] == gain[other] and node < other)


def push(heap: Ints, index: int, gain: Floats) -> None:
    """Take the node at `index` into the heap that ends just before it."""
    node = heap[index]
    while index > 0 and _comes_first(node, heap[(index - 1) >> 1], gain):
        heap[index] = heap[(index - 1) >> 1]
        index = (index - 1) >> 1
    heap[index] = node


def pop_best(heap: Ints, size: int, gain: Floats) -> None:
    """Move the best node to the last place, leaving a heap before it."""
    size -= 1
    node, heap[size] = heap[size], heap[0]
    index = 0
    while 2 * index + 1 < size:
        child = 2 * index + 1
        if child + 1 < size and _comes_first(heap[child + 1], heap[child], gain):
            child += 1
        if _comes_first(node, heap[child], gain):
            break
        heap[index] = heap[child]
        index = child
    heap[index] = node
