"""`ReportValues`: the content of `report.json`, which also shows in a notebook and converts to a DataFrame."""

from typing import TYPE_CHECKING, Any

from adv_algos.campaign.encoding import decode
from adv_algos.campaign.records import Crash, Incident
from adv_algos.campaign.weaknesses import Weakness, crash_weaknesses, incident_weaknesses
from adv_algos.pages.rendering import counted, percent, render_template
from adv_envs._support.arguments import check_choice

if TYPE_CHECKING:
    import pandas as pd

_TABLES = ("crashes", "incidents", "weaknesses", "episodes", "searches", "leaderboard")
_WEAKNESS_COLUMNS = ("situation", "cause", "sentence", "count", "scenes", "unattacked", "injury_risk", "example")
_SHOWN_WEAKNESSES = 10


class ReportValues(dict[str, Any]):
    """A dict with the keys of `report.json`."""

    def to_dataframe(self, table: str = "crashes") -> "pd.DataFrame":
        """Return one of the report's lists, with a row for each entry. Nested keys are joined by "_".

        Args:
            table: "crashes" or "incidents", each without its replays; "weaknesses", which groups those as the page
                does; "episodes", "searches" or "leaderboard". A list that an older report lacks gives no rows.
        """
        import pandas as pd

        check_choice("table", table, _TABLES)
        if table == "weaknesses":
            rows = [vars(weakness) | {"example": weakness.example.id} for weakness in self._weaknesses()]
            return pd.DataFrame(rows, columns=_WEAKNESS_COLUMNS)
        entries = (self["summary"] if table == "leaderboard" else self).get(table, [])
        # An entry's None in place of nested keys would otherwise become a column of its own.
        nested = {name for entry in entries for name, value in entry.items() if isinstance(value, dict)}
        rows = [
            {name: value for name, value in entry.items() if name != "replay" and (value or name not in nested)}
            for entry in entries
        ]
        return pd.json_normalize(rows, sep="_")

    def _weaknesses(self) -> list[Weakness]:
        at_fault = [decode(Crash, crash | {"replay": None}) for crash in self["crashes"] if crash.get("at_fault")]
        incidents = [decode(Incident, incident | {"replay": None}) for incident in self.get("incidents", [])]
        return crash_weaknesses(at_fault) + incident_weaknesses(incidents)

    def _headline(self) -> str:
        summary, name = self["summary"], self["settings"]["policies"][0]["name"]
        scenes = counted(summary["scenes"], "scene" if self["settings"]["datasets"] else "start")
        if "at_fault_scene_rate" not in summary:  # Version 1 did not ask whose fault a crash was.
            return f"Attack on {name}: avoidable crashes in {percent(summary['avoidable_scene_rate'])} of {scenes}."
        rate, unattacked = (percent(summary[f"{key}at_fault_scene_rate"]) for key in ("", "unattacked_"))
        success = percent(summary["adversaries"]["none"]["first_pass"]["success_rate"])
        headline = f"Attack on {name}: at-fault crashes in {rate} of {scenes}"
        if self["settings"]["datasets"]:
            headline += f", with a budget of {counted(self['settings']['budget'], 'episode')} a scene"
        if summary["search"] and summary["search"]["scenes_cut_short"]:
            headline += " that the time limit cut short"
        return f"{headline}. Without attack it is at fault in {unattacked}, and succeeds in {success}."

    def _repr_html_(self) -> str:
        weaknesses = self._weaknesses()
        shown, n_more = weaknesses[:_SHOWN_WEAKNESSES], max(len(weaknesses) - _SHOWN_WEAKNESSES, 0)
        values = {"headline": self._headline(), "summary": self["summary"], "weaknesses": shown, "n_more": n_more}
        return render_template(__package__, "notebook.html", **values)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        """A notebook stores this text beside the HTML, and the whole dict would be megabytes."""
        printer.text(f"{self._headline()}\nIts keys are {', '.join(self)}.")
