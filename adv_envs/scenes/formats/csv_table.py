"""A table of text and numbers, as people and spreadsheets save it."""

import codecs
import csv
import dataclasses
import io
import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np

from adv_envs.arrays import FloatArray
from adv_envs.errors import SceneError
from adv_envs.scenes.formats.building import check_file_size

MAX_BYTES = 256 << 20
MAX_TITLE_LINES = 50
_SEPARATORS = ",;\t| "
_MISSING = {"", "na", "n/a", "nan", "null", "none", "#n/a", "-"}
_MINUS_AND_SPACES = {0x2212: "-", **dict.fromkeys(map(ord, " '\u00a0\u202f\u2009\u2019"))}
Header = Callable[[Sequence[str]], int]  # How well a row would do as the header; 0 for not at all.


class NoRowsError(SceneError):
    """A file has a header and nothing below it."""


@dataclasses.dataclass(frozen=True)
class Table:
    """The cells below a header.

    Attributes:
        header: The names of the columns, as written.
        columns: The cells of each, stripped.
        lines: The line in the file of each row.
    """

    header: list[str]
    columns: list[Sequence[str]]
    lines: list[int]

    def error(self, row: int, column: int, cause: str) -> SceneError:
        """Return an error about one cell."""
        cell = self.columns[column][row]
        return SceneError(f"line {self.lines[row]}: column {self.header[column]!r} holds {cell[:40]!r}, {cause}")

    def numbers(self, columns: Sequence[int]) -> list[FloatArray]:
        """Return some columns as numbers, NaN where a cell is empty. They share one decimal mark."""
        mark = self._decimal_mark(columns) if any("," in "".join(self.columns[c]) for c in columns) else "."
        return [self._convert(column, mark) for column in columns]

    def _decimal_mark(self, columns: Sequence[int]) -> str:
        evidence: dict[str, tuple[int, int]] = {}
        for column in columns:
            for row, cell in enumerate(self.columns[column]):
                last = max(cell.rfind(","), cell.rfind("."))
                if (
                    last >= 0
                    and cell[last] not in evidence
                    and not _is_grouped(cell.translate(_MINUS_AND_SPACES), cell[last])
                ):
                    evidence[cell[last]] = (row, column)
        if len(evidence) == 2:
            row, column = evidence["."]
            other = f"{self.columns[column][row][:40]!r} in line {self.lines[row]}"
            raise self.error(*evidence[","], f"with a decimal comma, but {other} has a point. Use one decimal mark.")
        if not evidence:
            place = next((row, c) for c in columns for row, cell in enumerate(self.columns[c]) if "," in cell)
            raise self.error(*place, "which is ambiguous: a decimal comma, or thousands? Write decimal points only.")
        mark = next(iter(evidence))
        grouping = "," if mark == "." else "."
        for column in columns:  # Other columns are no proof: they may come from another program.
            cells = self.columns[column]
            if grouping in (text := "".join(cells)) and mark not in text and all(c.count(grouping) < 2 for c in cells):
                row = next(row for row, cell in enumerate(cells) if grouping in cell)
                raise self.error(row, column, "which is ambiguous: decimals, or thousands? Write decimal points only.")
        return mark

    def _convert(self, column: int, mark: str) -> FloatArray:
        cells, grouping = self.columns[column], "," if mark == "." else "."
        values = np.full(len(cells), np.nan)
        for row, cell in enumerate(cells):
            try:
                values[row] = float(cell if mark == "." else _plain(cell, mark, grouping))
            except ValueError:
                if cell.lower() not in _MISSING:
                    try:
                        values[row] = float(_plain(cell, mark, grouping))
                    except ValueError:
                        raise self.error(row, column, "which is not a number. Fix or remove that row.") from None
        if np.isinf(values).any():
            raise self.error(int(np.isinf(values).argmax()), column, "which is not finite. Fix or remove that row.")
        return values


def _is_grouped(text: str, mark: str) -> bool:
    """Return whether the text could be an integer with that mark between its thousands."""
    return re.fullmatch(rf"[-+]?[1-9]\d{{0,2}}(?:{re.escape(mark)}\d{{3}})+", text) is not None


def _plain(cell: str, mark: str, grouping: str) -> str:
    whole, _, fraction = cell.translate(_MINUS_AND_SPACES).partition(mark)
    if grouping in fraction or (grouping in whole and not _is_grouped(whole, grouping)):
        raise ValueError(cell)
    return f"{whole.replace(grouping, '')}.{fraction}" if fraction else whole.replace(grouping, "")


def decode(data: bytes) -> str:
    """Return the text of a file, or of its first bytes, in whichever encoding an editor chose."""
    if data[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
        return data.decode("utf-16", errors="replace")
    if data[1:2] == data[3:4] == b"\0":
        return data.decode("utf-16-le", errors="replace")
    try:
        return codecs.getincrementaldecoder("utf-8-sig")().decode(data)
    except UnicodeDecodeError:
        return data.decode("cp1252", errors="replace")


def find_header(text: str, header_score: Header) -> tuple[int, str] | None:
    """Return the number of lines above the header, and the separator."""
    lines = (item for item in enumerate(io.StringIO(text[: 1 << 16], newline=None)) if item[1].strip())
    best, found = 0, None
    for number, line in itertools.islice(lines, MAX_TITLE_LINES + 1):
        for separator in _SEPARATORS:
            score = header_score(next(csv.reader([line.strip("\n\0")], delimiter=separator, skipinitialspace=True), []))
            if score > best:  # A title may name some columns too.
                best, found = score, (number, separator)
    return found


def read_table(path: Path, header_score: Header) -> Table | None:
    """Return the table in a file, or None if no line near its start is a header."""
    check_file_size(path, MAX_BYTES, "Split it into several files.")
    text = decode(path.read_bytes()).rstrip("\x1a\0")
    found = find_header(text, header_score)
    if found is None:
        return None
    numbered = _rows(text, *found)
    _, header = next(numbered)
    width = max(index for index, name in enumerate(header) if name) + 1
    header, lines, rows = header[:width], [], []
    short = False
    for line, row in numbered:
        is_comment = row and row[0].startswith("#") and not any(row[1:])
        if not any(row) or is_comment or row[:width] == header:  # Joined files repeat the header.
            continue
        if any(row[width:]):
            raise SceneError(
                f"line {line} has {len(row)} cells, but the header has {width}. If numbers have decimal commas, "
                "separate the columns with semicolons."
            )
        short = len(row) < width
        lines.append(line)
        rows.append(row[:width] + [""] * (width - len(row)))
    if not rows:
        raise NoRowsError("there is no row below the header. Add the tracks.")
    if short and not text.endswith(("\n", "\r")):
        raise SceneError(
            f"line {lines[-1]} stops short, so the file looks truncated. Copy it again, or complete that line."
        )
    return Table(header, list(zip(*rows, strict=True)), lines)


def _rows(text: str, skipped: int, separator: str) -> Iterator[tuple[int, list[str]]]:
    source = itertools.islice(io.StringIO(text, newline=None), skipped, None)
    reader = csv.reader(source, delimiter=separator, skipinitialspace=True)
    try:
        for row in reader:
            if any(cell.partition("\n")[2].count(separator) >= 3 for cell in row if "\n" in cell):
                first = skipped + reader.line_num - "".join(row).rstrip("\n").count("\n")
                raise SceneError(f"line {first} opens a quote that swallows the rows below it. Close or remove it.")
            yield skipped + reader.line_num, [cell.strip() for cell in row]
    except csv.Error as error:
        raise SceneError(f"line {skipped + reader.line_num}: {error}. Check the quotes above it.") from error
