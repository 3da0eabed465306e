"""PPO's losses for a Gaussian policy, and their gradients, as kernels. Actions have the shape (n, n_actions)."""

import math
from typing import NamedTuple

from adv_envs._support.arrays import FloatArray
from adv_envs._support.jit import kernel

LOG_SQRT_2PI = 0.5 * math.log(2 * math.pi)


class RolloutSamples(NamedTuple):
    """Steps of a rollout, a row for each. `log_probs` and `values` are those of the policy that played them."""

    features: FloatArray
    actions: FloatArray
    log_probs: FloatArray
    advantages: FloatArray
    values: FloatArray
    returns: FloatArray


@kernel
def add_noise(means: FloatArray, noise: FloatArray, log_std: FloatArray, log_probs: FloatArray) -> None:
    """Turn the means into actions in place, given standard normal noise, and write the actions' log densities."""
    log_probs[:] = 0
    for axis in range(len(log_std)):
        std = math.exp(log_std[axis])
        for row in range(len(means)):
            means[row, axis] += std * noise[row, axis]
            log_probs[row] -= 0.5 * noise[row, axis] ** 2 + log_std[axis] + LOG_SQRT_2PI


@kernel
def clipped_objective(
    batch: RolloutSamples, means: FloatArray, std: FloatArray, clip_range: float, by_log_std: FloatArray
) -> tuple[float, float, float]:
    """Replace the means by the loss's gradient, and add its gradient by the logarithm of `std` to `by_log_std`.

    Returns:
        The loss, the share of clipped ratios, and SB3's estimate of the KL divergence.
    """
    count, log_scale = len(means), 0.0
    for axis in range(len(std)):
        log_scale += math.log(std[axis]) + LOG_SQRT_2PI
    loss = clipped = divergence = 0.0
    for row in range(count):
        log_ratio = -log_scale - batch.log_probs[row]
        for axis in range(len(std)):
            log_ratio -= 0.5 * ((batch.actions[row, axis] - means[row, axis]) / std[axis]) ** 2
        ratio, advantage = math.exp(log_ratio), batch.advantages[row]
        gain, clipped_gain = advantage * ratio, advantage * min(max(ratio, 1 - clip_range), 1 + clip_range)
        by_log_prob = 0.0 if clipped_gain < gain else -gain / count
        for axis in range(len(std)):
            noise = (batch.actions[row, axis] - means[row, axis]) / std[axis]
            means[row, axis] = by_log_prob * noise / std[axis]
            by_log_std[axis] += by_log_prob * (noise * noise - 1)
        loss -= min(gain, clipped_gain)
        clipped += abs(ratio - 1) > clip_range
        divergence += ratio - 1 - log_ratio
    return loss / count, clipped / count, divergence / count


@kernel
def value_error(batch: RolloutSamples, values: FloatArray, clip_range: float, weight: float) -> float:
    """Return the mean squared error of the values, shape (n, 1), and replace them by its gradient times `weight`."""
    count, loss = len(values), 0.0
    for row in range(count):
        change = float(values[row, 0]) - batch.values[row]
        error = batch.values[row] + min(max(change, -clip_range), clip_range) - batch.returns[row]
        values[row, 0] = 0.0 if abs(change) > clip_range else 2 * weight * error / count
        loss += error * error
    return loss / count
