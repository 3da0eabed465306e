"""ReSkill, as SEAL uses it: two TD3 agents on a frozen skill space."""

import functools
import os
from types import SimpleNamespace
from typing import Any, ClassVar, Self

import numpy as np
from gymnasium import spaces
from stable_baselines3 import TD3
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.buffers import NStepReplayBuffer, ReplayBuffer
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.save_util import load_from_pkl, save_to_pkl
from stable_baselines3.common.type_aliases import GymEnv, MaybeCallback, Schedule
from stable_baselines3.common.utils import safe_mean

from adv_algos.models.algorithms import MAX_BUFFER_STEPS
from adv_algos.sb3.vec_env import final_observations
from adv_algos.seal.policy import ReSkillPolicy
from adv_algos.seal.weights import SKILL_SIZE, SKILL_STEPS, load_weights
from adv_envs._support.arguments import check_flag, check_number, checked_pair
from adv_envs._support.arrays import FloatArray
from adv_envs.errors import InputError

_TD3_SETTINGS = ("tau", "gamma", "policy_delay", "target_policy_noise", "target_noise_clip")


class ReSkill(BaseAlgorithm):
    """A policy for `AdvWaymo-v0` that acts through skills. Arguments that are not listed are TD3's, for both agents.

    The skill agent acts every ten steps, or when an episode starts. Its reward is the sum over the skill, with one
    discount a skill. The residual agent acts at every step. Both explore by noise on their own output, and learn
    from what ran. There is no random warm-up.

    Args:
        weights: The skills: the folder or the `seal.npz` of `adv seal`. By default the shipped ones. A saved model
            holds a copy.
        use_skill_agent: If false, the skills are draws from the benign prior.
        use_residual_agent: If false, the decoded actions are not corrected.
        residual_scale: The largest correction of steer and of throttle.
        exploration: The standard deviation of the exploration noise.
        gradient_steps: The number of updates of each agent after a step of the env. -1 means one for each world.
        n_steps: The residual agent's targets sum the rewards of this many steps.
        skill_gamma: The skill agent's discount for each skill. By default `gamma`, as published.
    """

    policy_aliases: ClassVar[dict[str, type[BasePolicy]]] = {"MlpPolicy": ReSkillPolicy}
    policy: ReSkillPolicy

    def __init__(
        self,
        policy: str | type[ReSkillPolicy],
        env: GymEnv | str | None,
        learning_rate: float | Schedule = 3e-4,
        weights: Any = None,
        use_skill_agent: bool = True,
        use_residual_agent: bool = True,
        residual_scale: tuple[float, float] = (1.0, 1.0),
        exploration: float = 0.1,
        buffer_size: int = 1_000_000,
        learning_starts: int = 1280,
        batch_size: int = 128,
        gradient_steps: int = 1,
        tau: float = 0.005,
        gamma: float = 0.99,
        policy_delay: int = 2,
        target_policy_noise: float = 0.2,
        target_noise_clip: float = 0.5,
        stats_window_size: int = 100,
        tensorboard_log: str | None = None,
        policy_kwargs: dict[str, Any] | None = None,
        verbose: int = 0,
        seed: int | None = None,
        device: Any = "auto",
        n_steps: int = 1,
        skill_gamma: float | None = None,
        _init_setup_model: bool = True,
    ) -> None:
        super().__init__(
            policy,
            env,
            learning_rate,
            policy_kwargs,
            stats_window_size,
            tensorboard_log,
            verbose,
            device,
            support_multi_env=True,
            seed=seed,
            supported_action_spaces=(spaces.Box,),
        )
        check_flag("use_skill_agent", use_skill_agent)
        check_flag("use_residual_agent", use_residual_agent)
        check_number("exploration", exploration, 0)
        for name, value in (("buffer_size", buffer_size), ("batch_size", batch_size)):
            check_number(name, value, 1, MAX_BUFFER_STEPS, integer=True)
        check_number("learning_starts", learning_starts, 0)
        check_number("gradient_steps", gradient_steps, -1, integer=True)
        check_number("n_steps", n_steps, 1, 1000, integer=True)
        if skill_gamma is not None:
            check_number("skill_gamma", skill_gamma, 0, 1)
        self.n_steps, self.skill_gamma = n_steps, skill_gamma
        self.algo_name, self.residual_scale = "reskill", checked_pair("residual_scale", residual_scale, (0, 2), (0, 2))
        self.use_skill_agent, self.use_residual_agent = use_skill_agent, use_residual_agent
        self.exploration = exploration
        self.buffer_size, self.learning_starts, self.batch_size = buffer_size, learning_starts, batch_size
        self.gradient_steps, self.tau, self.gamma, self.policy_delay = gradient_steps, tau, gamma, policy_delay
        self.target_policy_noise, self.target_noise_clip = target_policy_noise, target_noise_clip
        if _init_setup_model:
            loaded = load_weights(weights)
            self.skills = {"layout": loaded.layout, "arrays": loaded.arrays}
            self._setup_model()

    def _setup_model(self) -> None:
        self._setup_lr_schedule()
        self.set_random_seed(self.seed)
        switches = {name: getattr(self, name) for name in ("use_skill_agent", "use_residual_agent", "residual_scale")}
        settings: dict[str, Any] = {"net_arch": [256, 256], **self.policy_kwargs, "skills": self.skills, **switches}
        spaces_of = (self.observation_space, self.action_space)
        self.policy = self.policy_class(*spaces_of, self.lr_schedule, **settings).to(self.device)  # type: ignore[assignment]
        self._check_env()
        skill, residual = self.policy.skill_agent, self.policy.residual_agent
        self.learners = {
            "skill": self._learner(skill, self._buffer(skill, self.buffer_size // 5, 1)),
            "residual": self._learner(residual, self._buffer(residual, self.buffer_size, self.n_steps)),
        }
        if self.skill_gamma is not None:
            self.learners["skill"].gamma = self.skill_gamma

    def _buffer(self, policy: Any, size: int, n_steps: int) -> ReplayBuffer:
        """Return a buffer with one column, or with one for each world if it must find the steps that follow."""
        arguments = (max(size, 1), policy.observation_space, policy.action_space, self.device)
        if n_steps == 1:
            return ReplayBuffer(*arguments)
        return NStepReplayBuffer(*arguments, n_envs=self.n_envs, n_steps=n_steps, gamma=self.gamma)

    def _learner(self, policy: Any, buffer: ReplayBuffer) -> Any:
        """Return SB3's TD3 around one of our agents. It has no env: we fill its buffer, and it only updates."""
        settings = {name: getattr(self, name) for name in _TD3_SETTINGS}
        learner = TD3("MlpPolicy", None, self.learning_rate, device=self.device, _init_setup_model=False, **settings)  # type: ignore[arg-type]
        learner.policy, learner.lr_schedule = policy, self.lr_schedule
        learner.actor_batch_norm_stats = learner.actor_batch_norm_stats_target = []
        learner.critic_batch_norm_stats = learner.critic_batch_norm_stats_target = []
        learner.replay_buffer = buffer
        learner._create_aliases()
        learner.set_logger(Logger(None, []))
        return learner

    def check_layout(self, layout: str) -> None:
        """Refuse observations that the skills would misread."""
        self.policy.skills.weights.check_layout(layout)

    def _check_env(self) -> None:
        if self.env is not None and self.env.has_attr("layout"):
            self.check_layout(self.env.get_attr("layout", [0])[0])
        if self._vec_normalize_env is not None and self._vec_normalize_env.norm_obs:
            raise InputError("Skills read unscaled observations. Give normalize: {norm_obs: false}, or none.")

    def learn(
        self,
        total_timesteps: int,
        callback: MaybeCallback = None,
        log_interval: int | None = 4,
        tb_log_name: str = "ReSkill",
        reset_num_timesteps: bool = True,
        progress_bar: bool = False,
    ) -> Self:
        """Train. `log_interval` counts episodes."""
        self._check_env()
        total_timesteps, callback = self._setup_learn(
            total_timesteps, callback, reset_num_timesteps, tb_log_name, progress_bar
        )
        assert self.env is not None
        callback.on_training_start(locals(), globals())
        running = _RunningSkills(self.policy, np.asarray(self._last_obs), self.exploration)
        while self.num_timesteps < total_timesteps:
            callback.on_rollout_start()
            actions, corrections = self.policy.act(running.residual_inputs, self.exploration)
            new_obs, rewards, dones, infos = self.env.step(actions)
            self.num_timesteps += self.n_envs
            self._update_info_buffer(infos, dones)
            running.advance(corrections, np.asarray(new_obs), rewards, dones, infos, self.learners)
            self._last_obs, logged = np.asarray(new_obs), self._episode_num
            self._episode_num += int(dones.sum())
            callback.update_locals(locals())
            if not callback.on_step():
                break
            callback.on_rollout_end()
            self._update_current_progress_remaining(self.num_timesteps, total_timesteps)
            self.train()
            if log_interval and self._episode_num // log_interval > logged // log_interval:
                self.dump_logs()
        callback.on_training_end()
        return self

    def train(self) -> None:
        """Update the agents that are switched on, once enough steps are stored."""
        stored = self.learners["residual"].replay_buffer
        if stored.size() < min(self.learning_starts / stored.n_envs, stored.buffer_size):
            return
        for name, learner in self.learners.items():
            if getattr(self, f"use_{name}_agent") and learner.replay_buffer.size():
                learner.lr_schedule = self.lr_schedule
                learner._current_progress_remaining = self._current_progress_remaining
                learner.train(self.n_envs if self.gradient_steps < 0 else self.gradient_steps, self.batch_size)
                for key, value in learner.logger.name_to_value.items():
                    self.logger.record(key.replace("train/", f"train/{name}_"), value)

    def dump_logs(self) -> None:
        """Write the recent episodes' figures."""
        if self.ep_info_buffer:
            self.logger.record("rollout/ep_rew_mean", safe_mean([episode["r"] for episode in self.ep_info_buffer]))
            self.logger.record("rollout/ep_len_mean", safe_mean([episode["l"] for episode in self.ep_info_buffer]))
        if self.ep_success_buffer:
            self.logger.record("rollout/success_rate", safe_mean(list(self.ep_success_buffer)))
        self.logger.record("time/total_timesteps", self.num_timesteps, exclude="tensorboard")
        self.logger.dump(self.num_timesteps)

    def with_prior(self, prior: str) -> Any:
        """Return an object whose `predict` shares these weights and draws its skills from another prior."""
        predict = functools.partial(self.policy.predict, prior=prior)
        return SimpleNamespace(predict=predict, observation_space=self.observation_space)

    def save_replay_buffer(self, path: str | os.PathLike[str]) -> None:
        """Write the buffers of both agents into one file."""
        save_to_pkl(os.fspath(path), {name: learner.replay_buffer for name, learner in self.learners.items()})

    def load_replay_buffer(self, path: str | os.PathLike[str], truncate_last_traj: bool = True) -> None:
        """Read both buffers. RL Zoo passes the flag, which has no effect since only whole transitions are stored."""
        for name, buffer in load_from_pkl(os.fspath(path)).items():
            buffer.device, self.learners[name].replay_buffer = self.device, buffer

    def _excluded_save_params(self) -> list[str]:
        return [*super()._excluded_save_params(), "learners"]

    def _get_torch_save_params(self) -> tuple[list[str], list[str]]:
        parts = (f"policy.{agent}_agent.{part}.optimizer" for agent in self.learners for part in ("actor", "critic"))
        return ["policy", *parts], []


class _RunningSkills:
    """Tracks each world's current skill, and stores both agents' transitions as they complete."""

    def __init__(self, policy: ReSkillPolicy, observations: FloatArray, exploration: float) -> None:
        self._policy, self._exploration, count = policy, exploration, len(observations)
        self._first, self._returns, self._ages = observations.copy(), np.zeros(count), np.zeros(count, int)
        self._noise, self._skills = np.zeros((2, count, SKILL_SIZE), np.float32)
        self._start(observations, np.arange(count))

    def _start(self, observations: FloatArray, worlds: Any) -> None:
        if len(worlds):
            first_observations = self._first[worlds] = observations[worlds]
            self._noise[worlds] = self._policy.choose_noise(first_observations, self._exploration)
            self._skills[worlds] = self._policy.skills_for(first_observations, self._noise[worlds])
            self._returns[worlds] = self._ages[worlds] = 0
        self.residual_inputs = self._policy.residual_inputs(observations, self._skills)

    def advance(
        self, corrections: FloatArray, observations: FloatArray, rewards: Any, dones: Any, infos: Any, learners: Any
    ) -> None:
        before, final = self.residual_inputs, final_observations(observations, infos)
        last = self._policy.residual_inputs(final, self._skills)
        self._returns, self._ages = self._returns + rewards, self._ages + 1
        finished = np.flatnonzero(dones | (self._ages == SKILL_STEPS))
        for w in finished.tolist():
            learners["skill"].replay_buffer.add(
                self._first[w], final[w], self._noise[w], self._returns[w], dones[w], [infos[w]]
            )
        self._start(observations, finished)
        after, buffer = np.where(dones[:, None], last, self.residual_inputs), learners["residual"].replay_buffer
        for first in range(0, len(dones), buffer.n_envs):
            rows = slice(first, first + buffer.n_envs)
            buffer.add(before[rows], after[rows], corrections[rows], rewards[rows], dones[rows], infos[rows])
