"""The names that `device` takes. They are apart from the backend, which imports Numba."""

import re

DEVICES = "'auto', 'cpu', 'cuda' or a card such as 'cuda:1'"


def is_device(request: object) -> bool:
    return isinstance(request, str) and bool(re.fullmatch(r"auto|cpu|cuda(:\d+)?", request))
