"""The training half of a round. It takes a run's settings as `adv train -i` does."""

import contextlib
import copy
import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm

from adv_algos.cat import AttackSchedule
from adv_algos.evaluation.policies import DEFAULT_ENV
from adv_algos.hardening.correction import BrakingCorrection
from adv_algos.hardening.findings import TrainingAttack
from adv_algos.hardening.mixing import FindingsAdversary
from adv_algos.hardening.settings import HardeningSettings
from adv_algos.models.model_files import RunRecord, save_model
from adv_algos.models.runs import SavedModel
from adv_algos.models.tasks import make_task
from adv_algos.sb3.share_driver import ShareDriver
from adv_algos.sb3.vec_env import TaskVecEnv
from adv_algos.zoo.flags import DEFERRED_DEFAULTS, changed, parse_flags
from adv_algos.zoo.hyperparameters import checked_callbacks
from adv_algos.zoo.manager import BatchedExperimentManager
from adv_algos.zoo.resuming import REPLAY_BUFFER, Resumed
from adv_envs._support.files import replacing
from adv_envs.scenes import SceneSet
from adv_envs.scenes.stored_crash import POLICY_ARGUMENTS
from adv_envs.waymo import WaymoTask

_FILLING_SHARE = 0.25  # of a round's steps, in which an empty replay buffer fills before any update


@dataclasses.dataclass(frozen=True, kw_only=True)
class Lesson:
    """What one round trains on, and for how long.

    Attributes:
        source: The model to go on from.
        target: The file for the trained model.
        steps: The least number of steps. The last rollout is played to its end.
        remaining: The share of all rounds that has not ended yet, for the schedules.
        bank: The findings.
    """

    source: Path
    target: Path
    steps: int
    remaining: float
    bank: Sequence[TrainingAttack]


def buffer_beside(model_path: Path) -> Path:
    """Return the file of the replay buffer that belongs to one round's model."""
    return model_path.with_name(f"{model_path.stem}_{REPLAY_BUFFER}")


class Learner(BatchedExperimentManager):
    """Builds a run's environment and model anew for each round, so that a resumed hardening equals an unbroken one.

    Args:
        start: The model to harden.
        settings: The hardening's own settings.
        env_kwargs: Arguments of the environment, over those of the run.
        hyperparams: Settings of the algorithm, over those of the run.
        n_threads: As `adv train --num-threads`, or None for its default.

    Attributes:
        record: What each model of the hardening carries.
        train_scenes: The scenes to search and to learn on.
        val_scenes: The scenes to select on.
        playing_kwargs: The environment's arguments under which the driver plays, without scenes or an adversary.
    """

    def __init__(
        self,
        start: Resumed,
        settings: HardeningSettings,
        env_kwargs: Mapping[str, Any],
        hyperparams: Mapping[str, Any],
        n_threads: int | None,
    ) -> None:
        algo = start.model.algo()
        start.check(algo)
        given = {"algo": algo, "env": DEFAULT_ENV, "trained_agent": str(start.model.path), "seed": 0, "verbose": 0}
        given |= {"hyperparams": dict(hyperparams) or None, "num_threads": n_threads or -1}
        env_kwargs = {**settings.penalties(start.model.env_kwargs), **env_kwargs}
        super().__init__(changed(parse_flags([]), **DEFERRED_DEFAULTS | given), env_kwargs, (), start)
        self._start, self._settings = start.model, settings
        self._algorithm_settings = self._preprocess_hyperparams(self.read_hyperparameters()[0])[0]
        arguments = self._run.arguments | {"schedule_start": start.model.arguments.get("schedule_start", 0)}
        self.record: RunRecord = dataclasses.replace(self._run, arguments=arguments)
        self.train_scenes: SceneSet = self._train_kwargs["data"]
        self.val_scenes: SceneSet = self._val_kwargs["data"]
        # This task also keeps the packed scenes alive from one round's environment to the next.
        self._task = make_task(DEFAULT_ENV, 1, **self._train_kwargs)
        kept = (*POLICY_ARGUMENTS, "other_ego_prob", "mirror_prob")
        self.playing_kwargs = {key: value for key, value in self._train_kwargs.items() if key in kept}
        self.playing_kwargs |= self._task.config.world()
        self._first_rate = self._first_learning_rate()

    def _first_learning_rate(self) -> float:
        rate = self._algorithm_settings.get("learning_rate") or self._start.load().learning_rate
        return float(rate(1.0) if callable(rate) else rate)

    def train_round(self, lesson: Lesson, rng: np.random.Generator, callback: BaseCallback) -> list[TrainingAttack]:
        """Train and save a model, and return the bank with the failure rates that the training measured."""
        self.trained_agent, self._resumed = str(lesson.source), Resumed(SavedModel.find(lesson.source), False)
        callbacks = checked_callbacks(self.specified_callbacks)
        with contextlib.closing(self._wrapped_envs(1 if self.algo == "ars" else self.n_envs, False, True)) as env:
            assert isinstance(env.unwrapped, TaskVecEnv)
            task = env.unwrapped.task
            assert isinstance(task, WaymoTask)
            for schedule in (each for each in callbacks if isinstance(each, AttackSchedule)):
                task.adversary_prob = schedule.final_prob
            callbacks = [callback, *(each for each in callbacks if not isinstance(each, AttackSchedule))]
            callbacks += [ShareDriver()] if self._shares_policy else []
            adversary = FindingsAdversary.join(task, lesson.bank, self._settings, rng)
            settings = self._preprocess_action_noise(self._round_settings(lesson.remaining), {}, env)
            model = self.create_model(env, settings, seed=int(rng.integers(2**32)), verbose=0, tensorboard_log=None)
            model.set_logger(Logger(None, []))
            if self._settings.correction and BrakingCorrection.suits(model, task):
                callbacks.append(BrakingCorrection(task, self._settings.correction))
            env.seed(int(rng.integers(2**62)))
            end = model.num_timesteps + lesson.steps
            if isinstance(model, OffPolicyAlgorithm):
                self._fill_buffer(model, lesson, callbacks)
            model.learn(max(end - model.num_timesteps, 1), callbacks, reset_num_timesteps=False)
            save_model(model, lesson.target, self.record)
            if isinstance(model, OffPolicyAlgorithm):
                with replacing(buffer_beside(lesson.target)) as temporary:
                    model.save_replay_buffer(temporary)
        return adversary.bank()

    def _round_settings(self, remaining: float) -> dict[str, Any]:
        """Return the algorithm's settings, with each schedule held at its value for the round."""
        settings = copy.deepcopy(self._algorithm_settings)
        for name in ("clip_range", "clip_range_vf", "delta_std"):
            if callable(settings.get(name)):
                settings[name] = settings[name](remaining)
        return settings | {"learning_rate": self._first_rate * self._settings.learning_rate_share * remaining}

    def _fill_buffer(self, model: OffPolicyAlgorithm, lesson: Lesson, callbacks: list[BaseCallback]) -> None:
        """Load the last round's replay buffer or the run's. Without either, collect steps before the first update."""
        path = lesson.source.with_name(REPLAY_BUFFER) if lesson.source == self._start.path else None
        path = path or buffer_beside(lesson.source)
        if path.is_file():
            model.load_replay_buffer(path)
            return
        gradient_steps, model.gradient_steps = model.gradient_steps, 0
        model.learn(int(_FILLING_SHARE * lesson.steps) + 1, callbacks, reset_num_timesteps=False)
        model.gradient_steps = gradient_steps
