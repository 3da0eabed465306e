"""The policy of ReSkill: a skill agent picks the noise of a skill prior, and a residual agent corrects its actions."""

from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.type_aliases import Schedule
from stable_baselines3.td3.policies import TD3Policy

from adv_algos.cat.features import N_FEATURES
from adv_algos.cat.policy import DrivingFeatures
from adv_algos.seal.acting import Skills
from adv_algos.seal.weights import SKILL_SIZE, SKILL_STEPS, SealWeights
from adv_envs._support.arrays import BoolArray, FloatArray
from adv_envs.errors import InputError
from adv_envs.sim.sensors.layout import OBSERVATION_SIZE


class ResidualFeatures(BaseFeaturesExtractor):
    """`DrivingFeatures` of the observation in a residual agent's input, followed by the skill and the action."""

    def __init__(self, observation_space: spaces.Box) -> None:
        super().__init__(observation_space, features_dim=N_FEATURES + SKILL_SIZE + 2)
        self.driving = DrivingFeatures(spaces.Box(0, 1, (OBSERVATION_SIZE,)))

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        """Map inputs, shape (n, OBSERVATION_SIZE + SKILL_SIZE + 2), to features."""
        return torch.cat([self.driving(inputs[:, :OBSERVATION_SIZE]), inputs[:, OBSERVATION_SIZE:]], dim=1)


class ReSkillPolicy(BasePolicy):
    """Two TD3 policies on a frozen skill space. Its state holds each world's skill and the skill's age in steps.

    Args:
        skills: The `layout` and the `arrays` of `SealWeights`.
        use_skill_agent: If false, the noise is a standard normal draw.
        use_residual_agent: If false, the correction is 0.
        residual_scale: The largest correction of steer and of throttle.
        driving_features: Whether both agents read `DrivingFeatures` in place of the raw observation.
        **kwargs: Arguments of both `TD3Policy`s.
    """

    def __init__(
        self,
        observation_space: spaces.Box,
        action_space: spaces.Box,
        lr_schedule: Schedule,
        skills: dict[str, Any],
        use_skill_agent: bool = True,
        use_residual_agent: bool = True,
        residual_scale: tuple[float, float] = (1.0, 1.0),
        driving_features: bool = False,
        **kwargs: Any,
    ) -> None:
        if (observation_space.shape, action_space.shape) != ((OBSERVATION_SIZE,), (2,)):
            raise InputError(
                f"Skills read the {OBSERVATION_SIZE} values of AdvWaymo-v0's observation layout, got shape "
                f"{observation_space.shape}. Use that environment, without stacked frames."
            )
        super().__init__(observation_space, action_space)
        self._arguments = {"use_skill_agent": use_skill_agent, "use_residual_agent": use_residual_agent} | kwargs
        self._arguments |= {"skills": skills, "lr_schedule": self._dummy_schedule, "residual_scale": residual_scale}
        self._arguments["driving_features"] = driving_features
        self.residual_scale = np.array(residual_scale, np.float32)
        self.skills = Skills(SealWeights("The model", **skills))
        self.use_skill_agent, self.use_residual_agent = use_skill_agent, use_residual_agent
        residual_inputs = spaces.Box(-np.inf, np.inf, (OBSERVATION_SIZE + SKILL_SIZE + 2,), np.float32)
        skill_kwargs, residual_kwargs = dict(kwargs), dict(kwargs)
        if driving_features:
            skill_kwargs["features_extractor_class"] = DrivingFeatures
            residual_kwargs["features_extractor_class"] = ResidualFeatures
        self.skill_agent = TD3Policy(observation_space, spaces.Box(-1, 1, (SKILL_SIZE,)), lr_schedule, **skill_kwargs)
        self.residual_agent = TD3Policy(residual_inputs, action_space, lr_schedule, **residual_kwargs)
        for actor in (self.residual_agent.actor, self.residual_agent.actor_target):  # At first it corrects nothing.
            for parameter in actor.mu[-2].parameters():
                torch.nn.init.zeros_(parameter)

    def _get_constructor_parameters(self) -> dict[str, Any]:
        return {"observation_space": self.observation_space, "action_space": self.action_space} | self._arguments

    def choose_noise(self, observations: FloatArray, exploration: float = 0.0) -> FloatArray:
        """Return the prior's noise for new skills."""
        if not self.use_skill_agent:
            return torch.randn(len(observations), SKILL_SIZE).numpy()
        return self._run_actor(self.skill_agent, observations, exploration)

    def skills_for(self, observations: FloatArray, noise: FloatArray, prior: str = "benign") -> FloatArray:
        """Return the skills that a prior gives for this noise."""
        return self.skills.from_noise(prior, self.skills.features(observations), noise)

    def residual_inputs(self, observations: FloatArray, skills: FloatArray) -> FloatArray:
        """Return what the residual agent sees: the observation, the skill, and last the decoded action."""
        return np.hstack([observations, skills, self.skills.decode(self.skills.features(observations), skills)])

    def act(self, residual_inputs: FloatArray, exploration: float = 0.0) -> tuple[FloatArray, FloatArray]:
        """Return the actions, and the residual agent's corrections that they include."""
        decoded = residual_inputs[:, -2:]
        if self.use_residual_agent:
            corrections = self._run_actor(self.residual_agent, residual_inputs, exploration)
        else:
            corrections = 0 * decoded
        return (decoded + self.residual_scale * corrections).clip(-1, 1), corrections

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: BoolArray | None = None,
        deterministic: bool = False,
        prior: str = "benign",
    ) -> tuple[FloatArray, tuple[FloatArray]]:
        """Return the actions and the new state. Without a state, every call starts a new skill."""
        observations = np.atleast_2d(np.asarray(observation, np.float32))
        if observations.shape[1:] != (OBSERVATION_SIZE,):
            raise InputError(
                f"The observation has shape {np.shape(observation)}. Give {OBSERVATION_SIZE} values a row."
            )
        skill_state = np.zeros((len(observations), SKILL_SIZE + 1), np.float32) if state is None else state[0].copy()
        due = skill_state[:, -1] % SKILL_STEPS == 0
        if episode_start is not None:
            due = due | np.asarray(episode_start, bool)
        if due.any():
            skill_state[due, :-1] = self.skills_for(observations[due], self.choose_noise(observations[due]), prior)
        skill_state[:, -1] = np.where(due, 1, skill_state[:, -1] + 1)
        actions = self.act(self.residual_inputs(observations, skill_state[:, :-1]))[0]
        return actions.reshape(*np.shape(observation)[:-1], 2), (skill_state,)

    def _predict(self, observation: Any, deterministic: bool = False) -> torch.Tensor:
        return torch.as_tensor(self.predict(observation.cpu().numpy())[0], device=self.device)

    def _run_actor(self, agent: TD3Policy, inputs: FloatArray, exploration: float) -> FloatArray:
        with torch.no_grad():
            outputs = agent.actor(torch.as_tensor(inputs, dtype=torch.float32, device=self.device)).cpu()
        return (outputs + exploration * torch.randn_like(outputs) if exploration else outputs).clamp(-1, 1).numpy()
