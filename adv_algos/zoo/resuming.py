"""What `adv train -i` takes over from the model that it resumes."""

import dataclasses
from collections.abc import Mapping
from typing import Any, Self

from adv_algos.common.schedules import Stage
from adv_algos.models.pretrained import VARIANTS, located
from adv_algos.models.runs import BEST_MODEL, SavedModel
from adv_algos.models.seen_scenes import SeenScenes
from adv_algos.models.stored_arguments import check_restored
from adv_algos.models.tasks import task_class
from adv_envs.errors import InputError
from adv_envs.scenes import SceneSet

REPLAY_BUFFER = "replay_buffer.pkl"


@dataclasses.dataclass(frozen=True)
class Resumed:
    """The model to resume.

    Attributes:
        model: The model's file and its run.
        is_pretrained: Whether it ships with the package. Such a model counts as finished, and takes a shipped YAML.
    """

    model: SavedModel
    is_pretrained: bool

    @classmethod
    def find(cls, name: str) -> Self:
        """Open a `.zip`, the latest model of a run folder, or a pretrained model."""
        path = located(name)
        return cls(SavedModel.find(path, latest=True), path is not name)

    @property
    def variant(self) -> str | None:
        """The shipped variant that a pretrained model takes in place of its algorithm's YAML, or None."""
        return VARIANTS.get(self.model.path.parent.name) if self.is_pretrained else None

    def check(self, algo: str) -> None:
        """Refuse a model that cannot go on under this algorithm."""
        self.model.settings()
        self.model.statistics()
        if self.model.path.suffix != ".zip":
            raise InputError(f"{self.model.path}: RL Zoo resumes only from a name that ends in .zip. Rename it.")
        if (trained_with := self.model.arguments.get("algo", algo)) != algo:
            raise InputError(f"{self.model.path} was trained with --algo {trained_with}. Use that.")

    def keeps_settings(self, conf_file: str | None) -> bool:
        """Return whether the run's saved hyperparameters are used, instead of a YAML file's."""
        return "policy" in self.model.config and conf_file is None and not self.is_pretrained

    def hyperparameters(self, changes: Mapping[str, Any]) -> dict[str, Any]:
        """Return the run's hyperparameters, with the changes over them."""
        settings = self.model.config | {"env_kwargs": self.model.env_kwargs} | dict(changes)
        if self.model.settings_folder is None and not isinstance(settings.get("policy_kwargs"), str):
            settings.pop("policy_kwargs", None)  # The record only describes their classes. The model holds them.
        check_restored({key: value for key, value in settings.items() if key != "env_kwargs"})
        return settings

    def env_kwargs(self, written: Mapping[str, Any], env_id: str, conf_file: str | None) -> dict[str, Any]:
        """Return the environment's arguments, given those that the settings have."""
        has_run = self.model.env_id == env_id
        # A model that a script saved has no run, but its action space holds its arguments, unless it is from 0.2.0.
        own = self.model.settings()["action_space"].get("env_kwargs")
        if self.keeps_settings(conf_file) or (not has_run and own is None and conf_file is not None):
            return dict(written)
        # A YAML file cannot change what the model's inputs and outputs mean, also where the model has the defaults.
        written = {key: value for key, value in written.items() if key not in ("layout", "action")}
        if not has_run:
            return dict(own or {}) | written
        if conf_file is None:
            return dict(written) | self.model.env_kwargs
        inherited = task_class(env_id).inherited_arguments  # They define what the model sees and does.
        return {key: value for key, value in self.model.env_kwargs.items() if key in inherited} | dict(written)

    def stage(self, n_timesteps: int) -> Stage:
        """Return the steps over which the schedules run from here."""
        settings = self.model.settings()
        done = settings["num_timesteps"]
        end = done if self.is_pretrained else int(settings["_total_timesteps"])
        return Stage(self.model.arguments.get("schedule_start", 0), end).resumed(done, n_timesteps)

    def keep_parts(
        self, seen: SeenScenes, train: SceneSet, val: SceneSet, everything: SceneSet
    ) -> tuple[SceneSet, SceneSet]:
        """Return the scenes to go on learning on and selecting on; see `SeenScenes.keep_parts`."""
        train, val = seen.keep_parts(train, val, everything)
        if not len(train):
            raise InputError(
                f"{self.model.path}: its run held out all of these training scenes. Give other data, or another "
                "--split to learn on them anyway."
            )
        return train, val

    def best_model(self) -> SavedModel | None:
        """Return the best model of the same run, if it is at hand."""
        path = self.model.path.with_name(BEST_MODEL)
        best = SavedModel.find(path) if self.model.settings_folder and path.is_file() else None
        return best if best and best.settings_folder else None

    def keeps_replay_buffer(self) -> bool:
        """Return whether the run saved its replay buffer, or was asked to save it."""
        asked = self.model.arguments.get("save_replay_buffer", False)
        return bool(asked) or self.model.path.with_name(REPLAY_BUFFER).is_file()

    def check_replay_buffer(self, n_envs: int) -> None:
        """Refuse a number of worlds that the saved buffer has no columns for."""
        path, settings = self.model.path.with_name(REPLAY_BUFFER), self.model.settings()
        has_columns = "replay_buffer_class" in settings or settings.get("n_steps", 1) > 1  # The second is ReSkill's.
        if path.is_file() and has_columns and settings["n_envs"] != n_envs:
            raise InputError(f"{path}: it holds {settings['n_envs']} worlds. Keep n_envs at that, or move this file.")
