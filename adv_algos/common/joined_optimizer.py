"""Gradient clipping and an optimiser's step in a few calls, however many parameters there are."""

import math
import sys

import torch


class JoinedOptimizer:
    """Makes each parameter's `grad` a part of one vector, which the caller overwrites in place before each step.

    Args:
        optimizer: Any optimiser of torch. It keeps all the state.
        parameters: The parameters whose gradients are clipped together, in float32 on the CPU.
    """

    def __init__(self, optimizer: torch.optim.Optimizer, parameters: list[torch.nn.Parameter]) -> None:
        sizes = [parameter.numel() for parameter in parameters]
        self._optimizer, self._gradients = optimizer, torch.zeros(sum(sizes))
        for parameter, part in zip(parameters, self._gradients.split(sizes), strict=True):
            parameter.grad = part.view_as(parameter)
        is_adam = type(optimizer) in (torch.optim.Adam, torch.optim.AdamW)
        # Adam can treat a group of parameters in one call, unless the user has chosen another way.
        self._fusable = [
            group for group in optimizer.param_groups if is_adam and group["fused"] is None and group["foreach"] is None
        ]

    def step(self, max_norm: float) -> None:
        """Do what `clip_grad_norm_` and the optimiser's `step` do."""
        # The moments of a silent ReLU unit decay into denormal numbers, on which a processor is many times slower.
        was_flushing = sys.float_info.min / 2 == 0
        torch.set_flush_denormal(True)
        for group in self._fusable:
            group["fused"] = True
        try:
            self._clip(max_norm)
            self._optimizer.step()
        finally:
            torch.set_flush_denormal(was_flushing)
            for group in self._fusable:  # A model's file would keep this, and may be loaded on a device that lacks it.
                group["fused"] = None

    def _clip(self, max_norm: float) -> None:
        norm = math.sqrt(self._gradients.dot(self._gradients).item())
        if not math.isfinite(norm):  # SB3 raises a ValueError too, from `torch.distributions`.
            raise ValueError("The gradients hold NaN or infinity, so the training has diverged. Lower learning_rate.")
        if max_norm < norm + 1e-6:
            self._gradients.mul_(max_norm / (norm + 1e-6))
