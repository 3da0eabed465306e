"""Reading a small YAML file that a person typed. It never runs code."""

import os
from pathlib import Path
from typing import Any

import yaml

from adv_envs.errors import InputError

MAX_BYTES, MAX_DEPTH = 100_000, 10


class _StrictLoader(yaml.SafeLoader):
    """Refuses a repeated key, of which YAML would silently keep the last."""

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        seen = set()
        for key in (key for key, _ in node.value if isinstance(key, yaml.ScalarNode)):
            if key.value in seen:
                raise yaml.MarkedYAMLError(problem=f"{key.value!r} is given twice", problem_mark=key.start_mark)
            seen.add(key.value)
        return super().construct_mapping(node, deep)


def read_mapping(path: str | os.PathLike[str]) -> dict[Any, Any]:
    """Return the keys and values of a file of at most `MAX_BYTES`, nested at most `MAX_DEPTH` deep, without aliases."""
    try:
        with Path(path).open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}). Check the path.") from error
    if len(content) > MAX_BYTES:
        raise InputError(f"{path}: it has over {MAX_BYTES} bytes. Give the small YAML file that was meant.")
    try:
        text = content.decode("utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
    except UnicodeDecodeError:
        text = content.decode("cp1252", "replace")
    text = text.replace("\xa0", " ").expandtabs(4)
    try:
        depth = 0
        for event in yaml.parse(text):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > MAX_DEPTH or isinstance(event, yaml.AliasEvent):
                problem = f"it has an alias, or more than {MAX_DEPTH} levels"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=event.start_mark)  # type: ignore[arg-type]
        values = yaml.load(text, _StrictLoader)
    except (yaml.YAMLError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        cause = " ".join(str(getattr(error, "problem", error)).split())
        raise InputError(f"{path}{f', line {mark.line + 1}' if mark else ''}: {cause}. Correct the YAML.") from error
    if not isinstance(values, dict):
        raise InputError(f"{path}: it holds no lines of the form 'key: value'. Add them.")
    return values
