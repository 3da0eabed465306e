"""Attacking and hardening cruise controllers."""

from adv_algos.acc.hardening import HardeningPPO
from adv_algos.acc.policy import ACCPolicy, HeadwayFeatures, PedalPolicy, TD3ACCPolicy
from adv_algos.acc.replay_a2c import ReplayA2C
from adv_algos.acc.replay_policy import ReplayA2CPolicy

__all__ = [
    "ACCPolicy",
    "HardeningPPO",
    "HeadwayFeatures",
    "PedalPolicy",
    "ReplayA2C",
    "ReplayA2CPolicy",
    "TD3ACCPolicy",
]
