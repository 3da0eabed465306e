"""An evaluation as a DataFrame, and as HTML for a notebook."""

import html
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from adv_algos.evaluation.tables import format_figure
from adv_envs.core.task import Columns

if TYPE_CHECKING:
    import pandas as pd


def episodes_frame(unattacked: Columns, attacked: Columns | None) -> "pd.DataFrame":
    """Return a row for each episode, those without attack first."""
    import pandas as pd

    frames = [
        pd.DataFrame({"under_attack": under_attack} | {name: column.tolist() for name, column in episodes.items()})
        for under_attack, episodes in ((False, unattacked), (True, attacked))
        if episodes is not None
    ]
    return pd.concat(frames, ignore_index=True)


def summary_html(policy: str, datasets: Sequence[str], summary: Mapping[str, Any], notes: Sequence[str]) -> str:
    """Return a table with each figure of `Evaluation.summary`, under a title and above some notes."""
    import pandas as pd

    def cells(figures: Mapping[str, Any]) -> dict[str, str]:
        shown = {}
        for key, value in figures.items():
            if key not in ("intervals", "realism", "unattacked"):
                span = " to ".join(format_figure(key, bound) for bound in figures["intervals"].get(key) or ())
                shown[key.replace("_", " ")] = format_figure(key, value) + (f" [{span}]" if span else "")
        return shown

    columns = {"figure": summary}
    if "unattacked" in summary:
        columns = {"without attack": summary["unattacked"], "under attack": summary}
    table = pd.DataFrame({name: cells(figures) for name, figures in columns.items()}).to_html(na_rep="")
    title = f"{policy} on {' and '.join(datasets)} scenes" if datasets else policy
    foot = "<br>".join(map(html.escape, ["Brackets are 95% intervals.", *notes]))
    return f"<p><strong>{html.escape(title)}</strong></p>{table}<p>{foot}</p>"
