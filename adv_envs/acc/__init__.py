"""Car following (Kuutti et al., 2020 and 2021): a lead vehicle that attacks, and the follower that it attacks."""

from adv_envs.acc.config import FOLLOWERS, LEADS, AdvACCConfig, FollowerConfig
from adv_envs.acc.env import ACCFollowerEnv, ACCFollowerVectorEnv, AdvACCEnv, AdvACCVectorEnv
from adv_envs.acc.networks import Network, load_network

__all__ = [
    "FOLLOWERS",
    "LEADS",
    "ACCFollowerEnv",
    "ACCFollowerVectorEnv",
    "AdvACCConfig",
    "AdvACCEnv",
    "AdvACCVectorEnv",
    "FollowerConfig",
    "Network",
    "load_network",
]
