"""From a goal to an exported scenario: train a designer, let it bend an unseen scene, and write the result."""

import argparse
from pathlib import Path

import gymnasium as gym
import torch

import adv_envs
from adv_algos import load_policy
from adv_algos.zoo import train
from adv_envs.goose import Goal
from adv_envs.render.gif import save_gif

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--data", default="synthetic-cut_in:300", help="scenes (default: synthetic ones)")
parser.add_argument("--steps", type=int, default=80_000)
parser.add_argument("--out", type=Path, default=Path("logs/near_miss"))
arguments = parser.parse_args()

# A cut-in that makes the ego brake hard, with no contact. Every goal also keeps the opponent on the road.
goal = Goal({"ego_braking": {"at_least": 5}, "min_gap": {"at_least": 0.5}}, opponent="beside", name="near_miss")
run = train(
    "droq", "AdvGoose-v0", ["-n", arguments.steps, "-f", arguments.out, "--seed", 0], data=arguments.data, goal=goal
)

torch.set_num_threads(1)  # More are far slower beside any other busy process.
designer = load_policy(run)
env = gym.make_vec("AdvGoose-v0", 1, data=arguments.data, split="test", goal=goal, render_mode="rgb_array")
scenarios, frames = [], []
for scene in env.task.playable():
    observations, _ = env.reset(options={"scene": scene})
    pictures = list(env.render())
    ended = False
    while not ended:
        observations, _, terminated, truncated, _ = env.step(designer.predict(observations, None, None)[0])
        pictures += env.render()
        ended = terminated[0] or truncated[0]
    if len(scenarios) < 3:
        frames += pictures
    if terminated[0]:
        scenarios.append(env.task.scenario())

save_gif(frames, run / "design.gif", fps=2)
print(f"The goal was met in {len(scenarios)} of {len(env.task.playable())} test scenes. See {run / 'design.gif'}")
if scenarios:
    print("Wrote", adv_envs.export_scenes(scenarios, run / "scenarios", to="openscenario"))
