"""`Engine`: the state of a batch of worlds on a scene set, and what Python needs to set them up and look inside."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from adv_envs._support.arrays import IntArray, Record, Records, copy_rows, grown
from adv_envs._support.threads import default_threads, run_parallel
from adv_envs.errors import InputError
from adv_envs.scenes import Scene
from adv_envs.sim.bank import SceneBank
from adv_envs.sim.dynamics.specification import LOGGED, Vehicle, model_of
from adv_envs.sim.dynamics.vehicle import PUBLISHED_CAR, STANDARD_CAR
from adv_envs.sim.geometry import wrap_angle
from adv_envs.sim.plans import OPPONENT_PLAN, assign_plan
from adv_envs.sim.poses import track_poses
from adv_envs.sim.state import ACTOR, EGO, PLANNED, POSE, WORLD, Worlds, make_poses, random_state

STEPS_PAST_LOG = 30  # that a trail has room for without `reserve_trails`
PERCEIVED = "perceived"  # The name of an attachment; see `Engine.perceived`.


class SavedWorlds(NamedTuple):
    """A copy of some worlds of an engine, with their attachments."""

    worlds: Worlds
    attached: dict[str, Records]


class Engine:
    """Worlds on the scenes of a bank.

    Args:
        bank: The scenes.
        n_worlds: The size of the batch.
        n_threads: Threads that share the worlds. By default, as many as pay off.

    Attributes:
        worlds: The state. Loading a larger scene replaces its arrays, so do not keep them.
        attached: Further state with a row for each world, by name; see `attachment`.
    """

    def __init__(self, bank: SceneBank, n_worlds: int, n_threads: int | None = None) -> None:
        self.bank, self.n_worlds = bank, n_worlds
        self.n_threads = n_threads or default_threads(2 * n_worlds)  # A step costs enough for a thread to pay sooner.
        self.worlds = Worlds(
            state=np.zeros(n_worlds, WORLD),
            actors=np.zeros((n_worlds, 1), ACTOR),
            planned=np.zeros((n_worlds, 1), PLANNED),
            plans=np.zeros((n_worlds, 1, 1), POSE),
            trails=np.zeros((n_worlds, 1), POSE),
        )
        self.worlds.state["random"] = np.random.SeedSequence().generate_state(n_worlds, np.uint64)
        self.worlds.state["vehicle"] = PUBLISHED_CAR if bank.published else STANDARD_CAR
        self.attached: dict[str, Records] = {}

    @property
    def perceived(self) -> Worlds:
        """The worlds with the ACTORs as their egos perceive them. Without faulty sensors these are the true ones."""
        if PERCEIVED not in self.attached:
            return self.worlds
        return self.worlds._replace(actors=self.attached[PERCEIVED])

    def set_vehicle(self, vehicle: Vehicle | str) -> None:
        """Give every world's ego a car, or the recorded size for `LOGGED`, from the next start on."""
        self.worlds.state["has_logged_size"] = vehicle == LOGGED
        if isinstance(vehicle, Vehicle):
            self.worlds.state["vehicle"] = model_of(vehicle)

    def vehicle(self, world: int) -> Vehicle:
        """Return the car of a started world's ego."""
        model = self.worlds.state["vehicle"][world]
        abilities = {name: model[name] for name in ("max_acceleration", "max_braking", "top_speed")}
        # A recorded size may lie outside of what a user is allowed to ask for.
        return Vehicle.nearest(
            length=2 * model["half_length"], width=2 * model["half_width"], wheelbase=model["wheelbase"], **abilities
        )

    def seed(self, world: int, seed: int) -> None:
        """Restart one world's random numbers."""
        self.worlds.state["random"][world] = random_state(seed)

    def load(self, scenes: IntArray) -> None:
        """Pack the scenes, given by index, and make room for them in every world."""
        self.bank.load(scenes)
        self.reserve_plans(1)

    def reserve_plans(self, count: int) -> None:
        """Make room in every world for that many plans, and for the largest scene of the bank."""
        state, actors, planned, plans, trails = self.worlds
        count = max(count, planned.shape[1])
        # A planned track may be one that the packed scene leaves out.
        n_actors, n_steps = self.bank.max_tracks + count, self.bank.max_steps
        if actors.shape[1] < n_actors or planned.shape[1] < count or plans.shape[2] < n_steps:
            planned = grown(planned, count, 1)
            plans = grown(grown(plans, planned.shape[1], 1), n_steps, 2)
            self.worlds = Worlds(
                state, grown(actors, self.bank.max_tracks + planned.shape[1], 1), planned, plans, trails
            )
        self.reserve_trails(n_steps + STEPS_PAST_LOG)

    def reserve_trails(self, n_poses: int) -> None:
        """Make room for that many poses in every trail. A trail that is full misses the later steps."""
        if self.worlds.trails.shape[1] < n_poses:
            self.worlds = self.worlds._replace(trails=grown(self.worlds.trails, n_poses, 1))

    def attachment(self, name: str, dtype: DTypeLike, width: int = 1) -> Records:
        """Return an array of shape (n_worlds, at least `width`) that snapshots and copies of worlds include.

        It starts as zeros, and a reset does not clear it. An adversary keeps its state within an episode here.
        """
        if name not in self.attached:
            self.attached[name] = np.zeros((self.n_worlds, width), dtype)
        self.attached[name] = grown(self.attached[name], width, 1)
        return self.attached[name]

    def run(self, kernel: Callable[..., None], count: int, *arguments: Any) -> None:
        """Call `kernel(begin, end, packed, worlds, *arguments)` on the threads, for parts of `range(count)`."""
        if self.n_threads == 1 or count < min(16, self.n_worlds // 8):  # The few resets of a step are too little work.
            kernel(0, count, self.bank.packed, self.worlds, *arguments)
        else:
            run_parallel(self.n_threads, kernel, count, self.bank.packed, self.worlds, *arguments)

    def run_on_perceived(self, kernel: Callable[..., None], count: int, *arguments: Any) -> None:
        """Do as `run`, with `perceived` in place of the true worlds."""
        run_parallel(self.n_threads, kernel, count, self.bank.packed, self.perceived, *arguments)

    def scene(self, world: int) -> Scene:
        """Return the scene that a world plays."""
        return self.bank.scene(self.worlds.state["scene"][world])

    def ego_record(self, world: int) -> Record:
        """Return the TRACK that the ego stands in for."""
        state, store = self.worlds.state[world], self.bank.store
        return store.rows("tracks", state["scene"])[store.rows("egos", state["scene"])[state["ego_choice"]]]

    def ego_track(self, world: int) -> int:
        """Return the index in the scene of the track that the ego stands in for."""
        return int(self.ego_record(world)["track"])

    def actors(self, world: int) -> Records:
        """Return a copy of the ACTORs that are in a world now, the ego first."""
        actors = self.worlds.actors[world, : self.worlds.state["n_actors"][world]]
        return actors[actors["valid"]]

    def slot(self, world: int, track: int) -> int:
        """Return the place in `worlds.actors[world]` of a track that is in the world now."""
        actors = self.worlds.actors[world, : self.worlds.state["n_actors"][world]]
        slots = np.flatnonzero(actors["valid"] & (actors["track"] == track))
        if not len(slots):
            present = sorted(self.actors(world)["track"].tolist())
            raise InputError(f"Track {track} is not in world {world} now. Choose from: {present}.")
        return int(slots[0])

    def route(self, world: int) -> Records:
        """Return the ROUTE_POINTs of the ego's route."""
        track = self.ego_record(world)
        return self.bank.store.rows("routes", self.worlds.state["scene"][world])[track["route"] :][: track["n_route"]]

    def script_opponent(
        self, world: int, track: int, first_step: int, positions: ArrayLike, headings: ArrayLike
    ) -> None:
        """Give a track of any kind a plan, in a world that is about to start. It replays its log until `first_step`.

        Several tracks may get plans. The first is the episode's opponent, and a second plan for a track replaces its
        first.

        Args:
            world: The world's index.
            track: The track's index in the scene.
            first_step: The step of the first position.
            positions: In the scene's frame [m], shape (n, 2). If they end before the scene, the track vanishes.
            headings: [rad], shape (n,).
        """
        scene = self.scene(world)
        positions, headings = np.asarray(positions, float), np.asarray(headings, float)
        if not 0 <= track < scene.n_tracks or track == self.ego_track(world):
            raise InputError(
                f"track={track} cannot be the opponent in scene {scene.id!r}. Give a track other than the ego."
            )
        if not (0 < first_step < scene.n_steps and scene.valid[track, first_step - 1]):
            raise InputError(f"first_step={first_step} must follow a valid state of track {track}, within the log.")
        if positions.shape != (headings.size, 2) or not (np.isfinite(positions).all() and np.isfinite(headings).all()):
            raise InputError(
                f"A plan needs finite positions (n, 2) and headings (n,), got {positions.shape} and {headings.shape}."
            )
        velocities = np.diff(positions, axis=0, prepend=scene.positions[track, first_step - 1][None]) / scene.dt
        future = make_poses(positions - scene.origin, scene.elevations[track, first_step - 1], headings, velocities)
        plan = np.concatenate([track_poses(scene, track)[:first_step], future, np.zeros(scene.n_steps, POSE)])
        self.set_plans(world, {track: plan[: scene.n_steps]})

    def set_plans(self, world: int, plans: Mapping[int, Records]) -> None:
        """Give tracks their POSEs, shape (n_steps,). In a started world, only tracks that have plans can get others."""
        scene = self.scene(world)
        self.reserve_plans(len(self.plans(world).keys() | plans.keys()))
        for track, poses in plans.items():
            index = assign_plan(self.worlds, world, track, int(scene.kinds[track]), *(scene.sizes[track, :2] / 2))
            self.worlds.plans[world, index, : len(poses)] = poses

    def plans(self, world: int) -> dict[int, Records]:
        """Return a copy of the POSEs of each plan in a world, by track: shape (n_steps,). The opponent's is first."""
        state = self.worlds.state[world]
        tracks = self.worlds.planned["track"][world, : state["n_plans"]].tolist()
        n_steps = self.bank.store.index["n_steps"][state["scene"]]
        return {track: self.worlds.plans[world, index, :n_steps].copy() for index, track in enumerate(tracks)}

    def clear_plans(self, worlds: IntArray) -> None:
        """Take back all plans of some worlds that are about to start."""
        self.worlds.state["n_plans"][worlds] = 0

    def opponents(self, worlds: IntArray) -> IntArray:
        """Return the opponent's track in each of some worlds, or -1 where nobody has a plan."""
        has_plan = self.worlds.state["n_plans"][worlds] > 0
        return np.where(has_plan, self.worlds.planned["track"][worlds, OPPONENT_PLAN], np.int32(-1))

    def move_ego(
        self, world: int, position: ArrayLike, heading: float, velocity: ArrayLike, controls: ArrayLike
    ) -> None:
        """Put the ego where another simulator has driven it, before a step under `EgoControl.EXTERNAL`."""
        ego = self.worlds.actors[world, EGO]
        ego["turn"], ego["heading"] = wrap_angle(heading - float(ego["heading"])), heading
        ego["cos"], ego["sin"] = np.cos(heading), np.sin(heading)
        ego["x"], ego["y"], ego["vx"], ego["vy"], ego["steer"], ego["throttle"] = np.ravel(
            [position, velocity, controls]
        )

    def snapshot(self, worlds: IntArray) -> SavedWorlds:
        """Return a copy of some worlds."""
        attached = {name: array[worlds] for name, array in self.attached.items()}
        return SavedWorlds(Worlds(*(array[worlds] for array in self.worlds)), attached)

    def restore(self, saved: SavedWorlds, worlds: IntArray) -> None:
        """Put a snapshot into some worlds. A snapshot of one world can fill many."""
        self._fill(worlds, saved, np.broadcast_to(np.arange(len(saved.worlds.state)), np.shape(worlds)))

    def copy_from(self, source: "Engine", sources: IntArray, worlds: IntArray) -> None:
        """Make some worlds copies of as many of another engine on the same scenes, without what the egos perceive."""
        attached = {name: array for name, array in source.attached.items() if not name.startswith(PERCEIVED)}
        self._fill(worlds, SavedWorlds(source.worlds, attached), sources)

    def _fill(self, worlds: IntArray, saved: SavedWorlds, rows: IntArray) -> None:
        state = saved.worlds.state[rows]
        self.bank.load(state["scene"])
        self.reserve_plans(int(state["n_plans"].max(initial=1)))
        self.reserve_trails(min(int(state["step"].max(initial=0)) + 1, saved.worlds.trails.shape[1]))
        self.worlds.state[worlds] = state
        for target, source in zip(self.worlds[1:], saved.worlds[1:], strict=True):
            copy_rows(source, rows, target, worlds)
        for name in self.attached.keys() - saved.attached.keys():
            self.attached[name][worlds] = 0
        for name, source in saved.attached.items():
            copy_rows(source, rows, self.attachment(name, source.dtype, source.shape[1]), worlds)
