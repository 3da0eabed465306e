"""`SACRCBF`: SAC with the safety layer in acting, in the actor's loss and in the targets."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
import torch
from stable_baselines3.common.buffers import ReplayBuffer
from stable_baselines3.common.noise import ActionNoise
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.vec_env import VecEnv

from adv_algos.common.ring import Ring
from adv_algos.common.soft_updates import SoftUpdates
from adv_algos.common.vec_env import final_observations
from adv_algos.rcbf.policy import RCBFPolicy
from adv_algos.rcbf.rollouts import ModelRollouts
from adv_algos.rcbf.variants import CompensatorSettings, DisturbanceSettings, RolloutSettings
from adv_envs.arguments import check_flag, check_number
from adv_envs.errors import InputError
from adv_envs.shields import ControlAffineSystem, Filtered, SafetyLog


class SACRCBF(SoftUpdates):
    """Learns without leaving the safe set. It takes SAC's arguments, and these.

    Args:
        system: The plant and its barriers. By default the environment's `system`.
        disturbance: "constant", "gp" or a model. It is learned from the steps taken.
        disturbance_kwargs: See `DisturbanceSettings`.
        k_d: The margin, in deviations of the disturbance.
        std_floor: The least deviation. By default the system's.
        solver: "auto", "exact" or "cvxpylayers".
        differentiable: Whether the losses see the layer. If not, the buffer holds the actor's own actions. By
            default they do, except with `compensator` or `modular`.
        model_based: Also learn from rollouts of the model.
        rollout_kwargs: See `RolloutSettings`.
        compensator: Learn the layer's corrections in a network that adds to the actor's action.
        compensator_kwargs: See `CompensatorSettings`.
        modular: Store executed actions, but keep the layer out of the losses. The policy then learns the task
            without the hazards, and carries over to others; see `use_system`.
        deterministic_policy: Use the actor's mean with clipped noise, and no entropy term.
        warmup_steps: Steps with uniform nominal actions. By default `learning_starts`.
        reward_scale: On the rewards in the losses. Tiny ones drown in the jitter of the critics.
    """

    policy_aliases: ClassVar[dict[str, type[BasePolicy]]] = {"MlpPolicy": RCBFPolicy}
    policy: RCBFPolicy

    def __init__(
        self,
        policy: Any,
        env: Any,
        *,
        system: ControlAffineSystem | None = None,
        disturbance: Any = "constant",
        disturbance_kwargs: Mapping[str, Any] | None = None,
        k_d: float = 3.0,
        std_floor: Any = None,
        solver: str = "auto",
        differentiable: bool | None = None,
        model_based: bool = False,
        rollout_kwargs: Mapping[str, Any] | None = None,
        compensator: bool = False,
        compensator_kwargs: Mapping[str, Any] | None = None,
        modular: bool = False,
        deterministic_policy: bool = False,
        warmup_steps: int | None = None,
        reward_scale: float = 1.0,
        _init_setup_model: bool = True,
        **kwargs: Any,
    ) -> None:
        differentiable = not (compensator or modular) if differentiable is None else differentiable
        flags = {"differentiable": differentiable, "model_based": model_based, "compensator": compensator}
        flags |= {"modular": modular, "deterministic_policy": deterministic_policy}
        for name, value in flags.items():
            check_flag(name, value)
        for pair in (
            "compensator differentiable",
            "compensator model_based",
            "compensator modular",
            "modular differentiable",
        ):
            if all(flags[name] for name in pair.split()):
                raise InputError(f"{' and '.join(pair.split())} exclude each other. Turn one off.")
        if deterministic_policy:
            kwargs["ent_coef"] = 0.0
        super().__init__(policy, env, _init_setup_model=False, **kwargs)
        self.algo_name = "sac_rcbf"
        self.differentiable, self.model_based, self.modular = differentiable, model_based, modular
        check_number("reward_scale", reward_scale, 1e-9)
        self.deterministic_policy, self.reward_scale = deterministic_policy, reward_scale
        self.warmup_steps = self.learning_starts if warmup_steps is None else warmup_steps
        check_number("warmup_steps", self.warmup_steps, 0)
        self.disturbance_settings = DisturbanceSettings.of("disturbance_kwargs", disturbance_kwargs)
        self.rollout_settings = RolloutSettings.of("rollout_kwargs", rollout_kwargs)
        self.compensator_settings = CompensatorSettings.of("compensator_kwargs", compensator_kwargs)
        self.safety_log, self.samples = SafetyLog(), Ring(self.disturbance_settings.buffer_size)
        self._fitted_at = self._compensated_at = 0
        self._system_given = system is not None
        safety = {"disturbance": disturbance, "k_d": k_d, "std_floor": std_floor, "solver": solver}
        self.policy_kwargs = {
            "system": system,
            "safety_kwargs": safety,
            "compensator": compensator,
        } | self.policy_kwargs
        if _init_setup_model:
            self._setup_model()

    def _setup_model(self) -> None:
        self.policy_kwargs["system"] = self._system_of(self.env)
        super()._setup_model()
        self._rng = np.random.default_rng(self.seed)
        self._rollouts = ModelRollouts(self.rollout_settings, self._rng)
        self._corrections = Ring(self.compensator_settings.buffer_size)

    def _system_of(self, env: VecEnv | None) -> ControlAffineSystem:
        if self._vec_normalize_env is not None and (self._vec_normalize_env.norm_obs or self.model_based):
            raise InputError("The safety layer and the model need raw observations and rewards. Turn normalize off.")
        own: ControlAffineSystem | None = self.policy_kwargs["system"]
        if env is not None and not self._system_given and env.has_attr("system"):
            own = env.get_attr("system", [0])[0]
        if own is None:
            raise InputError("The environment has no attribute `system`. Pass system=, a ControlAffineSystem.")
        return own

    def set_env(self, env: Any, force_reset: bool = True) -> None:
        """Change the environment, and guard its barriers from now on."""
        super().set_env(env, force_reset)
        self.use_system(self._system_of(self.env))

    def use_system(self, system: ControlAffineSystem) -> None:
        """Guard the barriers of another system with the same plant, such as a new layout of hazards."""
        self.policy.safety.filter.system = self.policy_kwargs["system"] = system

    def _excluded_save_params(self) -> list[str]:
        return [*super()._excluded_save_params(), "_rng", "_rollouts", "_corrections", "_filtered"]

    def predict(
        self, observation: Any, state: Any = None, episode_start: Any = None, deterministic: bool = False
    ) -> Any:
        """Return the safe action, and SB3's unused state."""
        return super().predict(observation, state, episode_start, deterministic or self.deterministic_policy)

    def _act(
        self, observations: np.ndarray, noise: ActionNoise | None = None
    ) -> tuple[Filtered, np.ndarray, np.ndarray]:
        """Return the safe actions, the actor's own, and those that the buffer holds."""
        shape = (len(observations), *self.policy.safety.filter.input_limits.shape)
        if self.num_timesteps < self.warmup_steps:
            nominal = self._rng.uniform(-1, 1, shape)
        else:
            with torch.no_grad():
                nominal = (
                    self.actor(torch.as_tensor(observations, device=self.device), self.deterministic_policy)
                    .cpu()
                    .numpy()
                )
            if self.deterministic_policy:
                nominal = nominal + self._rng.normal(0, 0.1, shape).clip(-0.25, 0.25)
        nominal = np.clip(nominal + (noise() if noise else 0), -1, 1)
        filtered = self.policy.certify(observations, nominal)
        executed = filtered.actions / self.policy.nominal_range
        return filtered, nominal, executed if self.differentiable or self.modular else nominal

    def _sample_action(
        self, learning_starts: int, action_noise: ActionNoise | None = None, n_envs: int = 1
    ) -> tuple[np.ndarray, np.ndarray]:
        assert isinstance(self._last_obs, np.ndarray)
        self._filtered, nominal, stored = self._act(self._last_obs, action_noise)
        self._filtered.warn()
        if self.policy.compensator is not None:
            self._corrections.add(self._last_obs, self._filtered.actions / self.policy.nominal_range - nominal)
        return self._filtered.actions, stored

    def _store_transition(
        self,
        replay_buffer: ReplayBuffer,
        buffer_action: np.ndarray,
        new_obs: Any,
        reward: np.ndarray,
        dones: np.ndarray,
        infos: list[dict[str, Any]],
    ) -> None:
        observations, safety, settings = (
            np.asarray(self._last_obs),
            self.policy.safety.filter,
            self.disturbance_settings,
        )
        costs, times = (np.array([info.get(key, 0.0) for info in infos]) for key in ("cost", "time"))
        self.safety_log.add(*self._filtered[1:], costs)
        if self.num_timesteps // self.n_envs % settings.stride == 0 and self._episode_num < settings.max_episodes:
            after = final_observations(new_obs, infos)
            states, inputs = safety.states(observations), self._filtered.actions * safety.input_limits
            labels = safety.system.disturbance_between(states, inputs, safety.states(after), times)
            self.samples.add(safety.system.disturbance_inputs(states), labels)
            if self.samples.added - self._fitted_at >= max(settings.buffer_size // 10, 2):
                safety.disturbance.fit(*self.samples.rows())
                self._fitted_at = self.samples.added
        if self.model_based:
            self._rollouts.remember(observations, times)
            if self._fitted_at and self.num_timesteps > settings.buffer_size / 3:
                self._rollouts.generate(self.n_envs, safety, self._act_in_model)
        if self.policy.compensator is not None:
            self._fit_compensator(self.policy.compensator)
        super()._store_transition(replay_buffer, buffer_action, new_obs, reward, dones, infos)

    def _act_in_model(self, observations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        filtered, _, stored = self._act(observations)
        return filtered.actions, stored

    def _fit_compensator(self, network: torch.nn.Module) -> None:
        settings = self.compensator_settings
        if not self._compensated_at + settings.period <= self._episode_num <= settings.max_episodes:
            return
        self._compensated_at = self._episode_num
        observations, targets = (torch.as_tensor(rows, device=self.device).float() for rows in self._corrections.rows())
        optimizer = torch.optim.Adam(network.parameters(), settings.learning_rate)
        for _ in range(settings.gradient_steps):
            loss = torch.nn.functional.mse_loss(network(observations), targets)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        self.logger.record("train/compensator_loss", loss.item())

    def _sample_batch(self, batch_size: int) -> Any:
        assert self.replay_buffer is not None
        n_real = self._rollouts.count_real(batch_size, self.replay_buffer.size() * self.n_envs)
        real = super()._sample_batch(n_real)
        batch = real if n_real == batch_size else self._rollouts.extend(real, batch_size - n_real, self.gamma)
        return batch._replace(rewards=self.reward_scale * batch.rewards)

    def _policy_action(self, batch: Any, at_next: bool) -> tuple[torch.Tensor, torch.Tensor]:
        observations, scale = batch.next_observations if at_next else batch.observations, self.policy.nominal_range
        if self.deterministic_policy:
            actions, log_prob = self.actor(observations, True), torch.zeros(len(observations), device=self.device)
        else:
            actions, log_prob = super()._policy_action(batch, at_next)  # That of the nominal action.
        return self.policy.safety(observations, actions * scale) / scale if self.differentiable else actions, log_prob

    def dump_logs(self) -> None:
        """Write SAC's figures, and the layer's under `safety/`."""
        for name, value in self.safety_log.pop().items():
            self.logger.record(f"safety/{name}", value)
        super().dump_logs()
