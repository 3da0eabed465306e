"""RL Zoo with batched environments, honest validation and true resumption."""

from adv_algos.zoo.training import train

__all__ = ["train"]
