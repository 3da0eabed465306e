"""PPO from end to end: the shipped settings under `cat`, and the same learner on stock MetaDrive."""

import importlib.util
import pkgutil
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
import torch
import yaml
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv, VecNormalize

from adv_algos.benchmark.cores import on_cores
from adv_algos.benchmark.runners import ENV_ID
from adv_algos.models.configs import config_folder
from adv_algos.sb3.ppo import FastPPO
from adv_algos.sb3.vec_env import make_vec_env
from adv_envs.scenes import SceneSet
from adv_envs.scenes.formats.scenarionet.writer import write_scenarionet
from adv_envs.scenes.loading import drivable_split
from adv_envs.waymo.backends.metadrive_stock import stock_env

_METADRIVE_SCENES = 16
_STEPS_PER_SECOND = 300  # MetaDrive trains for this many steps for each second that was asked for.


class _TimedResets(gymnasium.Wrapper[Any, Any, Any, Any]):
    seconds = 0.0

    def reset(self, **kwargs: Any) -> Any:
        start, result = time.perf_counter(), self.env.reset()
        self.seconds += time.perf_counter() - start
        return result


def training(seconds: float, scenes: Mapping[str, Any]) -> dict[str, Any]:
    """Time rollouts and updates together, on one core. Both learners have the same hidden layers, batch and epochs."""
    block = yaml.safe_load((config_folder() / "variants" / "ppo_rays.yml").read_text())[ENV_ID]
    data = drivable_split(scenes.get("data"), scenes.get("split", "all"), scenes.get("skip_bad", False))

    def learner(env: VecEnv, n_steps: int) -> FastPPO:
        settings = {key: block[key] for key in ("n_epochs", "gamma", "gae_lambda", "ent_coef")}
        policy_kwargs = eval(block["policy_kwargs"], {"nn": torch.nn})  # As the zoo does. The file is ours.
        batch_size = min(block["batch_size"], n_steps * env.num_envs)
        normalized = VecNormalize(env, **block["normalize"])
        return FastPPO(
            FastPPO.policy_aliases.get(block["policy"]) or pkgutil.resolve_name(block["policy"]),
            normalized,
            n_steps=n_steps,
            batch_size=batch_size,
            policy_kwargs=policy_kwargs,
            device="cpu",
            n_threads=1,
            **settings,
        )

    with on_cores(1):
        env = make_vec_env(
            ENV_ID, block["n_envs"], 0, **block["env_kwargs"] | {"data": data, "split": "all", "n_threads": 1}
        )
        env.env_method("preload")
        model = learner(env, block["n_steps"]).learn(1)
        first, start = model.num_timesteps, time.perf_counter()
        while (spent := time.perf_counter() - start) < seconds:
            model.learn(1, reset_num_timesteps=False)
        ours = (model.num_timesteps - first) / spent
        found: dict[str, Any] = {"ppo_steps_per_second": ours}
        if importlib.util.find_spec("metadrive") is None:
            return found | {"note": "Install the extra [metadrive] to time the same PPO there."}
        picks = np.unique(np.linspace(0, len(data) - 1, _METADRIVE_SCENES).round().astype(int))
        with tempfile.TemporaryDirectory() as folder:
            write_scenarionet(((scene, "") for scene in SceneSet(data.entries[i] for i in picks)), Path(folder))
            stock = _TimedResets(stock_env(folder, len(picks)))
            try:
                stock.reset()  # Starts the engine.
                count = 2 ** max(int(np.ceil(np.log2(_STEPS_PER_SECOND * seconds))), 3)
                model, stock.seconds, start = learner(DummyVecEnv([lambda: stock]), count), 0.0, time.perf_counter()
                model.learn(count)
                spent = time.perf_counter() - start
            finally:
                stock.close()
    rates = {"metadrive": count / spent, "metadrive_without_resets": count / (spent - stock.seconds)}
    found |= {f"{name}_steps_per_second": rate for name, rate in rates.items()}
    return found | {f"times_{name}": ours / rate for name, rate in rates.items()}
