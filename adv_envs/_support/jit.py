"""The decorators that compile kernels, and their cache on disk.

Numba's own cache watches only a kernel's file, so it serves stale code after an edit to a callee. Here the cache
folder is named after that file and every module that it reaches through modules that import this one. Constants that
kernels read must live in such modules.
"""

import functools
import hashlib
import logging
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import platformdirs

Function = TypeVar("Function", bound=Callable[..., Any])
_PACKAGES = ("adv_envs", "adv_algos")


@functools.cache
def _kernel_sources() -> dict[str, str]:
    """Return the source of each of our modules that defines kernels, by name."""
    root = Path(__file__).parents[2]
    sources = {
        ".".join(path.relative_to(root).with_suffix("").parts): path.read_text("utf-8")
        for package in _PACKAGES
        for path in (root / package).rglob("*.py")
    }
    return {name: source for name, source in sources.items() if __name__ in source or name == __name__}


@functools.cache
def _cache_folder(module: str) -> str:
    sources = _kernel_sources()
    reached, pending = set(), [module] if module in sources else list(sources)
    while pending:
        if (name := pending.pop()) in sources and name not in reached:
            reached.add(name)
            for package, names in re.findall(r"^from (adv_\S*) import (\([^)]*\)|.*)", sources[name], re.M):
                pending += [package, *(f"{package}.{word}" for word in re.findall(r"\w+", names))]
    digest = hashlib.sha256("".join(sources[name] for name in sorted(reached)).encode())
    root = os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_path("adv-drive") / "kernels"
    return str(Path(root) / digest.hexdigest()[:16])


def _compile(function: Function, **options: Any) -> Function:
    options.update(nogil=True, error_model="numpy", no_cfunc_wrapper=True)  # That wrapper only slows compiling.
    users_folder, numba.config.CACHE_DIR = numba.config.CACHE_DIR, _cache_folder(function.__module__)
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
