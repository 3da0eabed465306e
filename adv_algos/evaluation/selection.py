"""Choosing the scenes that a policy is scored on.

By default they are its run's data, without the scenes that the run saw and those that cannot test a policy.
"""

import dataclasses
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from tqdm import tqdm

from adv_algos.evaluation.policies import LoadedPolicy
from adv_algos.models.stored_arguments import check_restored
from adv_algos.models.tasks import has_scenes, task_class, with_loaded_policies
from adv_envs.analysis.screening import LEAST_STEPS
from adv_envs.core.config import SceneConfig
from adv_envs.core.task import BatchedTask
from adv_envs.errors import InputError, MissingPathError, SceneError
from adv_envs.scenes import SceneSet
from adv_envs.scenes.loading import drivable_split

SCENE_ARGUMENTS = ("data", "split", "skip_bad")
_SPLITS_WITH_SEEN = ("train", "val", "all")
_MAX_NAMED = 5


@dataclasses.dataclass(frozen=True)
class Untestable:
    """A scene that says nothing about a policy. `scene` is its index in the split."""

    scene: int
    id: str
    reason: str


@dataclasses.dataclass(frozen=True)
class LeftOut:
    """The scenes of a split that were not played.

    Attributes:
        seen: How many scenes the policy's run trained or was selected on.
        untestable: The scenes that cannot test a policy.
    """

    seen: int = 0
    untestable: tuple[Untestable, ...] = ()

    @classmethod
    def from_json(cls, record: Mapping[str, Any]) -> "LeftOut":
        """Read the record that `dataclasses.asdict` made of an instance."""
        return cls(record["seen"], tuple(Untestable(**scene) for scene in record["untestable"]))

    def sentences(self) -> list[str]:
        """Return the lines that tell a reader of the results which scenes are missing."""
        lines = []
        if self.seen:
            lines.append(f"Left out {self.seen} scenes that the run trained or was selected on.")
        if self.untestable:
            lines.append(f"Left out {len(self.untestable)} scenes that cannot test a policy:")
            lines += [f"  {scene.id}: {scene.reason}" for scene in self.untestable[:_MAX_NAMED]]
        if len(self.untestable) > _MAX_NAMED:
            lines.append("  ... (--json lists all)")
        return lines


@dataclasses.dataclass(frozen=True)
class Selection:
    """The environment, the arguments and the scenes that some policies are scored with.

    Attributes:
        env_id: The environment.
        env_kwargs: The environment's arguments for each policy, without the `SCENE_ARGUMENTS`.
        source: The `SCENE_ARGUMENTS` that were given, or taken from the first policy's run. It always has `data`.
        split: The scenes that `source` names, or None for an environment without scenes.
        indices: The indices in `split` of the scenes to play.
        left_out: The scenes of `split` that are not played.
        world: The arguments that all the policies share, from the task's `world_arguments`, or None.
    """

    env_id: str
    env_kwargs: list[dict[str, Any]]
    source: dict[str, Any] = dataclasses.field(default_factory=dict)
    split: SceneSet | None = None
    indices: Sequence[int] = ()
    left_out: LeftOut = LeftOut()
    world: dict[str, Any] | None = None


def select(
    policies: Sequence[LoadedPolicy], env_id: str | None, given: Mapping[str, Any], for_gate: bool = False
) -> Selection:
    """Return what some policies are to play. The first policy decides the data and the world.

    Args:
        policies: The policies to score or compare.
        env_id: The environment, or None for that of the first policy.
        given: The environment's arguments that the user gave.
        for_gate: Whether the result decides if a check passes. If it does not, and all recordings fail by themselves,
            `replay` still plays them, to show how they fail.
    """
    first = policies[0]
    env_id, env_kwargs = first.setting(env_id, given)
    if not has_scenes(env_id):
        return Selection(env_id, [policy.setting(env_id, given)[1] for policy in policies])
    source = _scene_arguments(first, given)
    task_type = task_class(env_id)
    config_class: Any = task_type.config_class
    config = config_class.from_keywords(with_loaded_policies(env_id, env_kwargs | source))
    source["data"] = config.source()  # A report names its data, since a default can change.
    split = _load_split(config, first, given)
    unseen = _unseen(split, policies, given)
    others = {name: value for name, value in given.items() if name not in SCENE_ARGUMENTS}
    settings = [policy.setting(env_id, others, split)[1] for policy in policies]
    world = task_type.world_arguments(settings[0], split)
    testable, untestable = screen(task_type, split, unseen)
    if not testable and settings[0].get("autopilot") == "replay" and not for_gate:
        testable = [index for index in unseen if split.entries[index].shape[1] >= LEAST_STEPS]
        if testable:
            warnings.warn("Every recording fails by itself, so only replay can be scored on them.", stacklevel=2)
            untestable = tuple(scene for scene in untestable if split.entries[scene.scene].shape[1] < LEAST_STEPS)
    if not testable:
        raise SceneError(
            f"None of the {len(unseen)} scenes can test a policy. Of {untestable[0].id!r}, {untestable[0].reason}. "
            "Give scenes in which the recorded ego drives for at least 2 s, on the road and clear of everybody."
        )
    left_out = LeftOut(len(split) - len(unseen), untestable)
    settings = [arguments | (world or {}) for arguments in settings]
    return Selection(env_id, settings, source, split, testable, left_out, world)


def _scene_arguments(policy: LoadedPolicy, given: Mapping[str, Any]) -> dict[str, Any]:
    chosen = {name: given[name] for name in SCENE_ARGUMENTS if name in given}
    if "data" in chosen or policy.run is None or policy.is_pretrained:
        return chosen
    stored = {name: value for name, value in policy.run.env_kwargs.items() if name in ("data", "skip_bad")}
    check_restored(stored)
    return stored | chosen


def _load_split(config: SceneConfig, policy: LoadedPolicy, given: Mapping[str, Any]) -> SceneSet:
    try:
        return drivable_split(config.source(), config.split, config.skip_bad)
    except MissingPathError as error:
        if "data" in given:
            raise
        raise InputError(f"{policy.name}: its run's data is not at {config.data}. Give --data.") from error


def _unseen(scenes: SceneSet, policies: Sequence[LoadedPolicy], given: Mapping[str, Any]) -> list[int]:
    """Return the indices of the scenes that no policy's run saw, or all indices if the user's `split` asks for that."""
    indices = list(range(len(scenes)))
    if given.get("split") in _SPLITS_WITH_SEEN:
        return indices
    for policy in policies:
        if policy.run is None or (policy.is_pretrained and "data" in given):
            continue
        if seen := policy.run.seen_scenes():
            indices = [index for index in indices if not seen.contains(scenes.entries[index])]
        if not indices:
            raise SceneError(
                f"The run of {policy.name} trained or was selected on all {len(scenes)} scenes, so they cannot test "
                "it. Give other --data, or --split all to score it on them all the same."
            )
    return indices


def screen(
    task_type: type[BatchedTask], scenes: SceneSet, indices: Sequence[int]
) -> tuple[list[int], tuple[Untestable, ...]]:
    """Return the indices of the scenes that can test a policy, and a record of each scene that cannot."""
    testable, untestable = [], []
    for index in tqdm(indices, desc="Checking scenes", unit="scene", delay=1, leave=False, disable=None):
        if reason := task_type.why_untestable(scenes, index):
            untestable.append(Untestable(index, scenes.entries[index].id, reason))
        else:
            testable.append(index)
    return testable, tuple(untestable)
