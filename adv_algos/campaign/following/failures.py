"""The failure scene of a follower's crash."""

import dataclasses

import numpy as np

from adv_algos.campaign.records import Approach
from adv_envs.acc.vehicle import CAR_LENGTH, CAR_WIDTH
from adv_envs.acc.vehicle import DT as TICK
from adv_envs.scenes import EdgeKind, LaneKind, Polylines, Scene
from adv_envs.scenes.scene import DT
from adv_envs.scenes.stored_crash import Paths, StoredCrash

FOLLOWER, LEAD = 0, 1  # The tracks of the two cars.
CAR_HEIGHT = 1.5  # m
_STEPS_AFTER_CONTACT = 20  # Both cars keep their speeds, so that the follower's route does not end at the contact.
_ROAD_BEYOND, _ROAD_HALF_WIDTH = 50.0, 2.5  # m
# The least gap before the contact, and the least overlap at it [m]. A car that creeps into its lead overlaps it by so
# little that the rounding in an exported file could undo the contact or bring it forward.
_CLEARANCE = 0.01


def failure_scene(scene_id: str, approach: Approach, contact_time: float, attacked: bool) -> Scene:
    """Return the seconds before a follower's crash, on a straight synthetic road.

    Args:
        scene_id: The scene's id.
        approach: The simulated states up to the contact.
        contact_time: The episode's time at the contact [s].
        attacked: Whether the lead was an adversary, rather than ordinary traffic.
    """
    tick_times = TICK * np.arange(len(approach.gaps))
    step_times = np.arange(tick_times[-1], -1e-9, -DT)[::-1]  # Counted back, so that the last step is the contact.
    follower_x = np.interp(step_times, tick_times, TICK * np.cumsum(approach.speeds, dtype=float))
    gaps = np.interp(step_times, tick_times, approach.gaps)
    speeds = np.interp(step_times, tick_times, approach.speeds)
    lead_speeds = np.interp(step_times, tick_times, approach.lead_speeds)
    gaps[:-1] = np.maximum(gaps[:-1], _CLEARANCE)
    gaps[-1] = min(gaps[-1], -_CLEARANCE)

    x, vx = np.array([follower_x, follower_x + CAR_LENGTH + gaps]), np.array([speeds, lead_speeds])  # (2, n_steps)
    x = np.hstack([x, x[:, -1:] + vx[:, -1:] * DT * np.arange(1, _STEPS_AFTER_CONTACT + 1)])
    vx = np.pad(vx, ((0, 0), (0, _STEPS_AFTER_CONTACT)), "edge")
    zeros = np.zeros_like(x)
    road_x = np.array([x.min() - _ROAD_BEYOND, x.max() + _ROAD_BEYOND])
    scene = Scene(
        id=scene_id,
        dataset="synthetic",
        ego=FOLLOWER,
        opponents=(LEAD,),
        positions=np.stack([x, zeros], axis=2),
        velocities=np.stack([vx, zeros], axis=2),
        headings=zeros,
        valid=np.ones(x.shape, bool),
        sizes=np.tile(np.array([CAR_LENGTH, CAR_WIDTH, CAR_HEIGHT], np.float32), (2, 1)),
        lanes=Polylines.of([("lane", LaneKind.FREEWAY, np.column_stack([road_x, [0, 0]]))]),
        road_edges=Polylines.of(
            (f"edge{y}", EdgeKind.BOUNDARY, np.column_stack([road_x, [y, y]]))
            for y in (-_ROAD_HALF_WIDTH, _ROAD_HALF_WIDTH)
        ),
    )
    until_contact = np.s_[:, : len(step_times)]
    paths = Paths(
        tracks=np.array([FOLLOWER, LEAD]),
        sizes=scene.sizes[:, :2],
        positions=scene.positions[until_contact],
        elevations=scene.elevations[until_contact],
        headings=scene.headings[until_contact],
        velocities=scene.velocities[until_contact],
        valid=scene.valid[until_contact],
    )
    start_time = round(contact_time - (len(step_times) - 1) * DT, 2)
    stored = StoredCrash(world="{}", attacker=LEAD if attacked else -1, other=LEAD, paths=paths, start_time=start_time)
    return dataclasses.replace(scene, crash=stored)
