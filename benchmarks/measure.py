"""Time and peak memory of one call, in a process of its own."""

import multiprocessing
import threading
import time
from concurrent.futures import ProcessPoolExecutor

import psutil


def memory_in_use(device):
    if device == "cpu":
        return psutil.Process().memory_info().rss
    import cupy

    free, total = cupy.cuda.Device().mem_info
    return total - free


def time_and_memory(call, device):
    """Seconds, and the most bytes above the start seen by a look every 5 ms."""
    readings, finished = [memory_in_use(device)], threading.Event()

    def watch():
        while not finished.wait(0.005):
            readings.append(memory_in_use(device))

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        started = time.perf_counter()
        call()
        seconds = time.perf_counter() - started
    finally:
        finished.set()
        watcher.join()
    return seconds, max(readings) - readings[0]


def isolated(function, *arguments):
    """So that one library's threads, memory and crashes do not reach the next."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()
