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
    for name, choose in (("test", _test_part), ("val", validation_part)):
        if name not in names:
            training = [index for index, own in enumerate(names) if own == "train"]
            for place in choose([recordings[index] for index in training]):
                names[training[place]] = name
    return names


def validation_part(recordings: Sequence[str]) -> set[int]:
    """Return the indices of every tenth recording's scenes, or of the last one's if there are fewer."""
    groups = _groups(recordings)
    return {index for group in groups[_VAL_EVERY - 1 :: _VAL_EVERY] or groups[1:][-1:] for index in group}


def _test_part(recordings: Sequence[str]) -> set[int]:
    groups, chosen = _groups(recordings), set[int]()
    while len(chosen) < max(1, round(_TEST_SHARE * len(recordings))) and len(groups) > 1:
        chosen.update(groups.pop())
    return chosen


def _groups(recordings: Sequence[str]) -> list[list[int]]:
    """Return the scenes of each recording. The scenes of a lone recording have to be parted."""
    groups: dict[str, list[int]] = {}
    for index, recording in enumerate(recordings):
        groups.setdefault(recording, []).append(index)
    return list(groups.values()) if len(groups) > 1 else [[index] for index in range(len(recordings))]


def parse_slice(split: Any) -> slice:
    """Read a split such as "0:400"."""
    if isinstance(split, slice):
        return split
    match = re.fullmatch(
        r"\s*(-?\d+)?\s*:\s*(-?\d+)?\s*(?::\s*([1-9]\d*)\s*)?", split if isinstance(split, str) else ""
    )
    if match is None:
        raise InputError(
            f"split={split!r} is unknown. Give 'all', 'train', 'val', 'test' or a quoted slice such as '0:400'."
        )
    return slice(*(None if number is None else int(number) for number in match.groups()))
