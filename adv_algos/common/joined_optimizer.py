"""Gradient clipping and an optimiser's step, without torch's overhead for each of many small parameters."""

import math
import sys

import numpy as np
import torch

from adv_envs._support.arrays import FloatArray
from adv_envs._support.jit import kernel

_AdamArrays = tuple[FloatArray, FloatArray, FloatArray, FloatArray, FloatArray]


class JoinedOptimizer:
    """Makes each parameter's `grad` a part of one vector, which the caller overwrites in place before each step.

    Args:
        optimizer: Any optimiser of torch. It keeps all the state. Plain Adam that has taken a step runs as a kernel.
        parameters: The parameters whose gradients are clipped together, in float32 on the CPU.
    """

    def __init__(self, optimizer: torch.optim.Optimizer, parameters: list[torch.nn.Parameter]) -> None:
        sizes = [parameter.numel() for parameter in parameters]
        self._optimizer, self._gradients = optimizer, torch.zeros(sum(sizes))
        for parameter, part in zip(parameters, self._gradients.split(sizes), strict=True):
            parameter.grad = part.view_as(parameter)
        self._adam_arrays = _adam_arrays(optimizer)

    def step(self, max_norm: float) -> None:
        """Do what `clip_grad_norm_` and the optimiser's `step` do."""
        # The moments of a silent ReLU unit decay into denormal numbers, on which a processor is many times slower.
        was_flushing = sys.float_info.min / 2 == 0
        torch.set_flush_denormal(True)
        try:
            self._clip(max_norm)
            if not self._adam_arrays:
                self._optimizer.step()
            group = self._optimizer.param_groups[0]
            for arrays in self._adam_arrays:
                beta_1, beta_2 = map(float, group["betas"])
                _adam_step(*arrays, float(group["lr"]), beta_1, beta_2, group["eps"])
        finally:
            torch.set_flush_denormal(was_flushing)

    def _clip(self, max_norm: float) -> None:
        norm = math.sqrt(self._gradients.dot(self._gradients).item())
        if not math.isfinite(norm):  # SB3 raises a ValueError too, from `torch.distributions`.
            raise ValueError("The gradients hold NaN or infinity, so the training has diverged. Lower learning_rate.")
        if max_norm < norm + 1e-6:
            self._gradients.mul_(max_norm / (norm + 1e-6))


def _adam_arrays(optimizer: torch.optim.Optimizer) -> list[_AdamArrays]:
    """Return for each parameter flat views of what `_adam_step` changes, or nothing if that is another formula."""
    group, state = optimizer.param_groups[0], optimizer.state
    if (
        type(optimizer) is not torch.optim.Adam
        or len(optimizer.param_groups) > 1
        or any(group[option] for option in ("weight_decay", "amsgrad", "maximize"))
        or optimizer._optimizer_step_pre_hooks
        or optimizer._optimizer_step_post_hooks
        or not all(weights in state and weights.is_contiguous() for weights in group["params"])
    ):
        return []
    tensors = [
        [weights.data, weights.grad, *(state[weights][name] for name in ("exp_avg", "exp_avg_sq", "step"))]
        for weights in group["params"]
    ]
    return [tuple(tensor.view(-1).numpy() for tensor in row) for row in tensors]


@kernel
def _adam_step(
    weights: FloatArray,
    gradients: FloatArray,
    means: FloatArray,
    squares: FloatArray,
    count: FloatArray,
    learning_rate: float,
    beta_1: float,
    beta_2: float,
    epsilon: float,
) -> None:
    count[0] += 1
    step_size = np.float32(learning_rate / (1 - beta_1 ** count[0]))
    scale = np.float32(1 / math.sqrt(1 - beta_2 ** count[0]))
    for i in range(np.uintp(len(weights))):
        means[i] += np.float32(1 - beta_1) * (gradients[i] - means[i])
        squares[i] += np.float32(1 - beta_2) * (gradients[i] * gradients[i] - squares[i])
        weights[i] -= step_size * means[i] / (np.sqrt(squares[i]) * scale + np.float32(epsilon))
