"""Imitation learning of a follower."""

import itertools
from typing import Any

import numpy as np
import torch
from torch import nn

from adv_algos.common.torch_threads import torch_threads
from adv_algos.models.tasks import make_task
from adv_envs._support.arguments import check_number
from adv_envs.acc import Network

_NOISE, _NOISE_STEPS = 0.1, 50  # The teacher's pedal is disturbed, so that the clone also sees how to recover.
_WIDTHS = (3, 50, 50, 50)
_BATCH = 100


@torch_threads()
def clone_follower(teacher: Any, episodes: int = 120, gradient_steps: int = 10_000, seed: int = 0) -> Network:
    """Return a network that imitates a follower in ordinary traffic: three ReLU layers without bias, and a tanh.

    Args:
        teacher: The follower to imitate, in any form that the argument `follower` takes.
        episodes: The number of episodes of 300 s to learn from.
        gradient_steps: The number of Adam steps. The last fifth of them have a tenth of the learning rate.
        seed: The seed of the traffic and of the initial weights.
    """
    check_number("episodes", episodes, 1, 2000, integer=True)
    check_number("gradient_steps", gradient_steps, 1, integer=True)
    check_number("seed", seed, 0, integer=True)
    observations, pedals = (torch.from_numpy(part) for part in _demonstrations(teacher, episodes, seed))
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        linear = [*(nn.Linear(*pair, bias=False) for pair in itertools.pairwise(_WIDTHS)), nn.Linear(_WIDTHS[-1], 1)]
        network = nn.Sequential(*(part for layer in linear[:-1] for part in (layer, nn.ReLU())), linear[-1], nn.Tanh())
        optimizer = torch.optim.Adam(network.parameters(), 1e-3)
        schedule = torch.optim.lr_scheduler.MultiStepLR(optimizer, [4 * gradient_steps // 5])
        for rows in torch.randint(len(pedals), (gradient_steps, _BATCH)):
            optimizer.zero_grad()
            nn.functional.mse_loss(network(observations[rows, : _WIDTHS[0]])[:, 0], pedals[rows]).backward()
            optimizer.step()
            schedule.step()
    weights = [layer.weight.detach().numpy().T.copy() for layer in linear]
    biases = [*(np.zeros(width) for width in _WIDTHS[1:]), linear[-1].bias.detach().numpy()]
    return Network(weights, biases, ["relu"] * (len(linear) - 1) + ["tanh"])


def _demonstrations(teacher: Any, episodes: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Return observations, and the teacher's undisturbed pedal for each."""
    task: Any = make_task("AdvACC-v0", episodes, follower=teacher, autopilot="naturalistic")
    task.seed([seed * 2**32 + world for world in range(episodes)])
    pedals: list[np.ndarray] = []
    observations: list[np.ndarray] = []
    rng = np.random.default_rng(seed)
    latest = task.reset(task.all_worlds)
    while len(running := task.running()):
        if len(pedals) % _NOISE_STEPS == 0:
            task.episodes["pedal_noise"] = rng.normal(0, _NOISE, episodes)
        observations.append(latest[running])
        latest = task.step(np.zeros((episodes, 1)))[0]
        pedals.append(task.episodes["asked_pedal"][running].astype(np.float32))
    return np.concatenate(observations), np.concatenate(pedals)
