"""Observers: what turns a world into a policy's observation."""

import abc
import functools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from adv_envs._support.arrays import FloatArray, IntArray
from adv_envs._support.jit import kernel
from adv_envs.sim.engine import Engine
from adv_envs.sim.sensors import objects, risk_layout
from adv_envs.sim.sensors.layout import FIELDS, LAYOUTS, OBSERVATION_SIZE, Field
from adv_envs.sim.sensors.motions import motions_of, track_motions
from adv_envs.sim.sensors.object_layout import COLUMNS, OBJECT_LAYOUT, ROW_TYPES, SHAPES, Column
from adv_envs.sim.sensors.vector import observe_ego, observe_other
from adv_envs.sim.state import ACTOR, EGO, ROUTE_POINT, STOP, Packed, Worlds

Tables = dict[str, FloatArray]


class Observer(abc.ABC):
    """An observation space, the code that fills it, and names for its parts.

    Its methods return a batch: an array with a row for each observation, or a dict of such arrays.

    Attributes:
        space: The space of one observation.
        fields: Its parts, by name.
        step_layout: The index in `LAYOUTS` if a task's step can write the observation itself, which is faster than a
            second pass over the worlds. Otherwise None.
    """

    space: spaces.Space[Any]
    fields: Mapping[str, Field | Column]
    step_layout: int | None = None

    @abc.abstractmethod
    def zeros(self, count: int) -> Any:
        """Return a batch that holds only zeros."""

    @abc.abstractmethod
    def observe(self, engine: Engine, worlds: IntArray) -> Any:
        """Return what the ego observes of `engine.perceived` in each of some started worlds, without changing them."""

    @abc.abstractmethod
    def observe_other(self, engine: Engine, world: int, slot: int) -> Any:
        """Return a batch of one: what another actor observes of the true world."""

    def watch(self, engine: Engine, worlds: IntArray, is_start: bool) -> None:  # noqa: B027
        """Note what the egos perceive after each reset and step, also where nobody asks for an observation."""

    def observe_track(self, engine: Engine, world: int, track: int) -> Any:
        """Return a batch of one: what any track that is in a world now observes."""
        slot = engine.slot(world, track)
        return self.observe(engine, np.array([world])) if slot == EGO else self.observe_other(engine, world, slot)


class VectorObserver(Observer):
    """Rays, the route, the nearest vehicles and the vehicle's own motion, in one of the `LAYOUTS`."""

    def __init__(self, layout: str) -> None:
        self.space = spaces.Box(0.0, 1.0, (OBSERVATION_SIZE,), np.float32)
        self.fields = FIELDS[layout]
        self.step_layout = self._layout = LAYOUTS.index(layout)

    def zeros(self, count: int) -> FloatArray:
        """Return zeros, shape (count, 112)."""
        return np.zeros((count, OBSERVATION_SIZE), np.float32)

    def observe(self, engine: Engine, worlds: IntArray) -> FloatArray:
        """Return the observations, shape (len(worlds), 112)."""
        out = np.empty((len(worlds), OBSERVATION_SIZE), np.float32)
        engine.run_on_perceived(_observe_egos, len(worlds), worlds, self._layout, out)
        return out

    def observe_other(self, engine: Engine, world: int, slot: int) -> FloatArray:
        """Return the observation, shape (1, 112)."""
        out = self.zeros(1)
        spare, spare_route = np.zeros(1, ACTOR), np.zeros(engine.bank.max_steps + 1, ROUTE_POINT)
        observe_other(engine.bank.packed, engine.worlds, world, slot, self._layout, spare, spare_route, out[0])
        return out


class ObjectObserver(Observer):
    """Tables of the ego, the nearest road users, the route, the map nearby and the lights ahead."""

    def __init__(self) -> None:
        self.space = spaces.Dict({key: spaces.Box(-1.0, 1.0, shape, np.float32) for key, shape in SHAPES.items()})
        self.fields = COLUMNS

    def zeros(self, count: int) -> Tables:
        """Return tables of padding."""
        return {key: np.zeros((count, *shape), np.float32) for key, shape in SHAPES.items()}

    def observe(self, engine: Engine, worlds: IntArray) -> Tables:
        """Return the tables, each with a first axis of len(worlds)."""
        out = self.zeros(len(worlds))
        engine.run_on_perceived(objects.observe_egos, len(worlds), worlds, _as_records(out))
        return out

    def observe_other(self, engine: Engine, world: int, slot: int) -> Tables:
        """Return the tables, each with a first axis of 1."""
        out, n_stops = self.zeros(1), engine.bank.packed.index["n_stops"][engine.worlds.state["scene"][world]]
        route = np.zeros(engine.bank.max_steps + 1, ROUTE_POINT)
        spare = objects.ObserverSpare(np.zeros(1, ACTOR), route, np.zeros(n_stops, STOP))
        objects.observe_other(engine.bank.packed, engine.worlds, world, slot, spare, _as_records(out), 0)
        return out


class RiskObserver(Observer):
    """The car's motion, the route ahead, and the risk of a contact under each of eight manoeuvres."""

    def __init__(self) -> None:
        self.space = spaces.Box(-risk_layout.LIMIT, risk_layout.LIMIT, (risk_layout.SIZE,), np.float32)
        self.fields = risk_layout.RISK_FIELDS

    def zeros(self, count: int) -> FloatArray:
        """Return zeros, with a row for each observation."""
        return np.zeros((count, risk_layout.SIZE), np.float32)

    def watch(self, engine: Engine, worlds: IntArray, is_start: bool) -> None:
        """Estimate each road user's acceleration."""
        track_motions(engine, worlds, is_start)

    def observe(self, engine: Engine, worlds: IntArray) -> FloatArray:
        """Return the observations, with a row for each world."""
        out = self.zeros(len(worlds))
        rows = out.view(risk_layout.ROW)[:, 0]
        engine.run_on_perceived(risk_layout.observe_egos, len(worlds), worlds, motions_of(engine), rows, out)
        return out

    def observe_other(self, engine: Engine, world: int, slot: int) -> FloatArray:
        """Return the observation as one row. The accelerations in it are the ego's estimates."""
        out, spare = self.zeros(1), (np.zeros(1, ACTOR), np.zeros(engine.bank.max_steps + 1, ROUTE_POINT))
        rows = out.view(risk_layout.ROW)[:, 0]
        risk_layout.observe_other(engine.bank.packed, engine.worlds, world, slot, *spare, motions_of(engine), rows, out)
        return out


OBSERVERS: dict[str, Callable[[], Observer]] = {
    **{layout: functools.partial(VectorObserver, layout) for layout in LAYOUTS},
    OBJECT_LAYOUT: ObjectObserver,
    risk_layout.RISK_LAYOUT: RiskObserver,
}


def make_observer(layout: str) -> Observer:
    """Return the observer that the argument `layout` names."""
    return OBSERVERS[layout]()


def _as_records(tables: Tables) -> objects.ObjectTables:
    return objects.ObjectTables(*[tables[key].view(ROW_TYPES[key])[..., 0] for key in objects.ObjectTables._fields])


@kernel
def _observe_egos(
    begin: int, end: int, packed: Packed, worlds: Worlds, chosen: IntArray, layout: int, out: FloatArray
) -> None:
    for i in range(begin, end):
        observe_ego(packed, worlds, chosen[i], layout, out[i])
