"""A pilot's step outside `protocol="cat"`: within a real road user's limits, and never into a dead end.

The rest of the opponent's plan always holds a way to keep clear. A pilot's action is taken only if there is such a way
after it too. Otherwise the opponent keeps to the last one for this step.
"""

from adv_envs._support.arrays import Record, Records
from adv_envs._support.jit import kernel
from adv_envs.adversaries.candidates import ATTACK_STEP
from adv_envs.adversaries.obstacles import first_conflict
from adv_envs.adversaries.restraint import RECORDED_SPAN, Restraint, copy_poses, follow_route, go_on_clear
from adv_envs.adversaries.smooth_motion import accelerations_at, advance, smooth_limits
from adv_envs.sim.dynamics.steering import acceleration_of, curvature_of
from adv_envs.sim.dynamics.vehicle import STANDARD_CAR
from adv_envs.sim.map.routes import height_at
from adv_envs.sim.state import Packed


@kernel
def apply_guarded_controls(
    packed: Packed, restraint: Restraint, i: int, route: Records, actor: Record, plan: Records, step: int, age: int
) -> None:
    """Rewrite attacker `i`'s plan after a step, by the `steer` and `throttle` of its ACTOR, which is on its route.

    Args:
        age: The steps that the pilot has driven.
    """
    attacker, trial, tables = restraint.attackers[i], restraint.trials[i, : len(plan)], restraint.obstacles
    acceleration, curvature = acceleration_of(STANDARD_CAR, actor.throttle), curvature_of(STANDARD_CAR, actor.steer)
    present = accelerations_at(plan, step, RECORDED_SPAN if age == 0 and step < ATTACK_STEP else 1)
    copy_poses(plan, trial, 0, step + 1)
    present = advance(plan[step], present, acceleration, curvature, smooth_limits(attacker), trial[step + 1])
    cursor = actor.cursor + 0  # As 64 bits, or Numba would compile the callees once more.
    trial[step + 1].z = height_at(route, cursor, actor.along)
    is_clear = first_conflict(packed, tables, attacker, trial, step + 1, step + 2) < 0
    if not (is_clear and go_on_clear(packed, tables, attacker, route, cursor, trial, step + 1, present)):
        if plan[-1].valid and first_conflict(packed, tables, attacker, plan, step + 1, len(plan)) < 0:
            return
        # A user's planner need not keep clear, and then there is nothing better than the pilot's action.
        follow_route(attacker, route, cursor, trial[step + 1 :], present, 0.0, 0.0)
    copy_poses(trial, plan, step + 1, len(plan))
