"""Runs a kernel over a range of worlds on several threads.

Kernels release the GIL, so plain threads do. Numba's own thread pools kill a forked child or abort when two callers
use them at once; this one survives both.
"""

import contextlib
import functools
import itertools
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any, TypeVar

from adv_envs._support.processes import available_cores

Result = TypeVar("Result")
_WORLDS_PER_THREAD = 256  # With fewer, waking a thread costs about what it saves.
_SMALLEST_PART = 24  # worlds


def default_threads(n_worlds: int) -> int:
    """Return the number of threads that suits a batch."""
    return max(1, min(available_cores(), n_worlds // _WORLDS_PER_THREAD))


@functools.cache
def _executor(process_id: int, n_workers: int) -> ThreadPoolExecutor:
    """Return the workers of a process. A forked child has another id, and starts its own."""
    return ThreadPoolExecutor(n_workers, thread_name_prefix="adv-worlds")


def _part_bounds(count: int, n_threads: int) -> list[int]:
    """Return parts that shrink toward the end: few in all, yet no thread waits long for the last."""
    bounds, least = [0], min(_SMALLEST_PART, -(-count // n_threads))
    while (left := count - bounds[-1]) > 0:
        bounds.append(bounds[-1] + min(left, max(least, left // (2 * n_threads))))
    return bounds


def run_parallel(n_threads: int, kernel: Callable[..., None], count: int, *arguments: Any) -> None:
    """Call `kernel(begin, end, *arguments)` on parts of `range(count)`. Each thread takes the next as it gets free."""
    if n_threads == 1 or count <= 1:
        kernel(0, count, *arguments)
        return
    bounds = _part_bounds(count, n_threads)
    parts = iter(list(itertools.pairwise(bounds)))

    def work() -> None:
        for begin, end in parts:
            kernel(begin, end, *arguments)

    executor = _executor(os.getpid(), n_threads - 1)
    jobs = [executor.submit(work) for _ in range(min(n_threads, len(bounds) - 1) - 1)]
    try:
        work()
    finally:  # Also after Ctrl-C: the workers write to the caller's arrays.
        started = [job for job in jobs if not job.cancel()]
        wait(started)
    for job in started:
        job.result()


@contextlib.contextmanager
def beside(work: Callable[[], Result], threaded: bool) -> Iterator[Callable[[], Result]]:
    """Offer some work to a second thread, and yield a function to call once for its result.

    That function does the work itself if the thread has not begun it, so a busy machine seldom delays the caller.
    """
    if not threaded:
        yield work
        return
    job = _executor(os.getpid(), 1).submit(work)
    try:
        yield lambda: work() if job.cancel() else job.result()
    finally:
        if not job.done() and not job.cancel():  # After an error: the work may write to the caller's arrays.
            wait([job])
