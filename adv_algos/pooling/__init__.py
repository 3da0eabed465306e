"""Policies for the observation layout "objects", which pool over the road users and the map's segments."""

from adv_algos.pooling.features import PooledFeatures
from adv_algos.pooling.policy import PoolingPolicy, SACPoolingPolicy, TD3PoolingPolicy

__all__ = ["PooledFeatures", "PoolingPolicy", "SACPoolingPolicy", "TD3PoolingPolicy"]
