"""The decorators that compile kernels, and their cache on disk.

Numba's own cache watches only a kernel's file, so it serves stale code after an edit to a callee. Here the cache
folder is named after every module that imports this one. Constants that kernels read must live in such modules.
"""

import functools
import hashlib
import logging
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import platformdirs

Function = TypeVar("Function", bound=Callable[..., Any])


@functools.cache
def _cache_folder() -> str:
    digest = hashlib.sha256()
    for path in sorted(Path(__file__).parent.rglob("*.py")):
        source = path.read_bytes()
        if b"adv_envs.jit" in source:
            digest.update(source)
    root = os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_path("adv-drive") / "kernels"
    return str(Path(root) / digest.hexdigest()[:16])


def _compile(function: Function, **options: Any) -> Function:
    options.update(nogil=True, error_model="numpy")
    users_folder, numba.config.CACHE_DIR = numba.config.CACHE_DIR, _cache_folder()
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError as error:
        logging.getLogger(__name__).info("No cache folder is writable, so kernels compile at each start: %s", error)
        return cast(Function, numba.njit(**options)(function))
    finally:
        numba.config.CACHE_DIR = users_folder


def kernel(function: Function) -> Function:
    """Compile a function that cannot allocate.

    Without Numba's runtime an allocation is a compile error, and threads do not fight over reference counts.
    """
    return _compile(function, _nrt=False, forceinline=True)


def view_kernel(function: Function) -> Function:
    """Compile a helper that returns a view of an array. Without the runtime it can only do so inlined."""
    return _compile(function, inline="always")


def allocating_kernel(function: Function) -> Function:
    """Compile a function that may create arrays. For work done once a scene, never for a step."""
    return _compile(function)
