"""How many threads torch gets.

Torch's threads wait for each other by spinning, after each of many small operations. Beside one busy process that is
several times slower than one thread, and on idle cores small networks gain little. So torch gets one thread unless the
user asks for more.
"""

import contextlib
import os
import sys
from collections.abc import Iterator

from adv_envs._support.processes import available_cores


def requested_threads() -> int | None:
    """Return the number of threads that `OMP_NUM_THREADS` asks for, if any."""
    count = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return int(count) or None if count.isdecimal() else None


def default_thread_count() -> int:
    """Return the threads for work that has two independent halves."""
    return requested_threads() or min(available_cores(), 2)


@contextlib.contextmanager
def torch_threads(count: int | None = None) -> Iterator[None]:
    """Give torch, if it is imported, `count` threads for a while. The default is `OMP_NUM_THREADS`, or else one."""
    torch = sys.modules.get("torch")
    if torch is None:
        yield
        return
    before = torch.get_num_threads()
    torch.set_num_threads(count or requested_threads() or 1)
    try:
        yield
    finally:
        torch.set_num_threads(before)
