"""The discriminator, which tells the policy's low-level steps from the recorded ones."""

from collections.abc import Sequence

import torch
from stable_baselines3.common.torch_layers import create_mlp
from torch import nn
from torch.nn import functional

from adv_algos.shail.policy import physical_rows
from adv_envs._support.arguments import check_choice, check_number

_ROW_SIZE = 7


class Discriminator(nn.Module):
    """One network encodes each sector's row of an observation, and another maps the sum of the codes to a logit.

    Args:
        loss: "standard", where a high logit means the policy, or "wasserstein", where it means the expert.
        row_arch: The layer sizes of the first network.
        head_arch: The layer sizes of the second network.
        learning_rate: Adam's learning rate.
        weight_decay: Adam's weight decay.
        gradient_steps: The number of gradient steps after each rollout.
        batch_size: The number of steps that a gradient step draws from the policy, and again from the expert.
            With None it is the number of the policy's steps in the rollout.
        action_noise: The deviation of noise on all actions, which keeps exact values from revealing their source.
        weight_clip: The largest size of a weight, under the Wasserstein loss.
    """

    def __init__(
        self,
        loss: str = "standard",
        row_arch: Sequence[int] = (10, 10, 10, 10),
        head_arch: Sequence[int] = (10,),
        learning_rate: float = 1e-3,
        weight_decay: float = 1e-4,
        gradient_steps: int = 20,
        batch_size: int | None = 512,
        action_noise: float = 0.1,
        weight_clip: float = 1.0,
    ) -> None:
        super().__init__()
        check_choice("loss", loss, ("standard", "wasserstein"))
        for name, count in (
            ("gradient_steps", gradient_steps),
            ("batch_size", 1 if batch_size is None else batch_size),
            ("len(row_arch)", len(row_arch)),
        ):
            check_number(name, count, 1, integer=True)
        for name, value in (("action_noise", action_noise), ("weight_clip", weight_clip)):
            check_number(name, value, 0)
        self.wasserstein, self.gradient_steps, self.batch_size = loss == "wasserstein", gradient_steps, batch_size
        self.action_noise, self.weight_clip = action_noise, weight_clip
        self.rows = nn.Sequential(*create_mlp(_ROW_SIZE, -1, list(row_arch), nn.Tanh))
        self.head = nn.Sequential(*create_mlp(row_arch[-1], 1, list(head_arch), nn.Tanh))
        self.optimizer = torch.optim.Adam(self.parameters(), learning_rate, weight_decay=weight_decay)

    def forward(self, steps: torch.Tensor) -> torch.Tensor:
        """Return the logits of steps, each an observation followed by its action."""
        (_, _, speed, _, curvature, _), (distance, bearing, forward, *_) = physical_rows(steps)
        actions = steps[:, -1] + self.action_noise * torch.randn_like(speed)
        columns = (
            speed / 3 - 1.5,
            15 * curvature,
            distance / 10 - 2,
            bearing.cos(),
            bearing.sin(),
            forward / 4,
            4 * actions,
        )
        return self.head(self.rows(torch.stack(torch.broadcast_tensors(*columns), dim=2)).sum(dim=0))[:, 0]

    def fit(self, policy_steps: torch.Tensor, expert: torch.Tensor) -> float:
        """Train on equal numbers of the policy's steps and the expert's. Return the last loss."""
        count = self.batch_size or len(policy_steps)
        for _ in range(self.gradient_steps):
            batch = torch.cat([steps[torch.randint(len(steps), (count,))] for steps in (policy_steps, expert)])
            policy_logits, expert_logits = self(batch).chunk(2)
            if self.wasserstein:
                loss = (policy_logits - expert_logits).mean() / 2
            else:
                loss = (functional.softplus(-policy_logits) + functional.softplus(expert_logits)).mean() / 2
            self.optimizer.zero_grad()
            loss.backward()
            self.optimizer.step()
            if self.wasserstein:
                for parameter in self.parameters():
                    parameter.data.clamp_(-self.weight_clip, self.weight_clip)
        return loss.item()

    @torch.no_grad()
    def rewards(self, steps: torch.Tensor) -> torch.Tensor:
        """Return how closely each step resembles the expert's. No reward is negative, or else a crash could pay."""
        logits = torch.cat([self(part) for part in steps.split(4096)])
        return logits - logits.min() if self.wasserstein else functional.softplus(-logits)
