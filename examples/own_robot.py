"""Your own robot behind the safety layer: a hovercraft in a crosswind that must reach a goal behind a pillar."""

import sys

import numpy as np
import torch

import adv_algos
from adv_envs.rcbf import Robot, RobotEnv

GOAL, PILLAR, RADIUS = np.array([2.0, 0.3]), np.array([0.0, 0.0]), 0.7


class Hovercraft(Robot):
    """The state is (x, y), and the input a velocity. Every method takes a batch."""

    dt = 0.1
    input_limits = (1.0, 1.0)
    prior_std = (0.15, 0.15)  # Three of these must cover the wind, until it has been learned.
    std_floor = 0.05
    max_steps = 80
    has_goal = True

    # What the learner and the safety layer know: dx/dt = f(x) + g(x) u + d(x), and the safe set.
    def drift(self, states, times):
        return np.zeros_like(states)

    def input_matrix(self, states):
        return np.tile(np.eye(2), (len(states), 1, 1))

    def barriers(self, states):
        return np.linalg.norm(states - PILLAR, axis=1, keepdims=True) - RADIUS

    def reward(self, states, inputs, next_states):
        return np.linalg.norm(states - GOAL, axis=1) - np.linalg.norm(next_states - GOAL, axis=1)

    def terminated(self, states):
        return np.linalg.norm(states - GOAL, axis=1) < 0.3

    # What only the environment knows.
    def start(self, uniforms):
        return np.array([-2.0, 0.0]) + 0.2 * uniforms

    def true_disturbance(self, states, times):
        return np.column_stack([0.2 + 0.1 * np.tanh(states[:, 1]), np.full(len(states), -0.1)])


if __name__ == "__main__":
    torch.set_num_threads(1)  # More are far slower beside any other busy process.
    env = RobotEnv(robot=Hovercraft())
    settings = {"policy_kwargs": {"net_arch": [64, 64]}, "learning_rate": 3e-3, "ent_coef": 0.01, "gamma": 0.9}
    model = adv_algos.SACRCBF("MlpPolicy", env, disturbance="gp", train_freq=2, seed=0, **settings)
    model.learn(int(sys.argv[1]) if len(sys.argv) > 1 else 3000)
    success = np.mean(list(model.ep_success_buffer)[-5:])
    print(f"Violations in training: {model.safety_log.violations}. Recent success: {success:.0%}")
