"""A policy for `AdvWaymo-v0` whose inputs are scaled for learning."""

from typing import Any

import torch
from gymnasium import spaces
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor

from adv_envs.errors import InputError
from adv_envs.sim.sensors import EGO_STATE, LANE_RAYS, LIDAR, NEIGHBORS, OBSERVATION_SIZE, RANGE, WAYPOINTS

_TOP_RELATIVE_SPEED = 80 / 3.6  # m/s that a neighbour's velocity slots span


class DrivingFeatures(BaseFeaturesExtractor):
    """Fixed features of the default observation layout, each of a size near 1.

    In the raw observation a metre is 0.02 of a ray and 0.017 of a waypoint, so what decides a crash is lost among
    what does not. Far rays also let a network recognise a training scene, so they fade out here. Unlike
    `VecNormalize`, this needs no statistics beside the model.
    """

    def __init__(self, observation_space: spaces.Box) -> None:
        if observation_space.shape != (OBSERVATION_SIZE,):
            raise InputError(
                f"DrivingFeatures needs the {OBSERVATION_SIZE} values of AdvWaymo-v0, got {observation_space.shape}. "
                "Use 'MlpPolicy' with stacked frames or another environment."
            )
        super().__init__(observation_space, features_dim=30 + 30 + 4 + 10 + 2 + 3 * 10)

    def forward(self, observations: torch.Tensor) -> torch.Tensor:
        """Map observations, shape (n, 112), to features."""
        signed = 2 * observations - 1
        edges = 3 * torch.exp(observations[:, :EGO_STATE] * (-RANGE / 2.0))
        lidar = 3 * torch.exp(observations[:, LIDAR:] * (-RANGE / 5.0))
        own = torch.stack(
            [
                5 * observations[:, EGO_STATE + 1] - 1.5,
                signed[:, EGO_STATE + 3],
                signed[:, EGO_STATE + 4],
                observations[:, LANE_RAYS - 1],
            ],
            dim=1,
        )
        waypoints = 30 * signed[:, WAYPOINTS : NEIGHBORS - 2].reshape(-1, 10, 2)[:, 1::2]  # m
        bearings = 4 * waypoints[..., 1] / (waypoints.norm(dim=2) + 1)
        offsets = torch.stack([4 * signed[:, NEIGHBORS - 2], 12 * signed[:, NEIGHBORS - 1]], dim=1)
        neighbors = _neighbor_features(signed[:, NEIGHBORS:LIDAR].reshape(-1, 3, 4), observations[:, EGO_STATE + 1])
        return torch.cat([edges, lidar, own, bearings, waypoints[..., 0] / 10 - 1, offsets, neighbors], dim=1)


def _neighbor_features(slots: torch.Tensor, speed: torch.Tensor) -> torch.Tensor:
    """Return where each neighbour is, how it moves, and when and where it passes nearest at constant velocities."""
    present = slots[..., :2].amax(dim=2, keepdim=True) > -1
    position, velocity = RANGE * slots[..., :2], _TOP_RELATIVE_SPEED * slots[..., 2:]
    distance = position.norm(dim=2, keepdim=True)
    closing = -(position * velocity).sum(dim=2, keepdim=True)
    time = (closing / (velocity.square().sum(dim=2, keepdim=True) + 0.1)).clamp(0, 4)
    passing = position + time * velocity
    own_speed = velocity[..., :1] + _TOP_RELATIVE_SPEED * speed[:, None, None]
    features = [
        2 * position / (distance + 5),
        velocity / 5,
        own_speed / 6,
        3 * torch.exp(-distance / 8),
        2 * passing / (passing.norm(dim=2, keepdim=True) + 3),
        3 * torch.exp(-passing.norm(dim=2, keepdim=True) / 4 - time / 3),
        time / 2,
    ]
    return (torch.cat(features, dim=2) * (present * (1.25 - distance / 40).clamp(0, 1))).flatten(1)


class DriverPolicy(ActorCriticPolicy):
    """`ActorCriticPolicy` on `DrivingFeatures`, for PPO and A2C. YAML can name it."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **{"features_extractor_class": DrivingFeatures, **kwargs})
