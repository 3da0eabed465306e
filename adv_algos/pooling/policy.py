"""SB3's policies on `PooledFeatures`."""

from stable_baselines3.common.policies import MultiInputActorCriticPolicy
from stable_baselines3.sac.policies import MultiInputPolicy as MultiInputSACPolicy
from stable_baselines3.td3.policies import MultiInputPolicy as MultiInputTD3Policy

from adv_algos.common.extractors import DefaultExtractor
from adv_algos.pooling.features import PooledFeatures


class _OnPooledFeatures(DefaultExtractor):
    default_extractor = PooledFeatures


class PoolingPolicy(_OnPooledFeatures, MultiInputActorCriticPolicy):
    """The policy of PPO and A2C on `PooledFeatures`."""


class SACPoolingPolicy(_OnPooledFeatures, MultiInputSACPolicy):
    """The policy of SAC on `PooledFeatures`."""


class TD3PoolingPolicy(_OnPooledFeatures, MultiInputTD3Policy):
    """The policy of TD3 and DDPG on `PooledFeatures`."""
