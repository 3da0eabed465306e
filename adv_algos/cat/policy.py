"""Policies for `AdvWaymo-v0` whose inputs are scaled for learning."""

import torch
from gymnasium import spaces
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.sac.policies import SACPolicy
from stable_baselines3.td3.policies import TD3Policy

from adv_algos.cat.features import N_FEATURES, driving_features
from adv_algos.common.extractors import DefaultExtractor
from adv_envs.errors import InputError
from adv_envs.sim.sensors.layout import FIELDS, OBSERVATION_SIZE

_FIELDS = FIELDS["default"]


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
        super().__init__(observation_space, features_dim=N_FEATURES)

    def forward(self, observations: torch.Tensor) -> torch.Tensor:
        """Map observations, shape (n, 112), to features."""
        if _is_plain_data(observations):
            return torch.from_numpy(driving_features(observations.numpy()))
        raw = observations.T.contiguous()  # A slot a row, so that each operation runs along the batch.
        side_rays, lidar, speed, offset = (_FIELDS[name] for name in ("side_rays", "lidar", "speed", "route_offset"))
        edges = 3 * torch.exp(side_rays.normalised(raw) * (-side_rays.scale / 2.0))
        obstacles = 3 * torch.exp(lidar.normalised(raw) * (-lidar.scale / 5.0))
        motion = [5 * speed.normalised(raw) - 1.5, *(_FIELDS[name].normalised(raw) for name in ("last_action", "turn"))]
        ahead, left = (_FIELDS[name].measured(raw)[1::2] for name in ("waypoints_x", "waypoints_y"))
        route = [4 * left / (_length(ahead, left) + 1), ahead / 10 - 1]
        offsets = [offset.measured(raw), 12 * _FIELDS["heading_error"].normalised(raw)]
        x, y, vx, vy = (_FIELDS[f"neighbors_{name}"].measured(raw) for name in ("x", "y", "vx", "vy"))
        neighbors = _neighbor_features(x, y, vx, vy, speed.measured(raw))
        return torch.cat([edges, obstacles, *motion, *route, *offsets, neighbors]).T


def _is_plain_data(tensor: torch.Tensor) -> bool:
    """Return whether a kernel may read a batch: it is on the CPU, and torch does not record what is done with it."""
    return (
        not (torch.jit.is_tracing() or torch.compiler.is_compiling() or torch._C._are_functorch_transforms_active())
        and type(tensor) is torch.Tensor
        and tensor.is_cpu
        and tensor.dtype == torch.float32
        and tensor.shape[1:] == (OBSERVATION_SIZE,)
        and not tensor.requires_grad
    )


def _length(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    return (x * x + y * y).sqrt()


def _neighbor_features(
    x: torch.Tensor, y: torch.Tensor, vx: torch.Tensor, vy: torch.Tensor, speed: torch.Tensor
) -> torch.Tensor:
    """Return where each neighbour is, how it moves, and when and where it passes nearest at constant velocities.

    The inputs are in m and m/s, relative to the ego, shape (3, n). The result has shape (30, n).
    """
    distance = _length(x, y)
    time = (-(x * vx + y * vy) / (vx * vx + vy * vy + 0.1)).clamp(0, 4)
    pass_x, pass_y = x + time * vx, y + time * vy
    miss = _length(pass_x, pass_y)
    near, passing = 2 / (distance + 5), 2 / (miss + 3)
    features = [x * near, y * near, vx / 5, vy / 5, (vx + speed) / 6, 3 * torch.exp(distance / -8)]
    features += [pass_x * passing, pass_y * passing, 3 * torch.exp(miss / -4 - time / 3), time / 2]
    # Fades out at the sensor's range. A missing neighbour reads as one beyond it.
    return (torch.stack(features) * (1.25 - distance / 40).clamp(0, 1)).flatten(0, 1)


class _OnDrivingFeatures(DefaultExtractor):
    default_extractor = DrivingFeatures


class DriverPolicy(_OnDrivingFeatures, ActorCriticPolicy):
    """The policy of PPO and A2C on `DrivingFeatures`."""


class SACDriverPolicy(_OnDrivingFeatures, SACPolicy):
    """The policy of SAC on `DrivingFeatures`."""


class TD3DriverPolicy(_OnDrivingFeatures, TD3Policy):
    """The policy of TD3 and DDPG on `DrivingFeatures`."""
