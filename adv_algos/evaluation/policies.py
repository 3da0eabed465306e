"""Loading a policy by name or from a file, together with the environment's arguments that it needs."""

import dataclasses
import hashlib
import os
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from adv_algos.models.pretrained import PRETRAINED, located
from adv_algos.models.stored_arguments import check_restored
from adv_algos.models.tasks import is_saved_model, plain_id, task_class
from adv_envs import ENVIRONMENTS
from adv_envs._support.arguments import check_number, suggest
from adv_envs._support.arrays import BoolArray
from adv_envs.acc.config import FOLLOWERS, LEADS
from adv_envs.acc.networks import load_network
from adv_envs.core.driver import Predict
from adv_envs.core.planning.policy import PlannerPolicy
from adv_envs.core.policy import Autopilot, ModelPolicy, Policy, RandomPolicy, as_policy
from adv_envs.core.task import BatchedTask, Observations
from adv_envs.core.user_code import PolicyCall
from adv_envs.errors import InputError
from adv_envs.planners import PLANNERS
from adv_envs.scenes import SceneSet
from adv_envs.scenes.stored_crash import WORLD_ARGUMENTS
from adv_envs.sim.dynamics.specification import Vehicle
from adv_envs.waymo.protocols import crash_settings

if TYPE_CHECKING:
    from adv_algos.models.runs import SavedModel


class _BuiltIn(NamedTuple):
    env_id: str | None  # None if the policy fits several environments.
    description: str


DEFAULT_ENV = "AdvWaymo-v0"
_BUILT_IN = {
    "replay": _BuiltIn(None, "follows the log"),
    "idm": _BuiltIn(None, "the intelligent driver model, along the route or behind the lead"),
    "random": _BuiltIn(None, "uniform random actions"),
    **{name: _BuiltIn("ACCFollower-v0", words) for name, words in FOLLOWERS.items() if name != "idm"},
    **{name: _BuiltIn("AdvACC-v0", words) for name, words in LEADS.items()},
    **{name: _BuiltIn(DEFAULT_ENV, planner.description) for name, planner in PLANNERS.items()},
    "cruise": _BuiltIn("SafeIntersim-v0", "the allowed option nearest 6 m/s"),
}
BUILT_IN_POLICIES = {
    name: f"{env}: {words}" if env else words for name, (env, words) in (*_BUILT_IN.items(), *PRETRAINED.items())
}


@dataclasses.dataclass(frozen=True)
class LoadedPolicy(Policy):
    """A policy, with what is known about where it came from and where it can play.

    Attributes:
        inner: The policy that acts.
        env_kwargs: The arguments that the environment needs for this policy.
        env_id: The environment that the policy was trained on, if that is known.
        run: The model's file and the record of its training, if the policy was loaded from a file.
    """

    inner: Policy
    env_kwargs: dict[str, Any] = dataclasses.field(default_factory=dict)
    env_id: str | None = None
    run: "SavedModel | None" = None

    @property
    def name(self) -> str:  # type: ignore[override]
        """The name that reports and error messages use."""
        return self.inner.name

    @property
    def is_pretrained(self) -> bool:
        """Whether the policy ships with this package."""
        return self.name in PRETRAINED

    @property
    def full_name(self) -> str:
        """A name that is the same in every folder and on every machine. A saved model's is a digest of its file."""
        if self.run is None or self.is_pretrained:
            return self.name
        return hashlib.sha256(self.run.path.read_bytes()).hexdigest()

    def predict(self, observations: Observations, state: Any, episode_start: BoolArray) -> tuple[Any, Any]:
        """Return the actions, and the state for the next call."""
        return self.inner.predict(observations, state, episode_start)

    def on(self, task: BatchedTask) -> Policy:
        """Return the inner policy, prepared to play a task."""
        return self.inner.on(task)

    def checked_predict(self, task: BatchedTask) -> Predict:
        """Return the inner policy's checked `predict` for a task."""
        return self.inner.checked_predict(task)

    def setting(
        self, env_id: str | None, env_kwargs: Mapping[str, Any], scenes: SceneSet | None = None
    ) -> tuple[str, dict[str, Any]]:
        """Return the environment to play and its arguments. The given arguments override those of the policy.

        The policy keeps the world of its run, unless all the `scenes` are stored failures. Those play in the world
        where they were found. If this policy crashed in them, it also gets the layout and the shield that it had then.
        """
        env_id = plain_id(env_id or self.env_id or DEFAULT_ENV)
        fields = {field.name for field in dataclasses.fields(task_class(env_id).config_class)}
        if self.env_id not in (None, env_id) or not self.env_kwargs.keys() <= fields:
            remedy = f"Give --env {self.env_id}" if self.env_id else "See adv list"
            raise InputError(f"The policy {self.name!r} is not one for {env_id}. {remedy}.")
        if env_kwargs.get("autopilot") not in (None, self.env_kwargs.get("autopilot")):
            autopilot = env_kwargs["autopilot"]
            raise InputError(f"autopilot={autopilot!r} would drive in place of {self.name!r}. Give it as the policy.")
        defaults = self.env_kwargs | (self._stored_arguments(scenes) if env_id == DEFAULT_ENV else {})
        check_restored({key: value for key, value in defaults.items() if key not in env_kwargs})
        if "shield" in env_kwargs and env_kwargs["shield"] != defaults.get("shield"):
            defaults.pop("shield_kwargs", None)
        return env_id, defaults | dict(env_kwargs)

    def _stored_arguments(self, scenes: SceneSet | None) -> dict[str, Any]:
        """Return the arguments that the policy or its run states, or that the scenes do if they are all failures."""
        settings = list(crash_settings(scenes)) if scenes else [None]
        first = settings[0]
        if first is None or None in settings:
            if isinstance(self.inner, PlannerPolicy) and (vehicle := self.inner.vehicle):
                return {"vehicle": vehicle.to_dict() if isinstance(vehicle, Vehicle) else vehicle}
            trained_with = self.run.env_kwargs if self.run else {}
            return {name: trained_with[name] for name in WORLD_ARGUMENTS if name in trained_with}
        crashed_in_them = len(settings) == 1 and first.policy in (self.name, self.full_name)
        return first.policy_arguments if crashed_in_them else {}


def load_policy(policy: Any, *, seed: int = 0, deterministic: bool = True, device: str = "cpu") -> LoadedPolicy:
    """Return a policy that has SB3's `predict`, and that `Evaluator` can score.

    Args:
        policy: A built-in or pretrained name, a run folder, a model's `.zip`, a network's `.npz`, "module:name", a
            planner, an SB3 model, an object with SB3's `predict`, or a function from a batch of observations to a
            batch of actions. A class is built without arguments.
        seed: The seed of the random policy.
        deterministic: Whether a model gives its likeliest action.
        device: The torch device on which a saved model runs.
    """
    check_number("seed", seed, 0, integer=True)
    if not isinstance(policy, str | os.PathLike):
        return _with_requirements(as_policy(policy, deterministic=deterministic))
    name = os.fspath(policy)
    if policy == "random":
        return LoadedPolicy(RandomPolicy(np.random.default_rng(seed)))
    if policy in PLANNERS and not is_saved_model(name):
        return _with_requirements(as_policy(PLANNERS[name].source, name=name))
    if policy in ("replay", "idm") or (policy in _BUILT_IN and not is_saved_model(name)):
        return LoadedPolicy(Autopilot(name), {"autopilot": name}, _BUILT_IN[name].env_id)
    if located(policy) is not policy:
        return _from_file(os.fspath(located(policy)), deterministic, device, name)
    if os.path.isfile(name) and name.lower().endswith(".npz"):
        return LoadedPolicy(as_policy(load_network(name), name=name))
    if os.path.exists(name):
        return _from_file(name, deterministic, device)
    if re.fullmatch(r"[\w.]+:[\w.]+", name):
        return _with_requirements(as_policy(name, deterministic=deterministic))
    raise InputError(
        f"The policy {name!r} is not a run folder, a .zip, module:callable or a built-in name. "
        f"{suggest(name, BUILT_IN_POLICIES)}"
    )


def _from_file(path: str, deterministic: bool, device: str, name: str | None = None) -> LoadedPolicy:
    """Load a model's `.zip` or a run folder. Without a `name`, the policy is named after the model's file."""
    from adv_algos.models.runs import SavedModel  # This imports torch, which the other policies do not need.

    saved = SavedModel.find(path)
    env_id = saved.arguments.get("env") if saved.arguments.get("env") in ENVIRONMENTS else None
    inherited = task_class(env_id or DEFAULT_ENV).inherited_arguments
    env_kwargs = {key: value for key, value in saved.env_kwargs.items() if key in inherited}
    with PolicyCall(f"The policy {path!r}", " on loading"):
        policy = saved.policy(deterministic, device)
    policy = dataclasses.replace(policy, name=name or policy.name)
    return LoadedPolicy(policy, env_kwargs | policy.env_kwargs, policy.env_id or env_id, saved)


def _with_requirements(policy: Policy) -> LoadedPolicy:
    if isinstance(policy, LoadedPolicy):
        return policy
    if isinstance(policy, ModelPolicy):
        return LoadedPolicy(policy, policy.env_kwargs, policy.env_id)
    if isinstance(policy, Autopilot):
        return LoadedPolicy(policy, {"autopilot": policy.name})
    if isinstance(policy, PlannerPolicy):
        return LoadedPolicy(policy, env_id=DEFAULT_ENV)
    return LoadedPolicy(policy)
