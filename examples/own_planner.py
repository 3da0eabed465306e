"""Your own planner: follow the route, and stop for whatever is in the way and for red lights.

Attack it with `adv attack examples.own_planner:RouteFollower`, or run this file to score it.
"""

import numpy as np

import adv_algos
import adv_envs


class RouteFollower(adv_envs.Planner):
    """Drives at the speed limit, or at the speed from which it can stop gently in the room ahead."""

    has_memory = False

    def reset(self, briefing):
        """Keep the route and the car."""
        self.briefing = briefing

    def plan(self, view):
        """Return the next two seconds along the route."""
        briefing, ego, objects, lights = self.briefing, view.ego, view.objects, view.lights
        route, along, car = briefing.route, briefing.route_along, briefing.vehicle
        distances = np.linalg.norm(objects.positions[:, None] - route, axis=2)  # From each object to each route point.
        places = along[distances.argmin(axis=1)]
        in_the_way = (distances.min(axis=1) < (car.width + objects.sizes[:, 1]) / 2 + 0.3) & (places > ego.along)
        # A leader that brakes hard still travels some way.
        rears = places - objects.sizes[:, 0] / 2 + (objects.velocities**2).sum(axis=1) / 16
        lines = lights.along[(lights.is_red | lights.is_amber) & (lights.along > ego.along + car.length / 2)]
        room = np.concatenate([rears[in_the_way] - 2, lines - 1, [np.inf]]).min() - ego.along - car.length / 2

        limit = np.interp(ego.along, along, briefing.route_speed_limits) or 13.0
        wanted_speed = min(limit, np.sqrt(2 * 2.0 * max(room - 0.5 * ego.speed, 0)))
        acceleration = np.clip(2 * (wanted_speed - ego.speed), -car.max_braking, 1.5)
        speeds = np.maximum(ego.speed + acceleration * np.arange(0.05, 2, 0.1), 0)
        ahead = ego.along + 0.1 * speeds.cumsum()
        beyond = np.maximum(ahead - along[-1], 0)[:, None] * (route[-1] - route[-2]) / along[1]
        return adv_envs.Trajectory(np.column_stack([np.interp(ahead, along, axis) for axis in route.T]) + beyond, 0.1)


if __name__ == "__main__":
    summary = adv_algos.evaluate(RouteFollower, data="synthetic:40").summary()
    print(f"Success {summary['unattacked']['success_rate']:.0%}; under attack, crash {summary['crash_rate']:.0%}")
