"""The batched tasks behind `AdvACC-v0` and `ACCFollower-v0`: one model, with the agent in either car."""

import functools
import os
from collections.abc import Mapping, Sequence
from importlib import resources
from types import MappingProxyType
from typing import Any, ClassVar

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike, NDArray

from adv_envs._support.arguments import check_choice
from adv_envs._support.arrays import BoolArray, FloatArray, IntArray, Records
from adv_envs._support.threads import default_threads, run_parallel
from adv_envs.acc import stepping
from adv_envs.acc.config import FOLLOWERS, LEADS, ACCConfig, AdvACCConfig, FollowerConfig
from adv_envs.acc.networks import N_INPUTS, Network, PackedNetworks, load_network
from adv_envs.acc.rewards import REWARDS
from adv_envs.acc.vehicle import DT
from adv_envs.core.episodes import EpisodicTask
from adv_envs.core.policy import policy_in_env
from adv_envs.core.task import Columns
from adv_envs.errors import InputError, PolicyError

_CLASSICAL = {"idm": stepping.IDM, "ctg": stepping.TIME_GAP, "ideal": stepping.IDEAL}
_LEAD_CODES = dict(zip(LEADS, (stepping.NATURALISTIC, stepping.RANDOM, stepping.SCRIPTED), strict=True))
_CAGES = np.array(["", "headway", "time to collision"], object)
_STEADY = np.array([0, 2, 25, 0], np.float32)
MAX_TICKS, _RANDOM_START_TICKS = 7500, 1500


def observation_space() -> spaces.Box:
    """Return the space of (lead's speed - follower's speed, headway, speed, acceleration), in SI units."""
    return spaces.Box(*np.array([(-70, -1, 0, -10), (70, 20_000, 70, 10)], np.float32))


@functools.cache
def _shipped(name: str) -> Any:
    with resources.as_file(resources.files("adv_envs.acc") / "followers" / f"{name}.npz") as path:
        return load_network(path)


def resolve(argument: str, policy: Any, names: Mapping[str, str]) -> Any:
    """Return the network for a file or the name of a shipped one. Any other policy is returned as it is."""
    if isinstance(policy, str) and policy in names:
        return policy if policy in _CLASSICAL or policy in LEADS else _shipped(policy)
    if isinstance(policy, os.PathLike) or (isinstance(policy, str) and policy.lower().endswith(".npz")):
        return load_network(policy)
    if policy is None or (isinstance(policy, str) and ":" not in policy):
        check_choice(argument, policy, names)
    return policy


def _rules_of(config: ACCConfig, reward: str, follower_code: int) -> Records:
    """Return the config as the one RULES record that the kernels read."""
    longest = _RANDOM_START_TICKS if config.random_starts else MAX_TICKS
    rules = np.zeros(1, stepping.RULES)
    rules["slowest"], rules["fastest"] = config.lead_speeds
    rules["braking"], rules["acceleration"] = -config.lead_accelerations[0], config.lead_accelerations[1]
    rules["least_friction"], rules["most_friction"] = config.frictions
    rules["speeding_time"], rules["braking_time"] = config.script
    rules["least_start_headway"], rules["most_start_headway"] = config.start_headways
    rules["follower"] = follower_code
    rules["reward"] = REWARDS.index(reward)
    rules["max_ticks"] = min(longest, config.step_limit(longest) * config.action_repeat)
    rules["lead_repeat"] = 1
    rules["feasible_lead"] = config.feasible_lead
    rules["caged"] = config.caged
    rules["random_starts"] = config.random_starts
    return rules


class ACCTask(EpisodicTask):
    """N worlds, each with a lead and a follower. The argument `follower` is None where the agent drives that car."""

    inherited_arguments: ClassVar[Sequence[str]] = (
        "lead_speeds",
        "lead_accelerations",
        "frictions",
        "feasible_lead",
        "caged",
    )
    training_arguments: ClassVar[Sequence[str]] = ("random_starts",)
    _agent_is_lead: ClassVar[bool]

    def __init__(self, n_worlds: int, config: ACCConfig, reward: str, follower: Any) -> None:
        super().__init__(n_worlds, config, stepping.WORLD)
        self.observation_space, self.action_space = observation_space(), spaces.Box(-1.0, 1.0, (1,), np.float32)
        self.steps_per_frame = max(1, 25 // config.action_repeat)
        self._n_threads = config.n_threads or default_threads(n_worlds // 16)  # A step costs little, so use fewer.
        self._known_networks: list[Network] = []
        self._follower_policy = None  # A follower that the kernel cannot run is asked before each tick.
        self._follower_state: Any = None
        follower_code = stepping.GIVEN
        if isinstance(follower, Network):
            self._known_networks.append(follower)
            follower_code = 0
        elif isinstance(follower, str) and follower in _CLASSICAL:
            follower_code = _CLASSICAL[follower]
        elif follower is not None:
            self._follower_policy = policy_in_env("follower", follower, 1)
        self._rules = _rules_of(config, reward, follower_code)
        n_recorded = self._rules["max_ticks"][0] + 1 if config.record else 0
        self._traces = np.zeros((n_worlds, n_recorded, len(stepping.TRACE)), np.float32)
        self._use_leads([None])

    def _use_leads(self, leads: Sequence[Any]) -> None:
        """Draw each episode's lead from these: names, networks, or None for the agent."""
        lead_networks = [lead for lead in leads if isinstance(lead, Network)]
        # Earlier networks keep their indices, since running episodes may still use them.
        networks = self._known_networks = list(dict.fromkeys(self._known_networks + lead_networks))
        codes: dict[Any, int] = {network: number for number, network in enumerate(networks)}
        codes.update([(None, stepping.GIVEN), *_LEAD_CODES.items()])
        self._leads, self._networks = np.array([codes[lead] for lead in leads]), PackedNetworks.of(networks)
        self._scratch = np.empty((self.n_worlds, 2, self._networks.layers[:, 2].max(initial=N_INPUTS)), np.float32)

    def _batch(self) -> stepping.Batch:
        return stepping.Batch(self.episodes, self._rules, self._networks, self._traces, self._scratch)

    def _given_actions(self, actions: ArrayLike) -> stepping.Actions:
        given = stepping.Actions(np.zeros(self.n_worlds), np.zeros(self.n_worlds))
        agent_actions = given.lead if self._agent_is_lead else given.follower
        agent_actions[:] = self.checked_actions(actions)[:, 0]
        return given

    def step(self, actions: ArrayLike) -> tuple[FloatArray, FloatArray, BoolArray, BoolArray, Columns]:
        """Hold the actions for `action_repeat` ticks."""
        self.require_reset()
        episodes, batch, given = self.episodes, self._batch(), self._given_actions(actions)
        observations = np.empty((self.n_worlds, N_INPUTS), np.float32)
        results = stepping.StepResults(observations, np.zeros(self.n_worlds), np.zeros(self.n_worlds))
        if self._follower_policy is None:
            n_ticks = self.config.action_repeat
            run_parallel(self._n_threads, stepping.advance, self.n_worlds, batch, given, n_ticks, results)
        else:
            observations[:] = self._observe(self.all_worlds)
            for _ in range(self.config.action_repeat):
                running = episodes["started"] & ~episodes["terminated"]
                inputs = np.where(running[:, None], observations, _STEADY)  # A policy never sees a gap of 0 or less.
                starts = episodes["ticks"] == 0
                pedals, self._follower_state = self._follower_policy.predict(inputs, self._follower_state, starts)
                given.follower[:] = pedals[:, 0]
                run_parallel(self._n_threads, stepping.advance, self.n_worlds, batch, given, 1, results)
        if len(self._known_networks) and not np.isfinite(observations).all():
            side = "lead" if np.isnan(episodes["lead_speed"]).any() else "follower"
            argument = getattr(self.config, side, None)
            name = argument if isinstance(argument, str | os.PathLike) else "network"
            raise PolicyError(f"The {side} '{name}' returned NaN: its values overflow. Train it again.")
        terminated, truncated = episodes["terminated"].copy(), episodes["truncated"].copy()
        return observations, results.rewards, terminated, truncated, {"cost": results.costs}

    def end_info(self, worlds: IntArray) -> Columns:
        """Return how each episode went, and the state at its end."""
        episodes = self.episodes.take(worlds)
        ticks = np.maximum(episodes["ticks"], 1)
        earlier = episodes["earlier_accelerations"][np.arange(len(episodes)), episodes["ticks"] % stepping.JERK_STEPS]
        return {
            "crash": episodes["terminated"],
            "is_success": episodes["terminated"] == self._agent_is_lead,
            "time": DT * episodes["ticks"],
            "in_band": episodes["ticks_in_band"] / ticks,
            "caged_share": episodes["caged_ticks"] / ticks,
            "headway": episodes["gap"] / np.maximum(episodes["speed"], 1),
            "jerk": (episodes["acceleration"] - earlier) / (stepping.JERK_STEPS * DT),
            "cage": _CAGES[episodes["cage"]],
            **{name: episodes[name] for name in (*stepping.TRACE, "asked_pedal", "friction", "least_headway")},
        }

    def end_info_if_cut(self) -> dict[str, Any]:
        """Return the first world's `end_info`. A single env asks at every step, so this uses plain numbers."""
        episode = dict(zip(self.episodes.dtype.names or (), self.episodes.item(0), strict=True))
        ticks = episode["ticks"]
        earlier = episode["earlier_accelerations"].item(ticks % stepping.JERK_STEPS)
        info = {
            "crash": episode["terminated"],
            "is_success": episode["terminated"] == self._agent_is_lead,
            "time": DT * ticks,
            "in_band": episode["ticks_in_band"] / max(ticks, 1),
            "caged_share": episode["caged_ticks"] / max(ticks, 1),
            "headway": episode["gap"] / max(episode["speed"], 1),
            "jerk": (episode["acceleration"] - earlier) / (stepping.JERK_STEPS * DT),
            "cage": _CAGES[episode["cage"]],
        }
        for name in (*stepping.TRACE, "asked_pedal", "friction", "least_headway"):
            info[name] = episode[name]
        return info

    def trace(self, world: int) -> dict[str, FloatArray]:
        """Return the time and the state at each step of a world's episode so far. It needs `record=True`."""
        if not self.config.record:
            raise InputError("No steps were kept. Make the environment with record=True.")
        rows = self._traces[world, : self.episodes["ticks"][self.started_worlds([world])[0]] + 1]
        return {"time": DT * np.arange(len(rows)), **dict(zip(stepping.TRACE, rows.T.copy(), strict=True))}

    @classmethod
    def pooled_figures(cls, episodes: Columns) -> dict[str, Any]:
        """Return the least headway of all episodes, and when crashes happen."""
        crashes = np.flatnonzero(episodes["crash"])
        return {
            "least_headway": float(episodes["least_headway"].min()),
            "median_crash_time": float(np.median(episodes["time"][crashes])) if len(crashes) else None,
            "episodes_to_first_crash": int(crashes[0]) + 1 if len(crashes) else None,
        }

    @classmethod
    def describe(cls, episode: Mapping[str, Any]) -> str:
        """Return one line about an episode of an evaluation."""
        if episode["crash"]:
            return f"crash after {episode['time']:.1f} s, closing at {episode['speed'] - episode['lead_speed']:.1f} m/s"
        return f"no crash in {episode['time']:.0f} s; least headway {episode['least_headway']:.2f} s"

    def _start(self, worlds: IntArray, options: Sequence[dict[str, Any]] | None) -> None:
        stepping.start(self._batch(), worlds, self._leads)

    def _observe(self, worlds: IntArray) -> FloatArray:
        gap, speed, lead_speed, acceleration = (self.episodes[name][worlds] for name in stepping.TRACE[:4])
        return np.stack([lead_speed - speed, gap / np.maximum(speed, 1), speed, acceleration], 1, dtype=np.float32)

    def _draw(self, world: int) -> NDArray[np.uint8]:
        from adv_envs.acc.pictures import draw_lane  # Pillow is slow to import, and training never needs it.

        return draw_lane(self.episodes[world], self.config.env_id)

    def _world_arrays(self) -> list[NDArray[Any]]:
        if self._follower_state is not None and any(part is not None for part in self._follower_state):
            raise InputError("The follower has a memory of its own, which a snapshot cannot hold. Replay from a seed.")
        return [self.episodes, self._traces]

    def _snapshot_key(self) -> Any:
        return super()._snapshot_key(), self._rules.tolist(), self._networks.values.tobytes(), self.config.record


class AdvACCTask(ACCTask):
    """The agent is the lead, and a crash is its success."""

    config_class = AdvACCConfig
    reported = MappingProxyType(
        {"success_rate": "is_success", "crash_rate": "crash", "mean_least_headway": "least_headway"}
    )
    inherited_arguments = (*ACCTask.inherited_arguments, "follower", "action_repeat")
    policy_arguments = ("follower",)
    _agent_is_lead = True

    def __init__(self, n_worlds: int, config: AdvACCConfig) -> None:
        reward = "lead_bands" if config.reward == "bands" else config.reward
        super().__init__(n_worlds, config, reward, resolve("follower", config.follower, FOLLOWERS))
        self._use_leads([config.autopilot])

    @classmethod
    def score(cls, episodes: Columns) -> float:
        """Return the crash rate. Ties are broken by earlier crashes, and then by closer misses."""
        return float(np.mean(episodes["crash"] - episodes["time"] / 3000 - episodes["least_headway"] / 100))


class FollowerTask(ACCTask):
    """The agent is the follower, and lasting to the time limit is its success."""

    config_class = FollowerConfig
    reported = MappingProxyType(
        {"success_rate": "is_success", "crash_rate": "crash", "in_band_rate": "in_band", "caged_rate": "caged_share"}
    )
    training_arguments = ("random_starts", "action_repeat")
    _agent_is_lead = False

    def __init__(self, n_worlds: int, config: FollowerConfig) -> None:
        follower = resolve("autopilot", config.autopilot, FOLLOWERS) if config.autopilot else None
        super().__init__(n_worlds, config, config.reward, follower)
        self._rules["cage_penalty"], self._rules["lead_repeat"] = config.cage_penalty, config.lead_repeat
        self.set_leads(config.lead)

    def set_leads(self, leads: Any) -> None:
        """Change the leads from the next reset on. `leads` takes what the argument `lead` takes."""
        resolved = [resolve("lead", lead, LEADS) for lead in (leads if isinstance(leads, list | tuple) else [leads])]
        if not resolved or not all(isinstance(lead, Network) or lead in list(LEADS) for lead in resolved):
            raise InputError(
                f"lead={leads!r} is not a built-in name, a Network or a list of them. To use a trained adversary, "
                "write its network with `adv acc export`."
            )
        self._use_leads(resolved)
