"""Users' ids, made fit for file names, keys and sorting."""

import re
from collections.abc import Iterable

_MAX_STEM = 80  # characters


def file_stem(number: int, scene_id: str) -> str:
    """Return a name that sorts by number, shows the id, and cannot leave its folder or clash with another."""
    return f"{number:06d}_{re.sub(r'[^A-Za-z0-9_-]+', '_', scene_id)[:_MAX_STEM]}"


def unique_names(names: Iterable[str]) -> list[str]:
    """Return the names, with a suffix on each repeat."""
    taken: dict[str, None] = {}
    for name in names:
        while name in taken:
            name = f"{name}_{len(taken)}"
        taken[name] = None
    return list(taken)


def natural_key(name: str) -> tuple[list[int | str], str]:
    """Return a key that sorts "2" before "10"."""
    parts = re.split(r"([0-9]{1,100})", name.lower())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], name
