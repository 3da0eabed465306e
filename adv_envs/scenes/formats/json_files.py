"""Reading JSON within limits."""

import json
from pathlib import Path
from typing import Any

from adv_envs.errors import SceneError
from adv_envs.scenes.formats.building import check_file_size

MAX_BYTES = 256 << 20


def recognises(head: bytes) -> bool:
    """Return whether a file starts like a JSON object, in any of JSON's encodings."""
    return head.decode(json.detect_encoding(head), errors="ignore").lstrip()[:1] == "{"


def load(path: Path) -> Any:
    """Return a file's content, or raise `SceneError`."""
    check_file_size(path, MAX_BYTES, "Store one scene a file.")
    try:
        return json.loads(path.read_bytes())
    except RecursionError:
        raise SceneError("the JSON is nested too deeply; a scene has at most 6 levels. Export it again.") from None
    except ValueError as error:
        raise SceneError(f"the JSON is truncated or damaged ({error}). Copy or download it again.") from error


def points(rows: Any) -> list[tuple[float, float, float]]:
    """Return x, y, z from a list of {x, y, z}, or from {x: [...], y: [...]}. A missing z is 0."""
    if isinstance(rows, dict):
        return list(zip(rows["x"], rows["y"], rows.get("z") or [0.0] * len(rows["x"]), strict=True))
    return [(row["x"], row["y"], row.get("z", 0.0)) for row in rows]
