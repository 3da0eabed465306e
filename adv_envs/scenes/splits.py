"""The rule that puts each scene in train, val or test."""

import re
from collections.abc import Sequence
from typing import Any

from adv_envs.errors import InputError

NAMES = ("train", "val", "test")
FOLDER_NAMES = {
    **{name: name for name in NAMES},
    "training": "train",
    "validation": "val",
    "testing": "test",
}
_TEST_SHARE = 0.2
_VAL_EVERY = 10


def assign(folders: Sequence[str], recordings: Sequence[str]) -> list[str]:
    """Return the split of each scene.

    Args:
        folders: The split that each scene's folder names, or "".
        recordings: The recording that each scene was cut from.
    """
    names = [folder or "train" for folder in folders]

    def training_groups() -> list[list[int]]:
        indices = [index for index, name in enumerate(names) if name == "train"]
        groups: dict[str, list[int]] = {}
        for index in indices:
            groups.setdefault(recordings[index], []).append(index)
        return list(groups.values()) if len(groups) > 1 else [[index] for index in indices]

    if "test" not in names:
        groups = training_groups()
        missing = max(1, round(_TEST_SHARE * names.count("train")))
        while missing > 0 and len(groups) > 1:
            for index in groups.pop():
                names[index] = "test"
                missing -= 1
    if "val" not in names:
        groups = training_groups()
        for group in groups[_VAL_EVERY - 1 :: _VAL_EVERY] or groups[1:][-1:]:
            for index in group:
                names[index] = "val"
    return names


def parse_slice(split: Any) -> slice:
    """Read a split such as "0:400"."""
    if isinstance(split, slice):
        return split
    match = re.fullmatch(r"\s*(-?\d+)?\s*:\s*(-?\d+)?\s*(?::\s*([1-9]\d*)\s*)?", split if isinstance(split, str) else "")
    if match is None:
        raise InputError(f"split={split!r} is unknown. Give 'all', 'train', 'val', 'test' or a quoted slice such as '0:400'.")
    return slice(*(None if number is None else int(number) for number in match.groups()))
