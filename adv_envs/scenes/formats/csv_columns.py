"""The columns of a CSV of tracks: ours and INTERACTION's, their other names, and their units."""

import dataclasses
import math
import re
from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from adv_envs.arguments import suggest
from adv_envs.arrays import BoolArray, FloatArray
from adv_envs.errors import SceneError
from adv_envs.scenes.formats.building import MPH
from adv_envs.scenes.formats.csv_table import Table
from adv_envs.scenes.kinds import TrackKind
from adv_envs.scenes.scene import DT

Value = TypeVar("Value")

# Each unit's size in SI. A name without a unit is in SI.
_METRES = {"m": 1.0, "cm": 0.01, "mm": 0.001, "ft": 0.3048}
_SPEEDS = {"ms": 1.0, "mps": 1.0, "kmh": 1 / 3.6, "kph": 1 / 3.6, "mph": MPH}
_ANGLES = {"rad": 1.0, "radians": 1.0, "deg": math.pi / 180, "degrees": math.pi / 180}
_SECONDS = {"s": 1.0, "sec": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
# Our name -> the names it goes by, without case or punctuation, and its units. None marks text.
_COLUMNS: dict[str, tuple[str, dict[str, float] | None]] = {
    "scene_id": ("sceneid scene scenarioid", None),
    "case_id": ("caseid", None),
    "track_id": ("trackid track agentid objectid vehicleid id", None),
    "type": ("type agenttype objecttype kind class", None),
    "is_ego": ("isego ego issdc", None),
    "time": ("time timestamp t", _SECONDS),
    "step": ("step frame frameid timestep", {}),
    **{axis: (f"{axis} position{axis} pos{axis}", _METRES) for axis in "xyz"},
    **{f"v{axis}": (f"v{axis} velocity{axis} vel{axis}", _SPEEDS) for axis in "xy"},
    "heading": ("heading yaw psi", _ANGLES),
    **{size: (size, _METRES) for size in ("length", "width", "height")},
}
_SPELLINGS = {
    alias + unit: (name, scale)
    for name, (aliases, units) in _COLUMNS.items()
    for alias in aliases.split()
    for unit, scale in ({"": 1.0} | (units or {})).items()
}
_KINDS = {
    **dict.fromkeys(("", "vehicle", "car", "truck", "bus", "van", "truckbus", "trailer"), TrackKind.VEHICLE),
    **dict.fromkeys(("pedestrian", "person", "pedestrianbicycle"), TrackKind.PEDESTRIAN),
    **dict.fromkeys(("cyclist", "bicycle", "bike", "motorcycle", "motorcyclist"), TrackKind.CYCLIST),
    **dict.fromkeys(("cone", "trafficcone"), TrackKind.TRAFFIC_CONE),
    **dict.fromkeys(("barrier", "trafficbarrier"), TrackKind.TRAFFIC_BARRIER),
    "other": TrackKind.OTHER,
}
_FLAGS = {
    **dict.fromkeys(("1", "true", "yes", "y", "t"), True),
    **dict.fromkeys(("", "0", "false", "no", "n", "f"), False),
}
NEEDED = "the columns track_id, time (or step), x and y"


@dataclasses.dataclass(frozen=True)
class Rows:
    """A file's rows by our column names, in SI units. An absent column is left out; `time` is always there."""

    table: Table
    places: dict[str, int]
    numbers: dict[str, FloatArray]
    names: dict[str, list[str]]
    kinds: list[TrackKind]
    is_ego: list[bool]

    @property
    def is_interaction(self) -> bool:
        """Whether the header is that of the INTERACTION dataset."""
        return {"frameid", "timestampms", "agenttype"} <= set(map(_squeezed, self.table.header))


def _squeezed(text: str) -> str:
    return re.sub(r"[^a-z0-9]", "", text.lower().replace("°", "deg"))


def header_score(cells: Sequence[str]) -> int:
    """Return how many of our columns a row names, or 0 unless there are three with a position among them."""
    names = {_SPELLINGS[name][0] for name in map(_squeezed, cells) if name in _SPELLINGS}
    return len(names) if len(names) >= 3 and names & {"x", "y"} else 0


def _as_id(cell: str) -> str:
    """Return "7" for "7.0": a spreadsheet or pandas may have taken ids for numbers."""
    return cell[: match.start(1)] if (match := re.fullmatch(r"-?\d+([.,]0+)", cell)) else cell


def interpret(table: Table) -> Rows:
    """Find our columns in a table and convert their cells."""
    places, scales = _find_columns(table.header)
    numeric = [name for name in places if _COLUMNS[name][1] is not None]
    columns = table.numbers([places[name] for name in numeric])
    numbers = {name: values * scales[name] for name, values in zip(numeric, columns, strict=True)}
    clock = "time" if "time" in numbers else "step"
    numbers["time"] = numbers[clock] * (1.0 if clock == "time" else DT)
    names: dict[str, list[str]] = {
        name: _each(table.columns[places[name]], _as_id)
        for name in ("scene_id", "case_id", "track_id")
        if name in places
    }
    gaps: dict[str, BoolArray] = {
        clock: np.isnan(numbers["time"]),
        **{name: np.array([not cell for cell in cells]) for name, cells in names.items()},
    }
    gaps |= {axis: np.isnan(numbers[axis]) & ~np.isnan(numbers[other]) for axis, other in (("x", "y"), ("y", "x"))}
    for name, empty in gaps.items():
        if empty.any():
            raise table.error(int(empty.argmax()), places[name], "but needs a value. Fix or remove that row.")
    kinds = _choices(table, places.get("type"), _KINDS)
    return Rows(table, places, numbers, names, kinds, _choices(table, places.get("is_ego"), _FLAGS))


def _find_columns(header: Sequence[str]) -> tuple[dict[str, int], dict[str, float]]:
    places: dict[str, int] = {}
    scales: dict[str, float] = {}
    # A bare "id" is often just the row's number, so it counts only if nothing else names the track.
    for place, title in sorted(enumerate(header), key=lambda item: _squeezed(item[1]) == "id"):
        name, scale = _SPELLINGS.get(_squeezed(title), ("", 1.0))
        bare = _squeezed(re.split(r"[(\[]", title)[0])
        if not name and bare in _SPELLINGS:
            name, units = _SPELLINGS[bare][0], _COLUMNS[_SPELLINGS[bare][0]][1]
            if units:
                raise SceneError(f"column {title!r} has an unknown unit. Use one of: {', '.join(units)}.")
        if name in places and _squeezed(title) != "id":
            raise SceneError(
                f"the columns {header[places[name]]!r} and {title!r} both give {name}. Remove or rename one."
            )
        if name and name not in places:
            places[name], scales[name] = place, scale
    missing = [name for name in ("track_id", "x", "y") if name not in places] + (
        [] if places.keys() & {"time", "step"} else ["time"]
    )
    missing += [name for name, other in (("vx", "vy"), ("vy", "vx")) if other in places and name not in places]
    if missing:
        raise SceneError(f"there is no column {missing[0]!r} among {', '.join(header)[:200]}. Add or rename it.")
    return places, scales


def _each(cells: Sequence[str], convert: Callable[[str], Value]) -> list[Value]:
    converted = {cell: convert(cell) for cell in dict.fromkeys(cells)}
    return [converted[cell] for cell in cells]


def _choices(table: Table, column: int | None, meanings: dict[str, Value]) -> list[Value]:
    if column is None:
        return [meanings[""]] * len(table.lines)

    def meaning(cell: str) -> Value:
        word = _squeezed(_as_id(cell))
        if word not in meanings or (cell and not word) or cell.startswith("-"):
            raise table.error(
                table.columns[column].index(cell), column, f"which is unknown. {suggest(word, filter(None, meanings))}"
            )
        return meanings[word]

    return _each(table.columns[column], meaning)
