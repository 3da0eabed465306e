"""Independent jobs, run one after another in this process, side by side on this machine, or on a Ray cluster."""

import contextlib
import functools
import importlib.util
import itertools
import logging
import os
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from adv_algos.common.torch_threads import torch_threads
from adv_algos.jobs.process_pool import run_in_processes
from adv_envs._support.processes import available_cores
from adv_envs._support.watchdog import current_timeout, limiting_calls
from adv_envs.errors import InputError

_RETRIES = 3  # How often a job starts again after its worker has died.
_LOCAL = re.compile(r"local(?::([1-9]\d{0,17}))?")
_MAX_WORKERS_PER_CORE = 4  # Each local worker is a process of several hundred MB.


def one_torch_thread() -> contextlib.AbstractContextManager[None]:
    """Keep torch, if it is in use, on one thread: its sums then come out the same on every worker."""
    return torch_threads(1)


def check_ray(address: str | None) -> None:
    """Refuse a `ray_address` that cannot work."""
    if address is None:
        return
    if not isinstance(address, str) or not address or (address.startswith("local:") and not _LOCAL.fullmatch(address)):
        raise InputError(f"ray_address={address!r} is malformed. Give 'local', 'local:WORKERS', 'auto' or HOST:PORT.")
    n_workers, most = _local_workers(address), _MAX_WORKERS_PER_CORE * available_cores()
    if n_workers > most:
        raise InputError(f"ray_address={address!r} asks for too many workers for this machine. Give at most {most}.")
    if not n_workers and importlib.util.find_spec("ray") is None:
        raise InputError('Ray is not installed. In the adv-drive folder, run: pip install ".[ray]".')


def run_jobs(
    function: Callable[..., Any], jobs: Iterable[tuple[Any, tuple[Any, ...]]], ray_address: str | None = None
) -> Iterator[tuple[Any, Any]]:
    """Yield each job's key and result as it ends.

    Args:
        function: It is called with a job's arguments, and called again if its worker dies.
        jobs: Pairs of a key and the arguments. They are taken as there is room for them.
        ray_address: None runs the jobs in this process. "local" or "local:WORKERS" runs them in worker processes on
            this machine, without Ray. Any other address goes to `ray.init`.
    """
    check_ray(ray_address)
    if ray_address is None:
        yield from ((key, function(*arguments)) for key, arguments in jobs)
        return
    if n_workers := _local_workers(ray_address):
        time_limited = functools.partial(_run_on_worker, function, current_timeout())
        yield from run_in_processes(time_limited, jobs, n_workers, _RETRIES)
    else:
        yield from _run_on_ray(function, jobs, ray_address)


def _local_workers(address: str) -> int:
    """Return the number of processes that an address asks for on this machine, or 0 if it names a Ray cluster."""
    local = _LOCAL.fullmatch(address)
    return int(local[1] or available_cores()) if local else 0


def _run_on_worker(function: Callable[..., Any], timeout: float, *arguments: Any) -> Any:
    with limiting_calls(timeout, on_stuck=lambda _: os._exit(1)):  # Nothing else frees a worker that is stuck.
        return function(*arguments)


def _run_on_ray(
    function: Callable[..., Any], jobs: Iterable[tuple[Any, tuple[Any, ...]]], address: str
) -> Iterator[tuple[Any, Any]]:
    import ray

    with _connected(ray, address):
        remote_call = ray.remote(num_cpus=1, max_retries=_RETRIES)(_run_on_worker)
        waiting = iter(jobs)
        running: dict[Any, Any] = {}
        while True:
            room = 2 * max(int(ray.cluster_resources().get("CPU", 1)), 1) - len(running)
            for key, arguments in itertools.islice(waiting, max(room, 0)):
                running[remote_call.remote(function, current_timeout(), *arguments)] = key
            if not running:
                return
            try:
                done = ray.wait(list(running))[0][0]
                result = ray.get(done)
            except ray.exceptions.RayTaskError as error:
                if isinstance(error.cause, InputError):
                    raise error.cause from error
                raise
            except ray.exceptions.RayError as error:  # A worker or its machine died, or ran out of memory.
                raise InputError(
                    f"A Ray worker died, and repeating its job did not help ({type(error).__name__}). Give the workers "
                    "more memory, or run without Ray to see whether a policy ends the process."
                ) from error
            yield running.pop(done), result


@contextlib.contextmanager
def _connected(ray: Any, address: str) -> Iterator[None]:
    if ray.is_initialized():  # The caller has connected already, and stays connected.
        yield
        return
    try:
        try:
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
        except (ConnectionError, ValueError, RuntimeError) as error:
            raise InputError(f"No Ray cluster answers at {address!r} ({error}). Check the address.") from error
        yield
    finally:
        ray.shutdown()
