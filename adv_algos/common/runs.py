"""Saved models and RL Zoo's run folders. They hold pickles: open only those you trust."""

import dataclasses
import io
import json
import os
import pickle
import re
import zipfile
from pathlib import Path
from typing import Any

import yaml
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.vec_env import VecNormalize

from adv_algos.common.algorithms import algorithm_class, algorithm_names
from adv_algos.common.predictor import ModelPredictor
from adv_envs.errors import InputError, MissingPathError
from adv_envs.files import write_atomically

BEST_MODEL = "best_model.zip"
# For a model outside a run folder: a setting that only this algorithm saves, the most specific first.
# Our own algorithms save their `algo_name`.
_TELLTALES = {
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
    """A model file, and what its run folder says about it.

    Attributes:
        path: The `.zip`.
        config: The run's hyperparameters. Empty outside a run folder.
        arguments: The run's command-line arguments. Likewise.
    """

    path: Path
    config: dict[str, Any]
    arguments: dict[str, Any]

    @classmethod
    def find(cls, path: str | os.PathLike[str]) -> "SavedModel":
        """Open a `.zip` or a run folder. Of a folder take the best model, or else the final one or last checkpoint."""
        path = Path(path)
        if not path.exists():
            raise MissingPathError(f"{path}: no such model or run folder. Check the path.")
        folder = path if path.is_dir() else path.parent
        settings = next(
            (file.parent for file in sorted(folder.glob("*/config.yml")) if (file.parent / "args.yml").exists()), None
        )
        if path.is_dir():
            checkpoints = sorted(folder.glob("rl_model_*_steps.zip"), key=lambda file: (len(file.name), file.name))
            choices = [
                folder / BEST_MODEL,
                *([folder / f"{settings.name}.zip"] if settings else []),
                *checkpoints[::-1],
            ]
            found = next((file for file in choices if file.is_file()), None)
            if found is None:
                raise InputError(
                    f"{path}: this folder holds no model. Give a run folder such as logs/ppo/AdvWaymo-v0_1."
                )
            path = found
        if settings is None:
            return cls(path, {}, {})
        return cls(path, _read_yaml(settings / "config.yml"), _read_yaml(settings / "args.yml"))

    @property
    def env_kwargs(self) -> dict[str, Any]:
        """The arguments of the training environment."""
        return {**(self.arguments.get("env_kwargs") or {}), **(self.config.get("env_kwargs") or {})}

    def settings(self) -> dict[str, Any]:
        """Return the model's attributes as SB3 stored them, without unpickling any."""
        try:
            with zipfile.ZipFile(self.path) as archive:
                return dict(json.loads(archive.read("data")))
        except (zipfile.BadZipFile, KeyError, ValueError, OSError) as error:
            raise InputError(
                f"{self.path}: not a whole Stable-Baselines3 model ({error}). Give a saved .zip."
            ) from error

    def load(self, device: str = "cpu") -> BaseAlgorithm:
        """Return the model, ready to predict."""
        settings = self.settings()
        telling = (name for key, name in _TELLTALES.items() if key in settings)
        masked = "maskable" in settings.get("policy_class", {}).get("__module__", "") and "maskable_ppo"
        algo = self.arguments.get("algo") or settings.get("algo_name") or masked or next(telling, None)
        if algo not in algorithm_names():
            raise InputError(f"{self.path}: its algorithm is unknown. Load it yourself and pass the model in Python.")
        # Predicting needs no replay buffer. An empty one would take a gigabyte, and a hindsight one needs the env.
        no_buffer: dict[str, Any] = {"buffer_size": 1, "replay_buffer_class": None, "replay_buffer_kwargs": {}}
        return algorithm_class(algo).load(self.path, device=device, custom_objects=no_buffer)

    def predictor(self, deterministic: bool = True, device: str = "cpu") -> ModelPredictor:
        """Return the model behind its normalisation and frame stack."""
        for key in ("env_wrapper", "vec_env_wrapper"):
            if self.config.get(key):
                raise InputError(
                    f"{self.path} was trained behind {key}, which is not applied here. Wrap it in a callable."
                )
        return ModelPredictor(str(self.path), self.load(device), self.normalizer(), deterministic)

    def statistics_path(self) -> Path | None:
        """Return the file of the model's `VecNormalize` statistics, if it has one."""
        choices = [statistics_beside(self.path), *sorted(self.path.parent.glob("*/vecnormalize.pkl"))]
        return next((file for file in choices[: None if self.config else 1] if file.is_file()), None)

    def normalizer(self) -> VecNormalize | None:
        """Return the statistics that the model's observations were scaled with, if any."""
        path = self.statistics_path()
        if path is None:
            if self.config.get("normalize") is True:
                raise InputError(
                    f"{self.path}: it was trained with normalize, but vecnormalize.pkl is gone. Restore it."
                )
            return None
        statistics: VecNormalize = pickle.loads(path.read_bytes())
        return statistics if statistics.norm_obs else None


def statistics_beside(model_path: Path) -> Path:
    """Return where one model's own statistics lie. For a checkpoint it is SB3's name."""
    stem = re.sub(r"^rl_model_", "rl_model_vecnormalize_", model_path.stem)
    return model_path.with_name(f"{stem}.pkl" if stem != model_path.stem else f"{stem}_vecnormalize.pkl")


def save_model(model: BaseAlgorithm, path: Path, statistics: Path | None = None) -> None:
    """Save a model and its `VecNormalize` statistics. An interruption leaves the old files whole."""
    if (normalizer := model.get_vec_normalize_env()) is not None:
        write_atomically(statistics or statistics_beside(path), pickle.dumps(normalizer))
    buffer = io.BytesIO()
    model.save(buffer)
    write_atomically(path, buffer.getvalue())


def _read_yaml(path: Path) -> dict[str, Any]:
    try:
        return dict(yaml.load(path.read_text(), Loader=yaml.UnsafeLoader))  # The zoo writes Python objects.
    except (yaml.YAMLError, TypeError, ValueError) as error:
        raise InputError(f"{path}: this run's settings are damaged ({error}). Restore the file.") from error
