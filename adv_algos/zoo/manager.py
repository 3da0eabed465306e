"""RL Zoo's `ExperimentManager` for batched environments."""

import argparse
import contextlib
import copy
import os
import re
import shlex
import sys
import uuid
import warnings
from collections import OrderedDict
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

import optuna
from rl_zoo3.callbacks import TrialEvalCallback
from stable_baselines3 import HerReplayBuffer
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import EvalCallback, ProgressBarCallback
from stable_baselines3.common.logger import configure
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.vec_env import VecEnv, VecFrameStack

from adv_algos.cat import AttackSchedule
from adv_algos.common.schedules import Stage, schedule_over
from adv_algos.evaluation.evaluate import Evaluator
from adv_algos.models.configs import config_folder
from adv_algos.models.model_files import KEPT_ARGUMENTS, SEEN_SCENES, STATISTICS, RunRecord, save_model
from adv_algos.models.seen_scenes import SeenScenes
from adv_algos.models.stored_arguments import as_paths, check_restored, storable
from adv_algos.models.tasks import has_scenes, make_task, task_class, with_loaded_policies
from adv_algos.models.training_scenes import training_scenes, validation_scenes
from adv_algos.sb3.share_driver import ShareDriver
from adv_algos.sb3.vec_env import TaskVecEnv, make_vec_env
from adv_algos.zoo.base_manager import BaseManager
from adv_algos.zoo.callbacks import Checkpoints, SaveBest, StopOnSignal, Validation
from adv_algos.zoo.hyperparameters import (
    blaming,
    check_policy_reads,
    checked_callbacks,
    checked_hyperparameters,
    read_block,
)
from adv_algos.zoo.resuming import REPLAY_BUFFER, Resumed
from adv_algos.zoo.search import SPACES, TrialValidation, check_searchable, merged, sample_settings
from adv_envs._support.arguments import check_number
from adv_envs._support.files import replacing, write_atomically
from adv_envs.core.config import SceneConfig
from adv_envs.errors import InputError, SceneError
from adv_envs.scenes import load_scenes

_VALIDATIONS, _CHECKPOINTS = 25, 5  # A run has this many by default.
_STEPS_PER_SCENE = 100  # A run with more steps for each scene loads all scenes at its start.
_MAX_SINGLE_ENVS, _MAX_PROCESSES, _MAX_EVAL_EPISODES = 1024, 256, 1_000_000
_MONITORED = ("is_success", "crash", "off_road", "violations")
_EPISODES = 32  # A validation without scenes plays this many.
_VARIED_EPISODES = 400  # With other egos or mirrors, a validation of a few dozen episodes would select on luck.


class BatchedExperimentManager(BaseManager):
    """Trains on one batched env, selects on the validation scenes, and resumes where a run stopped.

    Args:
        flags: RL Zoo's flags, with the deferred defaults filled in.
        overrides: Arguments of the environment that outrank the YAML and `--env-kwargs`.
        given: The names in `DEFERRED_DEFAULTS` of the flags that the user gave. The others are chosen to suit the run.
        resumed: The model that `-i` names, if any.
    """

    def __init__(
        self, flags: argparse.Namespace, overrides: Mapping[str, Any], given: Collection[str], resumed: Resumed | None
    ) -> None:
        super().__init__(flags)
        self._overrides, self._given = {**self.env_kwargs, **overrides}, given
        self.env_kwargs, self.eval_env_kwargs = {}, {}
        self._resumed = resumed
        if resumed and resumed.keeps_replay_buffer():
            self.save_replay_buffer = self.args.save_replay_buffer = True
        check_number("--eval-episodes", self.n_eval_episodes, 1, _MAX_EVAL_EPISODES, integer=True)
        check_number("--n-eval-envs", self.n_eval_envs, 1, _MAX_PROCESSES, integer=True)
        self._family = task_class(self.env_name.gym_id)
        if self.optimize_hyperparameters:
            check_searchable(self.algo)
        self._validation: Validation | None = None
        self._stop = StopOnSignal()
        # `_with_trial` applies the trial. The zoo would skip trial 0, and let a trial replace `policy_kwargs` whole.
        self._trial_id, self.trial_id = self.trial_id, None
        self._trial_policy: dict[str, Any] = {}
        variant = flags.conf_file or (resumed.variant if resumed else None)
        shipped = config_folder() / f"{self.algo if variant is None else 'variants/' + variant}.yml"
        if shipped.is_file():
            self.config = str(shipped)

    def read_hyperparameters(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """Read the YAML, or the settings of the run to resume, check them, and merge the environment's arguments."""
        if self._resumed and self._resumed.keeps_settings(self.args.conf_file):
            self.config = str(self.trained_agent)
            written = self._resumed.hyperparameters(self.custom_hyperparams or {})
        else:
            written = self._read_config() | (self.custom_hyperparams or {})
        if self.storage and self.study_name and not self.optimize_hyperparameters:
            written = self._with_trial(written, self.storage, self.study_name)
        if self.n_timesteps > 0:
            written["n_timesteps"] = self.n_timesteps
        with self._naming_settings():
            hyperparams = checked_hyperparameters(self.algo, written)
            checked_callbacks(hyperparams.get("callback"))
        env_kwargs = {**(hyperparams.get("env_kwargs") or {})}
        if self._resumed:
            env_kwargs = self._resumed.env_kwargs(env_kwargs, self.env_name.gym_id, self.args.conf_file)
        env_kwargs = hyperparams["env_kwargs"] = {
            **({"split": "train"} if has_scenes(self.env_name.gym_id) else {}),
            **env_kwargs,
            **self._overrides,
        }
        check_policy_reads(str(hyperparams["policy"]), env_kwargs.get("layout", "default"), self.algo)
        check_restored(env_kwargs)
        for key in {"data", "lead", *self._family.policy_arguments} & env_kwargs.keys():
            env_kwargs[key] = as_paths(env_kwargs[key], any_folder=key == "data")
        with blaming(f"env_kwargs={storable(env_kwargs)}"):
            seen_scenes = self._choose_arguments(env_kwargs)
        saved = written | {"env_kwargs": {key: storable(value) for key, value in env_kwargs.items()}}
        steps = hyperparams["n_timesteps"]
        self._stage = self._resumed.stage(steps) if self._resumed else Stage(0, steps)
        self.args.run_id, self.args.schedule_start = uuid.uuid4().hex, self._stage.start
        self._run = RunRecord(saved, {key: getattr(self.args, key) for key in KEPT_ARGUMENTS}, seen_scenes)
        return hyperparams, OrderedDict(sorted(saved.items()))

    def _read_config(self) -> dict[str, Any]:
        if self.config.lower().endswith((".yml", ".yaml")):
            if self.args.conf_file is None and not Path(self.config).is_relative_to(config_folder()):
                raise InputError(f"No YAML is shipped for {self.algo}. Give one with --conf-file.")
            return read_block(self.config, self.env_name.gym_id)
        with blaming(f"--conf-file {self.config}"), contextlib.redirect_stdout(None):
            return dict(super().read_hyperparameters()[0])  # A Python file or module.

    @contextlib.contextmanager
    def _naming_settings(self) -> Iterator[None]:
        """Start the message of an error with the place of the settings."""
        try:
            yield
        except InputError as error:
            place = f"{self.config} with --hyperparams" if self.custom_hyperparams else self.config
            raise type(error)(f"{place}: {error}") from error

    def _with_trial(self, hyperparams: dict[str, Any], storage: str, study_name: str) -> dict[str, Any]:
        """Return the settings with those of the chosen trial, or else of the best, over them."""
        try:
            sampled = self.load_trial(storage, study_name, self._trial_id, convert=self.algo not in SPACES)
        except (LookupError, ValueError) as error:
            raise InputError(
                f"{storage}: it has no such finished trial in the study {study_name!r} ({error}). Search "
                "first with -optimize, or check --trial-id."
            ) from error
        self._trial_policy = {"policy_kwargs": sampled.pop("policy_kwargs", {})}  # They are merged later.
        return hyperparams | sampled | (self.custom_hyperparams or {})

    def _choose_arguments(self, env_kwargs: dict[str, Any]) -> SeenScenes | None:
        """Set the arguments of both envs and try them, so that bad ones fail early. Return the record of scenes."""
        env_id = self.env_name.gym_id
        threads = {"n_threads": 1} if self.args.num_threads == 1 else {}
        self._train_kwargs: dict[str, Any] = threads | with_loaded_policies(env_id, env_kwargs)
        config = self._family.config_class.from_keywords(self._train_kwargs)
        for_validation = with_loaded_policies(env_id, self._eval_env_kwargs_args or {})
        seen_scenes = None
        if isinstance(config, SceneConfig):
            env_kwargs["data"] = config.source()  # The run names its data, since a default can change.
            everything = load_scenes(config.source(), skip_bad=config.skip_bad)
            source = env_kwargs | {"data": everything}
            train, val = training_scenes(source)
            earlier = self._resumed.model.seen_scenes() if self._resumed else None
            if earlier and self._resumed and config.split == self._resumed.model.env_kwargs.get("split"):
                train, val = self._resumed.keep_parts(earlier, train, val, everything)
            if for_validation.keys() & {"data", "split"}:
                val = validation_scenes(source, for_validation)
            seen_scenes = SeenScenes.of(train, val, everything)
            seen_scenes = seen_scenes.union(earlier) if earlier else seen_scenes
            for_validation |= {"data": val, "split": "all"}
            self._train_kwargs |= {"data": train, "split": "all"}
            if self.verbose:
                kind = " and ".join(train.datasets)
                print(f"Learning on {len(train)} {kind} scenes and selecting on {len(val)}.", flush=True)
        kept = {key: value for key, value in self._train_kwargs.items() if key not in self._family.training_arguments}
        self._val_kwargs: dict[str, Any] = kept | for_validation
        task = make_task(env_id, 1, **self._train_kwargs)
        self._is_attacked = getattr(task, "adversary", None) is not None
        self._shares_policy = self._is_attacked and task.adversary.needs_driver  # type: ignore[attr-defined]
        self._episode_steps = task.config.longest_episode()
        try:
            make_task(env_id, 1, **self._val_kwargs)
        except SceneError as error:
            warnings.warn(f"The training scenes serve for validation too. In that part: {error}", stacklevel=2)
            self._val_kwargs["data"] = self._train_kwargs["data"]
        env_kwargs |= self._observation_arguments(task.observation_space)
        return seen_scenes

    def _observation_arguments(self, observation_space: Any) -> dict[str, Any]:
        """Return the arguments that define the observation, such as a goal, and refuse to resume with others.

        The run saves their values, so a later edit of a goal's file cannot change what its models observe.
        """
        arguments: dict[str, Any] = storable(getattr(observation_space, "env_kwargs", {}))
        if self._resumed and arguments:
            earlier = storable(getattr(self._resumed.model.load().observation_space, "env_kwargs", {}))
            if changed := [key for key in earlier if earlier[key] != arguments[key]]:
                raise InputError(f"{self.trained_agent} was trained with another {changed[0]}. Keep it, or train anew.")
        return arguments

    def _preprocess_hyperparams(self, hyperparams: dict[str, Any]) -> Any:
        result = super()._preprocess_hyperparams(hyperparams)
        settings, self.env_wrapper, _, self.vec_env_wrapper = result
        settings.update(merged(settings, self._trial_policy))
        if self._shares_policy and (self.env_wrapper or self.vec_env_wrapper or self.args.vec_env == "subproc"):
            raise InputError(
                "An adversary cannot use the ego's policy behind a wrapper or --vec-env subproc. Use neither."
            )
        if self.args.vec_env == "subproc":
            check_number("With --vec-env subproc, n_envs", self.n_envs, 1, _MAX_PROCESSES, integer=True)
        elif self.env_wrapper:
            check_number("With env_wrapper, n_envs", self.n_envs, 1, _MAX_SINGLE_ENVS, integer=True)
        if self._resumed:
            self._resumed.check_replay_buffer(self.n_envs)
        least = self.n_envs * self._episode_steps
        if (
            "HerReplayBuffer" in str(settings.get("replay_buffer_class"))
            and settings.get("learning_starts", 100) < least
        ):
            raise InputError(f"Hindsight needs whole episodes. Raise learning_starts to {least}, or lower n_envs.")
        with self._naming_settings(), blaming("These settings"):
            self._try_settings(settings)
        return result

    def _preprocess_action_noise(
        self, hyperparams: dict[str, Any], saved_hyperparams: dict[str, Any], env: VecEnv
    ) -> dict[str, Any]:
        if hyperparams.get("noise_type") is None:  # The zoo would pass these keys on to the algorithm, which fails.
            hyperparams = {key: value for key, value in hyperparams.items() if key not in ("noise_type", "noise_std")}
        return super()._preprocess_action_noise(hyperparams, saved_hyperparams, env)

    def _try_settings(self, settings: dict[str, Any]) -> None:
        """Build a small model, so that settings which only SB3 can judge fail before a run folder exists."""
        settings = copy.deepcopy(settings) | ({"buffer_size": 2} if "buffer_size" in settings else {})
        with (
            contextlib.redirect_stdout(None),
            warnings.catch_warnings(action="ignore"),  # The real model gives them.
            contextlib.closing(self._wrapped_envs(min(self.n_envs, 2), eval_env=False, no_log=True)) as env,
        ):
            self.create_model(env, self._preprocess_action_noise(settings, {}, env))

    def create_model(self, env: VecEnv, settings: dict[str, Any], **arguments: Any) -> Any:
        """Return the model. The action space of a resumed one records the arguments that it learns under from here."""
        model = super().create_model(env, settings, **arguments)
        if hasattr(space := env.unwrapped.action_space, "env_kwargs"):
            model.action_space.env_kwargs = space.env_kwargs
        return model

    def create_log_folder(self) -> None:
        """Create the run folder."""
        try:
            super().create_log_folder()
        except OSError as error:
            raise InputError(
                f"{self.save_path}: cannot be created ({error.strerror}). Give another --log-folder."
            ) from error
        if self._run.seen_scenes:
            write_atomically(Path(self.params_path, SEEN_SCENES), self._run.seen_scenes.to_bytes())

    def create_envs(self, n_envs: int, eval_env: bool = False, no_log: bool = False) -> VecEnv:
        """Return the batched env, or the zoo's single envs where a wrapper or `--vec-env subproc` needs them."""
        env = self._wrapped_envs(n_envs, eval_env, no_log)
        n_scenes = len(self._train_kwargs.get("data") or ())
        if not eval_env and isinstance(env.unwrapped, TaskVecEnv) and self.n_timesteps > _STEPS_PER_SCENE * n_scenes:
            env.env_method("preload")  # All scenes will be needed anyway, and this shows progress.
        return env

    def _wrapped_envs(self, n_envs: int, eval_env: bool, no_log: bool) -> VecEnv:
        self.env_kwargs, self.eval_env_kwargs = self._train_kwargs, self._val_kwargs
        if self.env_wrapper is not None or self.args.vec_env == "subproc":
            return super().create_envs(n_envs, eval_env, no_log)
        kwargs = self._val_kwargs if eval_env else self._train_kwargs
        monitor = None if eval_env or no_log else os.path.join(self.save_path, "0.monitor.csv")
        outcomes = [key for key in _MONITORED if key in self._family.reported.values()]
        keywords = tuple(self.monitor_kwargs.get("info_keywords", outcomes))
        env = make_vec_env(
            self.env_name.gym_id, n_envs, self.seed, monitor_file=monitor, info_keywords=keywords, **kwargs
        )
        if self.vec_env_wrapper is not None:
            env = self.vec_env_wrapper(env)
        env = self._maybe_normalize(env, eval_env)
        return env if self.frame_stack is None else VecFrameStack(env, self.frame_stack)

    def _maybe_normalize(self, env: VecEnv, eval_env: bool) -> VecEnv:
        # The zoo would take the statistics of the run's end, even to resume from a checkpoint.
        statistics = self._resumed.model.statistics() if self._resumed else None
        if statistics is None:
            return super()._maybe_normalize(env, eval_env)
        statistics.set_venv(env)
        if eval_env:
            statistics.training = statistics.norm_reward = False
        return statistics

    def create_callbacks(self) -> None:
        """Add the progress bar, checkpoints and validation."""
        folder = Path(self.save_path)
        for callback in self.callbacks:
            if isinstance(callback, AttackSchedule) and self._stage.start:
                callback.ramp = 0  # A model that has finished a training starts at the final chance of an attack.
        if self._shares_policy:
            self.callbacks.append(ShareDriver())
        if self.show_progress or (self.verbose and sys.stdout.isatty()):
            self.callbacks.append(ProgressBarCallback())
        save_freq = self.save_freq if "save_freq" in self._given else max(self.n_timesteps // _CHECKPOINTS, 1)
        if save_freq > 0:
            self.callbacks.append(Checkpoints(save_freq, folder, self._run))
        eval_freq = (
            self.eval_freq if "eval_freq" in self._given else max(self.n_timesteps // _VALIDATIONS, self.eval_freq)
        )
        if eval_freq <= 0 or self.optimize_hyperparameters:
            return
        if self._has_wrappers():
            evaluation = EvalCallback(
                self.create_envs(self.n_eval_envs, eval_env=True),
                callback_on_new_best=SaveBest(folder, self._run),
                n_eval_episodes=self.n_eval_episodes,
                eval_freq=max(eval_freq // self.n_envs, 1),
                log_path=self.save_path,
            )
            self.callbacks.append(evaluation)
            return
        self._validation = self._create_validation(Validation, eval_freq)
        self.callbacks.append(self._validation)

    def _has_wrappers(self) -> bool:
        """Return whether the YAML names wrappers. Our validation cannot apply them, so SB3's evaluation is used."""
        return self.env_wrapper is not None or self.vec_env_wrapper is not None

    def _create_validation(self, kind: type[Validation], every: int) -> Any:
        kwargs = self._val_kwargs
        if not self._is_attacked:
            kwargs = kwargs | dict(self._family.default_attack)
        evaluator = Evaluator(self.env_name.gym_id, **kwargs | ({} if "data" in kwargs else {"max_worlds": _EPISODES}))
        n_scenes = len(evaluator.scenes or ())
        episodes: int | None
        if "eval_episodes" in self._given:
            episodes = self.n_eval_episodes
        elif not n_scenes:
            episodes = _EPISODES
        elif kwargs.get("other_ego_prob") or kwargs.get("mirror_prob"):
            episodes = max(min(_VARIED_EPISODES, 10 * n_scenes), n_scenes)
        else:
            episodes = None
        return kind(evaluator, episodes, self._is_attacked, every, Path(self.save_path), self._run, self.verbose)

    def objective(self, trial: optuna.Trial) -> float:
        """Train with a trial's settings over the YAML's, and return the last model's score on validation."""
        sampled = sample_settings(self.algo, trial, self.n_actions, self.n_envs)
        callbacks = checked_callbacks(self.specified_callbacks)
        if self._shares_policy:
            callbacks.append(ShareDriver())
        with (
            self._trial_validation(trial) as validation,
            contextlib.closing(self.create_envs(self.n_envs, no_log=True)) as env,
        ):
            model = self.create_model(env, merged(copy.deepcopy(self._hyperparams), sampled), seed=self.seed)
            schedule_over(model, self._stage)
            try:
                model.learn(self.n_timesteps, [*callbacks, validation])
            except ValueError as error:
                if not re.search(r"\bnan\b", str(error), re.IGNORECASE):
                    raise
                raise optuna.TrialPruned(f"It diverged: {str(error).splitlines()[0]}") from error
        if validation.is_pruned:
            raise optuna.TrialPruned
        return float(validation.last_mean_reward if self._has_wrappers() else validation.last_score)

    @contextlib.contextmanager
    def _trial_validation(self, trial: optuna.Trial) -> Iterator[Any]:
        """Yield the callback that scores a trial while it trains."""
        every = max(self.n_timesteps // self.n_evaluations, 1)
        if not self._has_wrappers():
            validation = self._create_validation(TrialValidation, every)
            validation.trial = trial
            yield validation
            return
        folder = self.optimization_log_path and os.path.join(self.optimization_log_path, f"trial_{trial.number}")
        with contextlib.closing(self.create_envs(self.n_eval_envs, eval_env=True)) as env:
            yield TrialEvalCallback(
                env,
                trial,
                n_eval_episodes=self.n_eval_episodes,
                eval_freq=max(every // self.n_envs, 1),
                best_model_save_path=folder,
                log_path=folder,
            )

    def learn(self, model: BaseAlgorithm) -> None:
        """Train for the steps that remain. Ctrl-C ends the training, and the model is still saved."""
        assert model.env is not None
        done = model.num_timesteps if self._resumed else 0
        remaining = self._stage.end - done
        schedule_over(model, self._stage)
        # World i gets seed + i, so runs with neighbouring seeds would share all worlds but one.
        model.env.seed(self.seed * 2**32 + done)
        if self._resumed:
            print(f"Resuming at step {done:,}, for {remaining:,} more.")
            if self._validation and (best := self._resumed.best_model()):
                self._validation.consider(best)
            if (
                isinstance(model, OffPolicyAlgorithm)
                and isinstance(model.replay_buffer, HerReplayBuffer)
                and not model.replay_buffer.size()
            ):
                model.learning_starts = done + self.n_envs * self._episode_steps  # It samples only whole episodes.
        board = (
            os.path.join(self.tensorboard_log, Path(self.save_path).name) if self.tensorboard_log else self.save_path
        )
        model.set_logger(configure(board, ["tensorboard", *(["stdout"] if self.verbose > 1 else [])]))
        logging: dict[str, Any] = {} if self.log_interval == -1 else {"log_interval": max(self.log_interval, 0) or None}
        try:
            with self._stop.listening():
                model.learn(remaining, [*self.callbacks, self._stop], reset_num_timesteps=not done, **logging)
        except KeyboardInterrupt:
            self._stop.stopped = True
        finally:
            model.logger.close()
            model.env.close()

    @property
    def was_stopped(self) -> bool:
        """Whether Ctrl-C or SIGTERM ended the training."""
        return self._stop.stopped

    def save_trained_model(self, model: BaseAlgorithm) -> None:
        """Save the final model under the zoo's names."""
        path = Path(self.save_path, f"{self.env_name}.zip")
        save_model(model, path, self._run, Path(self.params_path, STATISTICS))
        if self.save_replay_buffer and hasattr(model, "save_replay_buffer"):
            with replacing(path.with_name(REPLAY_BUFFER)) as temporary:
                model.save_replay_buffer(temporary)
        print(f"Saved {path}")
        if self.was_stopped:
            command = shlex.join(
                ["adv", "train", "--algo", self.algo, "--env", self.env_name, "-i", str(path), "-f", self.log_folder]
            )
            print(f"Stopped at step {model.num_timesteps:,}. Resume with: {command}")
