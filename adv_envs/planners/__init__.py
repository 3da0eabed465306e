"""The built-in planners. They use only what any `Planner` sees."""

from typing import NamedTuple


class BuiltInPlanner(NamedTuple):
    """A planner's "module:Class", which is imported on first use, and its line in `adv list`."""

    source: str
    description: str


PLANNERS = {
    "pdm": BuiltInPlanner("adv_envs.planners.pdm:PDM", "a planner that picks the best of several IDM proposals"),
    "careful": BuiltInPlanner("adv_envs.planners.references:Careful", "the careful driver of UN Regulation 157"),
    "fsm": BuiltInPlanner("adv_envs.planners.references:FSM", "the Fuzzy Safety Model of UN Regulation 157"),
    "rss": BuiltInPlanner("adv_envs.planners.references:RSS", "Responsibility-Sensitive Safety"),
}
