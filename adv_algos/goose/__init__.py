"""GOOSE's learners: a GRU over the scenario, DroQ, and hindsight that also relabels termination."""

from adv_algos.goose.buffer import GoalHerReplayBuffer
from adv_algos.goose.droq import DroQ, DroQPolicy, DroQSummaryPolicy
from adv_algos.goose.features import ScenarioGRU, ScenarioSummary
from adv_algos.goose.policy import SACDesignerPolicy, TD3DesignerPolicy, TQCDesignerPolicy

__all__ = [
    "DroQ",
    "DroQPolicy",
    "DroQSummaryPolicy",
    "GoalHerReplayBuffer",
    "SACDesignerPolicy",
    "ScenarioGRU",
    "ScenarioSummary",
    "TD3DesignerPolicy",
    "TQCDesignerPolicy",
]
