"""A feature extractor that treats the road users and the map's segments as sets, after PointNet (Qi et al., 2017).

In the observation a metre is about 0.01, so what decides a crash is lost among what does not. Each table therefore
first becomes fixed features of a size near 1, which resolve best what is near. Unlike `VecNormalize`, this needs no
statistics beside the model, and it scales all rows alike.
"""

from collections.abc import Mapping

import torch
from gymnasium import spaces
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from torch import nn

from adv_envs._support.arguments import check_number
from adv_envs.errors import InputError
from adv_envs.sim.sensors.object_layout import ROUTE_DISTANCES, SCALES, SHAPES

# The columns of one table by name, in SI units, each of shape (n, rows). The ego has one row.
Table = Mapping[str, torch.Tensor]
_MAX_WIDTH = 4096


class PooledFeatures(BaseFeaturesExtractor):
    """Passes each road user through one small network and keeps each output's largest value, and likewise the map.

    So neither the order of the rows nor any padding changes the result. The ego, the route and the lights, whose rows
    have a fixed meaning, are joined to it.

    Args:
        observation_space: The space of `AdvWaymo-v0` with `layout="objects"`.
        object_width: The number of features that describe the road users.
        map_width: The number of features that describe the map.
    """

    def __init__(self, observation_space: spaces.Dict, object_width: int = 48, map_width: int = 24) -> None:
        _check_space(observation_space)
        check_number("object_width", object_width, 1, _MAX_WIDTH, integer=True)
        check_number("map_width", map_width, 1, _MAX_WIDTH, integer=True)
        tables = _tables({key: torch.zeros(1, *shape) for key, shape in SHAPES.items()})
        super().__init__(observation_space, _fixed_features(tables).shape[1] + object_width + map_width)
        self.objects = _MaxPool(len(_object_features(tables["objects"], tables["ego"])), object_width)
        self.map = _MaxPool(len(_segment_features(tables["map"])), map_width)

    def forward(self, observations: Mapping[str, torch.Tensor]) -> torch.Tensor:
        """Map a batch of observations to features, shape (n, features_dim)."""
        tables = _tables(observations)
        objects = self.objects(_object_features(tables["objects"], tables["ego"]), tables["objects"]["valid"])
        segments = self.map(_segment_features(tables["map"]), tables["map"]["valid"])
        return torch.cat([_fixed_features(tables), objects, segments], dim=1)


class _MaxPool(nn.Module):
    """A layer that all rows share, and the largest of each of its outputs over the valid rows, or else 0."""

    def __init__(self, n_inputs: int, width: int) -> None:
        super().__init__()
        self.layer = nn.Linear(n_inputs, width)

    def forward(self, features: torch.Tensor, valid: torch.Tensor) -> torch.Tensor:
        """Map features (n_inputs, n, rows) and flags (n, rows) to (n, width)."""
        # The bias is one more input, so that padding gives 0, which the ReLU would give to any smaller value too.
        inputs = torch.cat([features * valid, valid[None]])
        weights = torch.cat([self.layer.weight, self.layer.bias[:, None]], dim=1)
        outputs = (inputs.flatten(1).T @ weights.T).unflatten(0, (len(valid), -1, 1))
        # As a picture with its channels last, this takes half the time of `amax`.
        largest = nn.functional.max_pool2d(outputs.permute(0, 3, 1, 2), (valid.shape[1], 1))
        return largest.flatten(1).relu()


def _check_space(space: spaces.Space[object]) -> None:
    shapes = {key: part.shape for key, part in space.items()} if isinstance(space, spaces.Dict) else space.shape
    if shapes != SHAPES:
        raise InputError(
            f"PooledFeatures reads the observations of AdvWaymo-v0 with layout='objects', not those of shape {shapes}. "
            "Give the environment that layout, and stack no frames."
        )


def _tables(observations: Mapping[str, torch.Tensor]) -> dict[str, Table]:
    """Split each table into contiguous columns, on which arithmetic is several times faster."""
    tables: dict[str, Table] = {}
    for key, scales in SCALES.items():
        part = observations[key]
        columns = part.new_tensor(list(scales.values())).diag() @ part.reshape(-1, len(scales)).T
        tables[key] = dict(zip(scales, columns.unflatten(1, (len(part), -1)), strict=True))
    return tables


def _length(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    return (x * x + y * y).sqrt()


def _fixed_features(tables: Mapping[str, Table]) -> torch.Tensor:
    """Return the features of the ego, the route and the lights, shape (n, any)."""
    ego, route, lights = tables["ego"], tables["route"], tables["lights"]
    speed, limit = ego["vx"], route["speed_limit"][:, :1]
    own = [speed / 5 - 1.5, ego["vy"], ego["acceleration"] / 4, 2 * ego["yaw_rate"], ego["steer"], ego["throttle"]]
    own += [ego["route_offset"], 4 * ego["heading_error"], ego["length"] / 2 - 2.25, 2 * ego["width"] - 3.7]
    own += [(limit > 0) * ((speed - limit) / 5).clamp(-2, 2)]
    distances = speed.new_tensor(ROUTE_DISTANCES)
    ahead = [4 * route["y"] / (distances + 1), route["x"] / distances, route["speed_limit"][:, 2::3] / 15]
    nearness = lights["valid"] * 2 * torch.exp(lights["distance"].clamp(min=0) / -20)
    braking = (speed * speed / (2 * lights["distance"].clamp(min=1))).clamp(max=9) / 3  # What stopping there takes.
    signals = [lights[name] * value for name in ("is_red", "is_amber") for value in (nearness, braking)]
    return torch.cat([*own, *ahead, *signals, lights["is_green"] * nearness], dim=1)


def _object_features(objects: Table, ego: Table) -> torch.Tensor:
    """Return where each road user is, what it is, and when and where it passes nearest, shape (any, n, rows)."""
    x, y, vx, vy = objects["x"], objects["y"], objects["vx"] - ego["vx"], objects["vy"] - ego["vy"]
    distance = _length(x, y)
    time = (-(x * vx + y * vy) / (vx * vx + vy * vy + 0.1)).clamp(0, 4)
    pass_x, pass_y = x + time * vx, y + time * vy
    miss = _length(pass_x, pass_y)
    near, passing = 2 / (distance + 5), 2 / (miss + 3)
    closeness, threat = 3 * torch.exp(distance / -8), 3 * torch.exp(miss / -4 - time / 3)
    features = [x * near, y * near, vx / 5, vy / 5, objects["vx"] / 6, pass_x * passing, pass_y * passing, time / 2]
    features += [objects["cos"], objects["sin"], objects["length"] / 5, objects["width"] / 2]
    features += [objects[kind] for kind in ("is_vehicle", "is_pedestrian", "is_cyclist")]
    # Whoever is far and stays far fades out, and so cannot hide a threat in the pooling.
    relevance = ((closeness + threat) / 2).clamp(max=1)
    return torch.cat([torch.stack(features) * relevance, closeness[None], threat[None]])


def _segment_features(segments: Table) -> torch.Tensor:
    """Return the way to each segment's nearest point, and how fast driving on closes it, shape (any, n, rows)."""
    start_x, start_y = segments["start_x"], segments["start_y"]
    dx, dy = segments["end_x"] - start_x, segments["end_y"] - start_y
    squared = dx * dx + dy * dy + 1e-3
    share = (-(start_x * dx + start_y * dy) / squared).clamp(0, 1)
    x, y = start_x + share * dx, start_y + share * dy
    distance = _length(x, y)
    near = 1 / (distance + 1)
    # The direction's angle is doubled, since a line is the same from either end.
    features = [2 * x * near, 2 * y * near, 4 * dx * dy / squared, 2 * dy * dy / squared]
    features += [segments["is_boundary"], segments["is_dash"], 1 - segments["is_boundary"] - segments["is_dash"]]
    return torch.stack(features) * (2 * torch.exp(distance / -4))
