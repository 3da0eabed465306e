"""Evaluations as tables for a terminal."""

from collections.abc import Mapping
from typing import Any

from rich import box
from rich.table import Table
from rich.text import Text

from adv_algos.evaluation.terminal import printable

_COLUMNS = {
    "success_rate": "success",
    "crash_rate": "crash",
    "off_road_rate": "off road",
    "route_completion": "route\ncompletion",
    "route_completion_at_log_end": "at the\nlog's end",
    "in_band_rate": "headway\nin band",
    "avoidable_rate": "avoidable\ncrash",
}
_CONDUCT_ROWS = {
    "at_fault_crash_rate": "crashed at fault",
    "red_light_rate": "entered on red",
    "speeding_rate": "speeding",
    "needless_braking_rate": "braked hard for nothing",
    "close_call_rate": "close call",
    "comfort_rate": "comfortable",
    "least_time_to_collision": "least time to collision",
}


def rates_table(rows: Mapping[str, Mapping[str, Any]]) -> Table:
    """Return a row for each named summary. It shows all rates, since a policy that parks never crashes."""
    table = Table(box=box.SIMPLE_HEAD, caption="percent [95% interval]", padding=(0, 1, 0, 0), show_edge=False)
    table.add_column("")
    keys = [key for key in _COLUMNS if all(key in summary for summary in rows.values())]
    for key in keys:
        table.add_column(_COLUMNS[key], justify="right", no_wrap=True)
    for name, summary in rows.items():
        table.add_row(Text(printable(name)), *(_cell(summary[key], summary["intervals"][key]) for key in keys))
    return table


def conduct_table(columns: Mapping[str, Mapping[str, Any]]) -> Table:
    """Return a column for each named summary, and a row for each figure of conduct."""
    table = Table(box=box.SIMPLE_HEAD, padding=(0, 1, 0, 0), show_edge=False)
    table.add_column("conduct", no_wrap=True)
    for name in columns:
        table.add_column(Text(printable(name)), justify="right")
    for key, label in _CONDUCT_ROWS.items():
        if all(key in summary for summary in columns.values()):
            cell = _cell if key.endswith("_rate") else _seconds_cell
            table.add_row(label, *(cell(summary[key], summary["intervals"][key]) for summary in columns.values()))
    return table


def figures_table(summary: Mapping[str, Any]) -> Table:
    """Return a row for each figure of one summary."""
    table = Table("", "", "95% interval", box=box.SIMPLE_HEAD, show_edge=False)
    for key, value in summary.items():
        if key not in ("episodes", "scenes", "intervals"):
            interval = summary["intervals"].get(key)
            span = " to ".join(format_figure(key, bound) for bound in interval or ())
            table.add_row(key.replace("_", " "), format_figure(key, value), Text(span, "dim"))
    return table


def format_figure(key: str, value: float | None) -> str:
    """Return a rate in percent, and any other figure to three digits or as a whole number."""
    if value is None:
        return "-"
    if key.endswith("_rate") or key.startswith("route_completion"):
        return f"{value:.0%}"
    return f"{value:,.0f}" if abs(value) >= 1000 or isinstance(value, int) else f"{value:.3g}"


def _cell(value: float, interval: tuple[float, float] | None) -> Text:
    cell = Text(f"{100 * value:.0f}")
    if interval:
        cell.append(f" [{100 * interval[0]:.0f}-{100 * interval[1]:.0f}]", "dim")
    return cell


def _seconds_cell(value: float, interval: tuple[float, float] | None) -> Text:
    cell = Text(f"{value:.1f} s")
    if interval:
        cell.append(f" [{max(interval[0], 0):.1f}-{interval[1]:.1f}]", "dim")
    return cell
