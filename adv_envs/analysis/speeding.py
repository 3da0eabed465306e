"""The rule for speeding."""

from adv_envs._support.arrays import Records
from adv_envs._support.jit import kernel
from adv_envs.sim.geometry import norm
from adv_envs.sim.map.routes import project
from adv_envs.sim.state import DT

TOLERANCE = 1.1  # times the limit
LASTING_STEPS = 10
_SLOWING = 1.0  # m/s^2 by which an ego that finds itself too fast must slow down
_LEEWAY = 1.0  # m/s, which gives it a second to begin
_SEARCH = 10  # segments of the route on each side of the last place


@kernel
def speeding_since(route: Records, trail: Records, first_step: int) -> int:
    """Return the step from which the ego first drove 10% over the limit for a second, or -1 if it never did.

    An ego that starts too fast, or comes to a lower limit, is excused as long as it slows down.

    Args:
        route: The ROUTE_POINTs of the ego's route.
        trail: Its POSEs from step 0.
        first_step: The step at which it began to drive by itself.
    """
    cursor, n_over, allowed = 0, 0, 0.0
    for step in range(len(trail)):
        pose = trail[step]
        cursor = project(route, cursor - _SEARCH, cursor + _SEARCH, pose.x, pose.y)[0]
        speed, limit = norm(pose.vx, pose.vy), route[cursor].limit
        if step <= first_step or limit <= 0:
            allowed = speed + _LEEWAY
        else:
            allowed = max(TOLERANCE * limit, min(allowed - _SLOWING * DT, speed + _LEEWAY))
        n_over = n_over + 1 if speed > allowed else 0
        if n_over == LASTING_STEPS:
            return step - LASTING_STEPS + 1
    return -1
