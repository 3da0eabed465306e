"""Runs a kernel over a range of worlds on several threads.

Kernels release the GIL, so plain threads do. Numba's own thread pools kill a forked child or abort when two callers
use them at once; this one survives both.
"""

import functools
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any

from adv_envs.processes import available_cores

_WORLDS_PER_THREAD = 256  # With fewer, waking a thread costs about what it saves.


def default_threads(n_worlds: int) -> int:
    """Return the number of threads that suits a batch."""
    return max(1, min(available_cores(), n_worlds // _WORLDS_PER_THREAD))


@functools.cache
def _executor(process_id: int, n_workers: int) -> ThreadPoolExecutor:
    """Return the workers of a process. A forked child has another id, and starts its own."""
    return ThreadPoolExecutor(n_workers, thread_name_prefix="adv-worlds")


def run_parallel(n_threads: int, kernel: Callable[..., None], count: int, *arguments: Any) -> None:
    """Call `kernel(begin, end, *arguments)` on equal parts of `range(count)`."""
    parts = min(n_threads, count)
    if parts <= 1:
        kernel(0, count, *arguments)
        return
    executor = _executor(os.getpid(), n_threads - 1)
    bounds = [count * part // parts for part in range(parts + 1)]
    jobs = [executor.submit(kernel, bounds[part], bounds[part + 1], *arguments) for part in range(1, parts)]
    try:
        kernel(0, bounds[1], *arguments)
    finally:
        wait(jobs)  # Also after Ctrl-C: the workers write to the caller's arrays.
    for job in jobs:
        job.result()
