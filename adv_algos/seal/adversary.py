"""`seal` as an adversary of `AdvWaymo-v0`."""

import dataclasses
from typing import Any

import numpy as np

from adv_algos.models.pretrained import located
from adv_algos.models.tasks import is_saved_model
from adv_algos.seal.acting import Skills
from adv_algos.seal.ranking import MODES, LearnedPlanner
from adv_algos.seal.weights import SKILL_SIZE, SKILL_STEPS, SealWeights, load_weights
from adv_envs._support.arguments import check_choice
from adv_envs._support.arrays import FloatArray, IntArray, Records
from adv_envs._support.jit import kernel
from adv_envs.adversaries import Adversary, EgoInfo, HybridAdversary, Pilot, make_adversary
from adv_envs.adversaries.hybrid import PilotedOpponents
from adv_envs.adversaries.pilots import HunterPilot, IdmPilot, PolicyPilot
from adv_envs.core.policy import check_drives_others
from adv_envs.errors import InputError
from adv_envs.sim.engine import Engine
from adv_envs.sim.sensors.layout import LAYOUTS
from adv_envs.sim.state import normal

PRIORS = ("adversarial", "benign")
POLICIES = (*PRIORS, "random", "idm", "hunter", "driver")


class SealAdversary(HybridAdversary):
    """Follows the candidate that a learned objective ranks first, then drives on with learned skills.

    Args:
        weights: The folder or the `seal.npz` of `adv seal`. By default the shipped ones, from synthetic scenes.
        objective: What chooses the plan: "learned", or another adversary's name, such as "cat" or "rule".
        mode: The learned objective's score: "sc", "diff" or "both".
        policy: Who drives after the hand-over: skills from the "adversarial" or "benign" prior, "random" skills,
            "idm", the "hunter" that the adversarial skills imitate, or the ego's own "driver". Or a run folder, a
            `.zip`, a model, a callable or "module:name".
        offset: See `HybridAdversary`.
        layout: The layout of the opponent's observations. By default it is the ego's.
        driver_prior: The prior that a `ReSkill` driver uses as the opponent.
        generator: As for `cat`, and so are `n_candidates` and `prior`.
    """

    def __init__(
        self,
        weights: Any = None,
        objective: str = "learned",
        mode: str = "both",
        policy: Any = "adversarial",
        offset: int | str = 7,
        layout: str | None = None,
        driver_prior: str = "benign",
        generator: Any = None,
        n_candidates: int | None = None,
        prior: Any = None,
    ) -> None:
        check_choice("mode", mode, MODES)
        check_choice("layout", layout, (None, *LAYOUTS))
        check_choice("driver_prior", driver_prior, PRIORS)
        check_choice("objective", objective, ("learned", "cat", "rule", "goose"))
        loaded, given = load_weights(weights), {"generator": generator, "n_candidates": n_candidates, "prior": prior}
        given = {name: value for name, value in given.items() if value is not None}
        planner: Adversary | None = (
            LearnedPlanner(loaded, mode, **given) if objective == "learned" else make_adversary(objective, given)
        )
        assert planner is not None
        super().__init__(planner, _pilot(policy, loaded, layout, driver_prior), offset)


def _pilot(policy: Any, weights: SealWeights, layout: str | None, driver_prior: str) -> Pilot:
    if isinstance(policy, Pilot):
        return policy
    if isinstance(policy, str) and policy in POLICIES:
        if policy in ("idm", "hunter"):
            return IdmPilot() if policy == "idm" else HunterPilot()
        return _DriverPilot(driver_prior, layout) if policy == "driver" else SkillPilot(weights, policy, layout)
    if is_saved_model(policy := located(policy)):
        from adv_algos.models.runs import SavedModel  # Imports torch.

        saved = SavedModel.find(policy)
        check_drives_others("opponent's policy", saved.env_kwargs)
        return PolicyPilot(saved.policy(), saved.env_kwargs.get("layout", layout or "default"))
    if policy is None or (isinstance(policy, str) and ":" not in policy):
        check_choice("policy, unless it is a saved model or module:name,", policy, POLICIES)
    return PolicyPilot(policy, layout)


class SkillPilot(Pilot):
    """Draws a skill every second, from a prior or else from a standard normal, and decodes it at every step."""

    def __init__(self, weights: SealWeights, prior: str, layout: str | None = None) -> None:
        self.skills, self.prior, self.layout = Skills(weights), prior, layout

    def check(self, ego: EgoInfo) -> None:
        """Refuse a layout that the skills did not learn on."""
        weights = self.skills.weights
        remedy = f", or let the opponent keep theirs with adversary_kwargs={{'layout': {weights.layout!r}}}"
        weights.check_layout(self.layout or ego.layout, remedy)

    def act(self, engine: Engine, piloted: PilotedOpponents, ego: EgoInfo) -> FloatArray:
        """Return the decoded actions."""
        features = self.skills.features(
            piloted.observe(engine, self.skills.weights.layout, self.prior == "adversarial")
        )
        held = engine.attachment("skill", np.float32, SKILL_SIZE)
        due = piloted.hand_overs["age"][piloted.worlds, 0] % SKILL_STEPS == 0
        if due.any():
            noise = np.empty((due.sum(), SKILL_SIZE), np.float32)
            _draw_noise(engine.worlds.state, piloted.worlds[due], noise)
            drawn = noise if self.prior == "random" else self.skills.from_noise(self.prior, features[due], noise)
            held[piloted.worlds[due]] = drawn
        return self.skills.decode(features, held[piloted.worlds])


class _DriverPilot(PolicyPilot):
    def __init__(self, prior: str, layout: str | None) -> None:
        super().__init__(None, layout)
        self.prior = prior

    def ego_policy(self, ego: EgoInfo) -> Any:
        driver = super().ego_policy(ego)
        if self.prior == "benign":
            return driver
        model = getattr(driver, "model", driver)
        if not hasattr(model, "with_prior"):
            raise InputError("driver_prior needs a driver trained by reskill. Leave it out.")
        other = model.with_prior(self.prior)
        return other if model is driver else dataclasses.replace(driver, model=other)


@kernel
def _draw_noise(state: Records, worlds: IntArray, out: FloatArray) -> None:
    for i in range(len(worlds)):
        for column in range(out.shape[1]):
            out[i, column] = normal(state[worlds[i]])
