"""Planners: drivers that get road users and a map, and answer with a command or a trajectory."""

from adv_envs.core.planning.answers import Answer, Command, Trajectory
from adv_envs.core.planning.inputs import Briefing, EgoView, LightsView, ObjectsView, View
from adv_envs.core.planning.planner import BatchPlanner, Planner

__all__ = [
    "Answer",
    "BatchPlanner",
    "Briefing",
    "Command",
    "EgoView",
    "LightsView",
    "ObjectsView",
    "Planner",
    "Trajectory",
    "View",
]
