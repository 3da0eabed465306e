"""Pilots for the hybrid adversary that need no weights of ours."""

from typing import Any

import numpy as np

from adv_envs._support.arrays import FloatArray, Records
from adv_envs._support.jit import kernel
from adv_envs.adversaries.base import EgoInfo
from adv_envs.adversaries.hybrid import Pilot, PilotedOpponents
from adv_envs.core.policy import policy_in_env
from adv_envs.errors import InputError
from adv_envs.sim.control.idm import idm_action
from adv_envs.sim.dynamics.steering import curvature_to_offset, steer_for, throttle_for
from adv_envs.sim.dynamics.vehicle import STANDARD_CAR
from adv_envs.sim.engine import Engine
from adv_envs.sim.geometry import clip, norm, to_frame
from adv_envs.sim.plans import OPPONENT_PLAN, slot_of_plan
from adv_envs.sim.sensors.layout import OBSERVATION_SIZE
from adv_envs.sim.state import EGO, Packed, Worlds

# The hunter. It gives up where the ego would pass further off than its reach.
_REACH, _MAX_OFFSET = 10.0, 2.5  # m
_SOONEST, _LATEST = 0.8, 2.5  # s until the meeting that it aims at
_BRAKING, _ACCELERATION, _SWERVE = 5.0, 3.0, 3.5  # m/s^2


class IdmPilot(Pilot):
    """Follows the plan's path under IDM, and so brakes for the ego."""

    hunts = False

    def act(self, engine: Engine, piloted: PilotedOpponents, ego: EgoInfo) -> FloatArray:
        """Return the controls."""
        out = np.empty((len(piloted.worlds), 2), np.float32)
        engine.run(_drive_by_rule, len(out), piloted, self.hunts, out)
        return out


class HunterPilot(IdmPilot):
    """Changes speed and swerves to meet the ego where it is heading. Out of reach, it drives as IDM."""

    hunts = True


class PolicyPilot(Pilot):
    """Drives the opponent with a policy for `AdvWaymo-v0`.

    Args:
        policy: An object with SB3's `predict`, a callable, or "module:name" of one. None means the ego's own.
        layout: The layout of the policy's observations. By default it is the ego's.
    """

    def __init__(self, policy: Any = None, layout: str | None = None) -> None:
        self.needs_driver, self.layout = policy is None, layout
        self._driver = None if policy is None else policy_in_env("opponent's policy", policy, 2)

    def act(self, engine: Engine, piloted: PilotedOpponents, ego: EgoInfo) -> FloatArray:
        """Return the policy's actions. It sees a row for every world, so that it can keep a state for each."""
        observations = np.zeros((engine.n_worlds, OBSERVATION_SIZE), np.float32)
        observations[piloted.worlds] = piloted.observe(engine, self.layout or ego.layout)
        starts = np.ones(engine.n_worlds, bool)
        starts[piloted.worlds] = piloted.hand_overs["age"][piloted.worlds, 0] == 0
        driver = self._driver or policy_in_env("ego's policy", self.ego_policy(ego), 2)
        actions, ego.states[self] = driver.predict(observations, ego.states.get(self), starts)
        return actions[piloted.worlds]

    def ego_policy(self, ego: EgoInfo) -> Any:
        """Return the ego's policy."""
        if ego.driver is None:
            raise InputError(
                "The adversary drives with the ego's policy, and was given none. Train with the callback "
                "adv_algos.ShareDriver(), or call task.share_driver(policy). An autopilot cannot drive an opponent."
            )
        return ego.driver


@kernel
def _drive_by_rule(
    begin: int, end: int, packed: Packed, worlds: Worlds, piloted: PilotedOpponents, hunts: bool, out: FloatArray
) -> None:
    for i in range(begin, end):
        w = piloted.worlds[i]
        world, hand_over = worlds.state[w], piloted.hand_overs[w, 0]
        route, actors = piloted.routes[w, : hand_over.n_route], worlds.actors[w, : world.n_actors]
        steer, throttle, in_reach = _hunt(route, actors) if hunts else (0.0, 0.0, False)
        if not in_reach:
            me = slot_of_plan(OPPONENT_PLAN)
            steer, throttle = idm_action(route, actors, me, STANDARD_CAR, hand_over.top_speed, np.inf)
        out[i, 0], out[i, 1] = world.side * steer, throttle


@kernel
def _hunt(route: Records, actors: Records) -> tuple[float, float, bool]:
    """Return the controls that shrink the miss at constant velocities, and whether that miss is within reach."""
    car, ego = actors[slot_of_plan(OPPONENT_PLAN)], actors[EGO]
    x, y = to_frame(car, ego.x - car.x, ego.y - car.y)
    vx, vy = to_frame(car, ego.vx - car.vx, ego.vy - car.vy)
    seconds = clip(-(x * vx + y * vy) / (vx * vx + vy * vy + 0.1), _SOONEST, _LATEST)
    ahead, left = x + seconds * vx, y + seconds * vy
    keeping = curvature_to_offset(route, car, STANDARD_CAR, car.lateral, 0.5)
    wanted = curvature_to_offset(route, car, STANDARD_CAR, clip(car.lateral - left, -_MAX_OFFSET, _MAX_OFFSET), 0.5)
    most = _SWERVE / max(car.vx**2 + car.vy**2, 36.0)
    steer = steer_for(STANDARD_CAR, keeping + clip(0.4 * (wanted - keeping), -most, most))
    return (
        steer,
        throttle_for(STANDARD_CAR, clip(2 * ahead / seconds**2, -_BRAKING, _ACCELERATION)),
        norm(ahead, left) < _REACH,
    )
