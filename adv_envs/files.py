"""Writing a file so that nobody ever sees half of it."""

import os
import uuid
from pathlib import Path

from adv_envs.errors import InputError


def write_atomically(path: str | os.PathLike[str], content: bytes) -> None:
    """Write under a temporary name, then rename. Missing folders are created."""
    path = Path(path)
    temporary = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            temporary.write_bytes(content)
            temporary.replace(path)
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"{path}: cannot be written ({error.strerror}). Choose another place.") from error
