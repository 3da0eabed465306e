"""The kernels that start, advance and observe the worlds. A tick is one low-level step of 0.1 s."""

from typing import NamedTuple

from adv_envs._support.arrays import FloatArray, IntArray, Records
from adv_envs._support.jit import kernel
from adv_envs.core.episodes import episode_dtype
from adv_envs.intersim import traffic
from adv_envs.intersim.paths import MAX_ACCELERATION, N_BINS, Paths, acceleration_bin, path_of
from adv_envs.intersim.sensors import observe
from adv_envs.sim.contact import first_contact
from adv_envs.sim.geometry import clip, norm
from adv_envs.sim.state import DT

AUTOPILOTS = (None, "replay", "idm")
_REPLAY, _IDM = 1, 2
ARRIVAL = 0.5  # m from the path's end
COMPARED_TICK = 100  # at which the position is compared with the recording
MAX_TICKS = 1000

EPISODE = episode_dtype(
    *((name, "i8") for name in ("scene", "ticks", "crash_with")),
    *((name, "f8") for name in ("speed", "distance", "speed_sum", "position_error", "worst_error", "action")),
    ("histogram", "i4", (N_BINS,)),
    ("success", "?"),
    ("compared", "?"),
)


class TickInputs(NamedTuple):
    """The arrays that a task keeps from step to step."""

    paths: Paths
    episodes: Records  # One EPISODE for each world.
    cars: Records  # One CAR for each track, shape (n_worlds, max_tracks).


class Controls(NamedTuple):
    """What drives the ego and the traffic in one tick."""

    actions: FloatArray  # The ego's actions in [-1, 1], shape (n_worlds,).
    autopilot: int  # An index in AUTOPILOTS. An autopilot overrides the actions.
    reactive: bool  # Whether the traffic brakes for the ego, keeps clear as it appears, and outlasts the scene.


# Numba confuses two named tuples that share their name and fields, and then dispatches each call slowly. This name must
# therefore differ from that of the same tuple in `adv_envs.acc.stepping`.
class TickResults(NamedTuple):
    """The arrays that `advance` fills, with a row for each world. It adds to the rewards and the costs."""

    observations: FloatArray
    rewards: FloatArray
    costs: FloatArray


@kernel
def start(batch: TickInputs, chosen: IntArray) -> None:
    """Put the chosen worlds at step 0 of their scenes."""
    paths = batch.paths
    for w in chosen:
        episode = batch.episodes[w]
        scene = paths.scenes[episode.scene]
        for index in range(scene.n_tracks):
            car, track = batch.cars[w, index], paths.tracks[scene.tracks + index]
            car.mode, car.leads, car.acceleration = traffic.REPLAYING, index == scene.ego, 0.0
            car.half_length, car.half_width = track.half_length, track.half_width
            traffic.replay(path_of(paths, scene, index), -track.first, car)
        episode.ticks, episode.crash_with, episode.success, episode.compared = 0, -1, False, False
        episode.speed = episode.speed_sum = batch.cars[w, scene.ego].speed
        episode.distance = episode.position_error = episode.worst_error = episode.action = 0.0
        for number in range(N_BINS):
            episode.histogram[number] = 0


@kernel
def advance(
    begin: int, end: int, batch: TickInputs, chosen: IntArray, controls: Controls, results: TickResults
) -> None:
    """Advance the chosen worlds from `begin` to `end` by one tick."""
    paths = batch.paths
    for w in chosen[begin:end]:
        episode = batch.episodes[w]
        scene = paths.scenes[episode.scene]
        cars, path = batch.cars[w, : scene.n_tracks], path_of(paths, scene, scene.ego)
        ego, wanted = cars[scene.ego], MAX_ACCELERATION * controls.actions[w]
        if controls.autopilot == _REPLAY:
            wanted = traffic.tracking_acceleration(path, episode.ticks, ego)
        elif controls.autopilot == _IDM:
            wanted = traffic.idm_acceleration(path, cars, scene.ego, True).acceleration
        ego.acceleration = clip(wanted, -MAX_ACCELERATION, MAX_ACCELERATION)
        if controls.reactive:
            traffic.react(paths, scene, cars, episode.ticks)
        episode.ticks += 1
        traffic.drive(path, ego)
        traffic.move_others(paths, scene, cars, episode.ticks, controls.reactive)

        episode.histogram[acceleration_bin((ego.speed - episode.speed) / DT)] += 1
        episode.speed = ego.speed
        episode.distance = min(ego.along, scene.length)
        episode.action = ego.acceleration / MAX_ACCELERATION
        episode.speed_sum += ego.speed
        if episode.ticks < len(path):
            error = norm(ego.x - path[episode.ticks].x, ego.y - path[episode.ticks].y)
            episode.worst_error = max(episode.worst_error, error)
            if episode.ticks == COMPARED_TICK:
                episode.position_error, episode.compared = error, True
        episode.crash_with = first_contact(cars, scene.ego)
        episode.success = episode.crash_with < 0 and ego.along >= scene.length - ARRIVAL
        episode.terminated = episode.success or episode.crash_with >= 0
        last_tick = scene.n_steps - 1 + (scene.steps_after if controls.reactive else 0)
        episode.truncated = episode.ticks >= min(MAX_TICKS, last_tick) and not episode.terminated
        results.rewards[w] += 0.01 * ego.speed
        results.costs[w] += episode.crash_with >= 0
        observe(cars, scene.ego, results.observations[w])


@kernel
def observe_worlds(batch: TickInputs, chosen: IntArray, out: FloatArray) -> None:
    """Write the observations of the chosen worlds, a row each."""
    for i in range(len(chosen)):
        scene = batch.paths.scenes[batch.episodes[chosen[i]].scene]
        observe(batch.cars[chosen[i], : scene.n_tracks], scene.ego, out[i])
