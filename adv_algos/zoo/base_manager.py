"""RL Zoo's `ExperimentManager`, built from parsed flags and able to train our algorithms too."""

import argparse
import uuid
from pathlib import Path
from typing import Any

from rl_zoo3.exp_manager import ExperimentManager
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.vec_env import VecEnv

from adv_algos.models.algorithms import algorithm_class
from adv_algos.sb3.ppo import FastPPO
from adv_algos.zoo.resuming import REPLAY_BUFFER

# The manager's parameters that have the name of their flag.
_SAME_NAMES = (
    *("algo", "log_folder", "tensorboard_log", "n_timesteps", "eval_freq", "save_freq", "hyperparams", "env_kwargs"),
    *("eval_env_kwargs", "trained_agent", "optimize_hyperparameters", "storage", "study_name", "n_trials"),
    *("max_total_trials", "n_jobs", "sampler", "pruner", "optimization_log_path", "n_startup_trials", "n_evaluations"),
    *("truncate_last_trajectory", "seed", "log_interval", "save_replay_buffer", "verbose", "n_eval_envs"),
    *("no_optim_plots", "device", "trial_id"),
)


class BaseManager(ExperimentManager):
    """Trains on any environment as the zoo does, but finds the algorithm with `algorithm_class`.

    Args:
        flags: RL Zoo's flags, with the deferred defaults filled in.
    """

    def __init__(self, flags: argparse.Namespace) -> None:
        super().__init__(
            flags,
            env_id=flags.env,
            n_eval_episodes=flags.eval_episodes,
            uuid_str=f"_{uuid.uuid4()}" if flags.uuid else "",
            vec_env_type=flags.vec_env,
            config=flags.conf_file,
            show_progress=flags.progress,
            **{name: getattr(flags, name) for name in _SAME_NAMES},
        )

    @property
    def was_stopped(self) -> bool:
        """Whether the user is known to have ended the training. The zoo's `learn` does not tell."""
        return False

    def setup_experiment(self) -> tuple[BaseAlgorithm, dict[str, Any]] | None:
        """Create the run folder, and return the model with the settings as they were saved. A search returns None."""
        settings, saved_settings = self.read_hyperparameters()
        settings, self.env_wrapper, self.callbacks, self.vec_env_wrapper = self._preprocess_hyperparams(settings)
        self.create_log_folder()
        self.create_callbacks()
        env = self.create_envs(1 if self.algo == "ars" or self.optimize_hyperparameters else self.n_envs)
        self._hyperparams = self._preprocess_action_noise(settings, saved_settings, env)
        if self.optimize_hyperparameters and not self.continue_training:
            env.close()
            return None
        model = self.create_model(
            env, self._hyperparams, seed=self.seed, tensorboard_log=self.tensorboard_log, verbose=self.verbose
        )
        buffer_path = Path(self.trained_agent).parent / REPLAY_BUFFER
        if self.continue_training and buffer_path.exists():
            print("Loading replay buffer")
            model.load_replay_buffer(buffer_path, truncate_last_traj=self.truncate_last_trajectory)
        self._save_config(saved_settings)
        return model, saved_settings

    def create_model(self, env: VecEnv, settings: dict[str, Any], **arguments: Any) -> Any:
        """Return a new model, or the one to resume, which keeps its policy. `arguments` go to the algorithm too."""
        algorithm = algorithm_class(self.algo)
        if algorithm is FastPPO and self.args.num_threads > 0:
            settings = settings | {"n_threads": self.args.num_threads}
        if not self.continue_training:
            return algorithm(env=env, device=self.device, **settings, **arguments)
        settings = {key: value for key, value in settings.items() if key not in ("policy", "policy_kwargs")}
        return algorithm.load(self.trained_agent, env=env, device=self.device, **settings, **arguments)
