"""The designer's feature extractors."""

import torch
from gymnasium import spaces
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from torch import nn

from adv_algos.goose.acting import FRAME_FEATURES, N_PERIODS
from adv_envs.errors import InputError
from adv_envs.goose.observation import DISTANCE_SCALE, FRAMES_SIZE, N_FEATURES, N_FRAMES, N_VEHICLES


class ScenarioGRU(BaseFeaturesExtractor):
    """A GRU reads the scenario's frames. Its last state joins the curve, any summary and both goals.

    It has no memory between actions. Frames are first put relative to the opponent, since what matters is a few
    metres between two positions that are each scaled by 50 m. The frame of closest approach also bypasses the GRU.

    Args:
        observation_space: The observation space of `AdvGoose-v0`.
        hidden_size: The number of units in the GRU. It sets the cost of an update.
    """

    periods: torch.Tensor

    def __init__(self, observation_space: spaces.Dict, hidden_size: int = 32) -> None:
        parts = getattr(observation_space, "spaces", {})
        n_free, rest = divmod(parts["observation"].shape[0] - FRAMES_SIZE, 3) if "observation" in parts else (0, 0)
        if n_free <= 0 or rest or "desired_goal" not in parts:
            raise InputError(f"ScenarioGRU needs the observations of AdvGoose-v0, got {observation_space}.")
        n_slots = parts["desired_goal"].shape[0]
        fixed = FRAME_FEATURES + 5 * N_PERIODS + 6 * n_free - 2 + 2 * n_slots
        fixed += parts["summary"].shape[0] if "summary" in parts else 0
        super().__init__(observation_space, hidden_size + fixed)
        self.gru = nn.GRU(FRAME_FEATURES, hidden_size)
        # Each frame has a share in five overlapping periods, much as it depends on the curve's five control points.
        times = torch.linspace(0, N_PERIODS - 1, N_FRAMES)
        self.register_buffer("periods", (1 - (times - torch.arange(N_PERIODS)[:, None]).abs()).clamp(min=0), False)

    def forward(self, observations: dict[str, torch.Tensor]) -> torch.Tensor:
        """Map observations to features."""
        raw = observations["observation"].T.contiguous()  # With the batch last, each operation runs along it.
        vehicles = raw[:FRAMES_SIZE].view(N_FRAMES, N_VEHICLES, N_FEATURES, -1)
        frames, distance = _relative_frames(vehicles)
        # The clamps here and below keep denormal numbers out, which are slow.
        nearest = torch.softmax((distance.amin(dim=0) - distance).clamp(min=-15), dim=0)  # (frames, batch)
        # These features say when the approach is closest, which way the ego lies then, and when the motion is harsh.
        timed = torch.cat([nearest[:, None], nearest[:, None] * frames[:, :2], frames[:, 2:4] / 3], dim=1)
        fixed = [
            (nearest[:, None] * frames).sum(dim=0),
            self.periods @ timed.flatten(1),
            _curve_features(raw[FRAMES_SIZE:]),
        ]
        state = self.gru(frames.transpose(1, 2).contiguous())[1][0]
        scenario = torch.cat([part.reshape(-1, len(state)) for part in fixed]).T
        return torch.cat([state, scenario, *_summary_and_goals(observations)], dim=1)


class ScenarioSummary(BaseFeaturesExtractor):
    """Passes on the observation's `summary` and both goals. It has no weights, so an update costs little."""

    def __init__(self, observation_space: spaces.Dict) -> None:
        parts = getattr(observation_space, "spaces", {})
        if "summary" not in parts:
            raise InputError(
                "ScenarioSummary needs the observations of AdvGoose-v0 for a goal with keep_clear. "
                "Set that, or use ScenarioGRU."
            )
        super().__init__(observation_space, parts["summary"].shape[0] + 2 * parts["desired_goal"].shape[0])

    def forward(self, observations: dict[str, torch.Tensor]) -> torch.Tensor:
        """Map observations to features."""
        return torch.cat(_summary_and_goals(observations), dim=1)


def _summary_and_goals(observations: dict[str, torch.Tensor]) -> list[torch.Tensor]:
    desired = observations["desired_goal"]
    summary = [observations["summary"]] if "summary" in observations else []
    return [*summary, _squash(4 * (observations["achieved_goal"] - desired)), _squash(desired)]


def _squash(values: torch.Tensor) -> torch.Tensor:
    """Keep small values, and shrink large ones to their logarithm."""
    return torch.log(1 + 1.5 * values.abs()).copysign(values)


def _relative_frames(vehicles: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Return features, shape (frames, 28, batch), and the ego's distance [m], shape (frames, batch)."""
    opponent, ego, others = vehicles[:, 0], vehicles[:, 1], vehicles[:, 1:]
    present = others[:, :, 7:]
    offsets = DISTANCE_SCALE * (others[:, :, :2] - opponent[:, None, :2]) * present
    distances = (offsets * offsets).sum(dim=2, keepdim=True).sqrt() + 1000 * (1 - present)
    bearings, nearness = 2 * offsets / (distances + 4), 2 * torch.exp(distances.clamp(max=100) / -8)
    features = [
        bearings[:, 0],
        torch.log(1 + opponent[:, 5:7] ** 2),
        _squash(offsets[:, 0] / 3) / 2,
        4 * (ego[:, 2:4] - opponent[:, 2:4]),
        3 * opponent[:, 2:5],
        _squash(10 * opponent[:, 1:2]),
        3 * ego[:, 3:5],
        ego[:, 7:],
        nearness[:, :, 0],
        bearings[:, 1:].flatten(1, 2),
        2 * others[:, 1:, 2],
    ]
    return torch.cat(features, dim=1), distances[:, 0, 0]


def _curve_features(curve: torch.Tensor) -> torch.Tensor:
    """Return the weights, and the legs of the control polygon with their directions and changes."""
    log_weights, x, y = curve.chunk(3)
    points = DISTANCE_SCALE * torch.stack([x, y])
    legs = torch.diff(points, dim=1, prepend=torch.zeros_like(points[:, :1]))  # m
    slopes = _squash(8 * legs[1] / (legs[0].abs() + 1)) / 2
    changes = _squash(torch.diff(legs, dim=1) / 4) / 2
    return torch.cat([2 * log_weights, _squash(legs / 5).flatten(0, 1) / 2, slopes, changes.flatten(0, 1)])
