"""`pdm`: a rule-based planner after PDM-Closed (Dauner et al., CoRL 2023)."""

from adv_envs.planners.pdm.planner import PDM

__all__ = ["PDM"]
