"""Running kernels on several cores, safely under concurrent callers and after a fork."""

import functools
import itertools
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from numbers import Integral
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def thread_count(threads: int | None) -> int:
    """`threads`, checked; for None, the number of cores that this process may use."""
    if threads is None:
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if not isinstance(threads, Integral) or threads < 1:
        raise ValueError(f"threads must be a whole number of at least 1, not {threads!r}")
    return int(threads)


def thread_map(function: Callable[[Item], Result], items: Sequence[Item], threads: int | None) -> list[Result]:
    """``[function(item) for item in items]``, with each free thread taking the next item.

    The caller works too and never waits for a helper that has not begun, so calls can nest.
    """
    n_helpers = min(thread_count(threads), len(items)) - 1
    if n_helpers <= 0:
        return [function(item) for item in items]
    results: dict[int, Result] = {}
    tickets = itertools.count()
    stopped = False

    def work() -> None:
        nonlocal stopped
        try:
            while not stopped and (index := next(tickets)) < len(items):
                results[index] = function(items[index])
        except BaseException:
            stopped = True
            raise

    helpers = [_pool().submit(work) for _ in range(n_helpers)]
    try:
        work()
    finally:
        errors = [helper.exception() for helper in helpers if not helper.cancel()]
    for error in filter(None, errors):
        raise error
    return [results[index] for index in range(len(items))]


def thread_ranges(
    function: Callable[[int, int], Result], length: int, threads: int | None, grain: int = 1
) -> list[Result]:
    """Call ``function(start, stop)`` on consecutive parts of ``range(length)``, one a thread.

    `grain` is the least work worth a thread of its own.
    """
    n_parts = max(1, min(thread_count(threads), length // max(grain, 1)))
    edges = [length * part // n_parts for part in range(n_parts + 1)]
    return thread_map(lambda bounds: function(*bounds), list(itertools.pairwise(edges)), n_parts)


@functools.cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(max(32, thread_count(None)), "kernel")  # threads start only when none is idle


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)
