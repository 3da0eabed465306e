"""Saved models and RL Zoo's run folders. They hold pickles: open only those you trust."""

import dataclasses
import json
import os
import pickle
import warnings
import zipfile
from pathlib import Path
from typing import Any

import yaml
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.vec_env import VecNormalize

from adv_algos.models.algorithms import algorithm_class, algorithm_names
from adv_algos.models.last_observations import were_normalised
from adv_algos.models.model_files import RUN, RUN_VERSION, SEEN_SCENES, STATISTICS, statistics_beside
from adv_algos.models.rebuilt_scenes import rebuild_seen_scenes
from adv_algos.models.seen_scenes import SeenScenes
from adv_algos.models.tasks import has_scenes
from adv_envs import ENVIRONMENTS
from adv_envs.core.policy import ModelPolicy
from adv_envs.errors import InputError, MissingPathError
from adv_envs.scenes.loading import DEFAULT_DATA_OF_0_2

BEST_MODEL = "best_model.zip"
# A model outside a run folder is recognised by a setting that only its algorithm saves. The most specific comes first.
# This package's algorithms save their `algo_name` instead.
_DISTINCTIVE_SETTINGS = {
    "_last_lstm_states": "ppo_lstm",
    "clip_range": "ppo",
    "cg_max_steps": "trpo",
    "gae_lambda": "a2c",
    "top_quantiles_to_drop_per_net": "tqc",
    "target_update_interval": "sac",
    "target_policy_noise": "td3",
    "target_entropy": "crossq",
    "n_delta": "ars",
}


@dataclasses.dataclass(frozen=True)
class SavedModel:
    """A model file, and what its run folder or else the file itself says about it.

    Attributes:
        path: The `.zip`.
        config: The run's hyperparameters. They are empty for a lone model that `adv train` did not write.
        arguments: The run's command-line arguments. A lone model has only a few, such as "algo" and "env".
        settings_folder: The folder of the run's `config.yml`, or None for a model that has left its run.
    """

    path: Path
    config: dict[str, Any]
    arguments: dict[str, Any]
    settings_folder: Path | None = None

    @classmethod
    def find(cls, path: str | os.PathLike[str], *, latest: bool = False) -> "SavedModel":
        """Open a `.zip` or a run folder.

        From a folder, take the best model, or else the final one or the last checkpoint. With `latest`, the best
        model is the last choice.
        """
        path = Path(path)
        if not path.exists():
            raise MissingPathError(f"{path}: no such model or run folder. Check the path.")
        folder = path if path.is_dir() else path.parent
        settings = next(
            (file.parent for file in sorted(folder.glob("*/config.yml")) if (file.parent / "args.yml").exists()), None
        )
        if path.is_dir():
            checkpoints = sorted(folder.glob("rl_model_*_steps.zip"), key=lambda file: (len(file.name), file.name))
            newest_first = checkpoints[::-1]
            if settings:
                newest_first.insert(0, folder / f"{settings.name}.zip")
            choices = [*newest_first, folder / BEST_MODEL] if latest else [folder / BEST_MODEL, *newest_first]
            found = next((file for file in choices if file.is_file()), None)
            if found is None:
                raise InputError(
                    f"{path}: this folder holds no model. Give a run folder such as logs/ppo/AdvWaymo-v0_1."
                )
            path = found
        alone = cls(path, *_read_record(path))
        if settings is None:
            return alone
        arguments = _read_yaml(settings / "args.yml")
        if alone.arguments and alone.arguments.get("run_id") != arguments.get("run_id"):
            return alone  # It was copied into the folder of another run.
        return cls(path, _read_yaml(settings / "config.yml"), arguments, settings)

    @property
    def env_id(self) -> str | None:
        """The training environment, if it is known and one of ours."""
        env_id = str(self.arguments.get("env")).rpartition(":")[2]
        return env_id if env_id in ENVIRONMENTS else None

    @property
    def env_kwargs(self) -> dict[str, Any]:
        """The arguments of the training environment. The paths in `data` are absolute."""
        stored = {**(self.arguments.get("env_kwargs") or {}), **(self.config.get("env_kwargs") or {})}
        if self.env_id == "AdvWaymo-v0" and stored.get("data") is None:  # A run of 0.2.0, or of the plain zoo.
            stored["data"] = self.settings()["action_space"].get("default_data", DEFAULT_DATA_OF_0_2)
        return self._with_absolute_data(stored)

    def settings(self) -> dict[str, Any]:
        """Return the model's attributes as SB3 stored them, without unpickling any."""
        try:
            with zipfile.ZipFile(self.path) as archive:
                return dict(json.loads(archive.read("data")))
        except (zipfile.BadZipFile, KeyError, ValueError, OSError) as error:
            raise InputError(
                f"{self.path}: not a whole Stable-Baselines3 model ({error}). Give a saved .zip."
            ) from error

    def algo(self) -> str:
        """Return the name of the model's algorithm."""
        settings = self.settings()
        candidates = (name for key, name in _DISTINCTIVE_SETTINGS.items() if key in settings)
        masked = "maskable" in settings.get("policy_class", {}).get("__module__", "") and "maskable_ppo"
        algo = self.arguments.get("algo") or settings.get("algo_name") or masked or next(candidates, None)
        if algo not in algorithm_names():
            raise InputError(f"{self.path}: its algorithm is unknown. Load it yourself and pass the model in Python.")
        return str(algo)

    def load(self, device: str = "cpu") -> BaseAlgorithm:
        """Return the model, ready to predict."""
        # Predicting needs no replay buffer. An empty one would take a gigabyte, and a hindsight one needs the env.
        no_buffer: dict[str, Any] = {"buffer_size": 1, "replay_buffer_class": None, "replay_buffer_kwargs": {}}
        return algorithm_class(self.algo()).load(self.path, device=device, custom_objects=no_buffer)

    def policy(self, deterministic: bool = True, device: str = "cpu") -> ModelPolicy:
        """Return the model as a policy, behind its normalisation and frame stack."""
        for key in ("env_wrapper", "vec_env_wrapper"):
            if self.config.get(key):
                raise InputError(
                    f"{self.path} was trained behind {key}, which is not applied here. Wrap it in a callable."
                )
        return ModelPolicy(str(self.path), self.load(device), self.normalizer(), deterministic)

    def statistics(self) -> VecNormalize | None:
        """Return the `VecNormalize` that the model learned behind, if any. Refuse a model that needs a lost one."""
        if _member(self.path, RUN) is not None:
            source, content = self.path, _member(self.path, STATISTICS)
        else:
            choices = [statistics_beside(self.path)]
            if self.settings_folder:
                choices.append(self.settings_folder / STATISTICS)
            source = next((file for file in choices if file.is_file()), choices[-1])
            content = source.read_bytes() if source.is_file() else None
        if content is None:
            self._check_needs_no_statistics(source)
            return None
        try:
            statistics: VecNormalize = pickle.loads(content)
        except (pickle.UnpicklingError, EOFError) as error:
            raise InputError(f"{source}: the normalisation statistics are damaged ({error}). Restore them.") from error
        return statistics

    def normalizer(self) -> VecNormalize | None:
        """Return the statistics that the model's observations were scaled with, if any."""
        statistics = self.statistics()
        return statistics if statistics is not None and statistics.norm_obs else None

    def _check_needs_no_statistics(self, place: Path) -> None:
        if self.config.keys() & {"normalize", "policy"}:
            normalised = _normalises_observations(self.config.get("normalize"))
        else:
            normalised = were_normalised(self.settings())
        if normalised:
            raise InputError(
                f"{self.path}: it was trained with normalize, but vecnormalize.pkl is gone. Use the model in its "
                f"whole run folder, or restore that file as {place}."
            )

    def seen_scenes(self) -> SeenScenes | None:
        """Return the record of the scenes that the model trained or was selected on, also in the runs that it resumed.

        If the run kept no record, one is rebuilt from its `data` and `split`. The result is None if the task has no
        scenes or the run is unknown. It is also None, with a warning, if the run's data is gone.
        """
        if recorded := self._recorded_scenes():
            return recorded
        if self.env_id is None or not has_scenes(self.env_id):
            return None
        try:
            with warnings.catch_warnings(action="ignore"):  # The run showed these warnings when it began.
                return self._rebuild_seen_scenes(self.env_id, {self.path.resolve()})
        except InputError as error:
            warnings.warn(f"{self.path}: the scenes that it trained on are unknown. Its data: {error}", stacklevel=2)
            return None

    def _recorded_scenes(self) -> SeenScenes | None:
        if (content := _member(self.path, SEEN_SCENES)) is not None:
            return SeenScenes.from_bytes(content, self.path)
        if self.settings_folder and (file := self.settings_folder / SEEN_SCENES).is_file():
            return SeenScenes.from_bytes(file.read_bytes(), file)  # A user's callback saved this model.
        return None

    def _rebuild_seen_scenes(self, env_id: str, visited: set[Path]) -> SeenScenes:
        eval_env_kwargs = self._with_absolute_data(self.arguments.get("eval_env_kwargs") or {})
        started = self.settings().get("start_time", 0) / 1e9
        seen = rebuild_seen_scenes(env_id, self.env_kwargs, eval_env_kwargs, started)
        if not self.arguments.get("trained_agent"):
            return seen
        resumed = Path(self._absolute(self.arguments["trained_agent"])).resolve()
        if resumed in visited or not resumed.is_file() or (earlier := SavedModel.find(resumed)).env_id != env_id:
            return seen
        return seen.union(earlier._recorded_scenes() or earlier._rebuild_seen_scenes(env_id, visited | {resumed}))

    def _with_absolute_data(self, env_kwargs: dict[str, Any]) -> dict[str, Any]:
        return {key: self._absolute(value) if key == "data" else value for key, value in env_kwargs.items()}

    def _absolute(self, path: Any) -> Any:
        """Return a path as the run was given it, made absolute. The log folder tells where the run was started."""
        if isinstance(path, list | tuple):
            return [self._absolute(item) for item in path]
        if self.settings_folder is None or "log_folder" not in self.arguments or not isinstance(path, str | Path):
            return path
        levels = len(Path(self.arguments["log_folder"]).parts) + 3  # The log folder holds <algo>/<run>/<env>.
        start = Path(os.path.abspath(self.settings_folder.joinpath(*[".."] * levels)))
        return os.path.abspath(start / path) if (start / path).exists() else path


def _normalises_observations(normalize: Any) -> bool:
    """Read the zoo's key `normalize`: a flag, the arguments of `VecNormalize`, or those as Python."""
    if isinstance(normalize, str):
        normalize = eval(normalize)  # The zoo did the same when it trained.
    return bool(normalize.get("norm_obs", True) if isinstance(normalize, dict) else normalize)


def _member(path: Path, name: str) -> bytes | None:
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.read(name) if name in archive.namelist() else None
    except (zipfile.BadZipFile, OSError) as error:
        raise InputError(f"{path}: not a whole Stable-Baselines3 model ({error}). Give a saved .zip.") from error


def _read_record(path: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the hyperparameters and the arguments that a model carries."""
    if (content := _member(path, RUN)) is None:
        return {}, {}
    record = json.loads(content)
    if record["version"] != RUN_VERSION:
        raise InputError(f"{path}: its {RUN} has the unknown version {record['version']}. Upgrade adv-drive.")
    return record["config"], record["arguments"]


def _read_yaml(path: Path) -> dict[str, Any]:
    try:
        return dict(yaml.load(path.read_bytes(), Loader=yaml.UnsafeLoader))  # The zoo writes Python objects.
    except (yaml.YAMLError, TypeError, ValueError) as error:
        raise InputError(f"{path}: this run's settings are damaged ({error}). Restore the file.") from error
