"""What the two numbers of an action mean. The engine and the shields work with controls: (steer, throttle)."""

import numpy as np

from adv_envs._support.arrays import FloatArray, IntArray
from adv_envs._support.jit import kernel
from adv_envs.sim.dynamics.steering import command_of, controls_between, controls_for, sharpest_curvature
from adv_envs.sim.engine import Engine
from adv_envs.sim.geometry import clip
from adv_envs.sim.state import EGO, Worlds
from adv_envs.waymo.route_actions import actions_along_route, controls_along_route, find_pursuits


class Pedals:
    """The action is (steer, throttle). Each method takes and returns a row for each of some worlds, shape (n, 2)."""

    speed_slot = 1  # The place in an action of the number that speeds up and brakes.

    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def to_controls(self, worlds: IntArray, actions: FloatArray) -> FloatArray:
        """Return the controls that some actions ask for."""
        return actions

    def from_controls(self, worlds: IntArray, controls: FloatArray) -> FloatArray:
        """Undo `to_controls`."""
        return controls

    def from_commands(self, worlds: IntArray, commands: FloatArray) -> FloatArray:
        """Return the actions for rows of acceleration [m/s^2] and curvature [1/m], in the scene's frame."""
        controls = np.empty((len(worlds), 2), np.float32)
        _controls_for_commands(self._engine.worlds, worlds, np.ascontiguousarray(commands, float), controls)
        return self.from_controls(worlds, controls)

    def executed(self, worlds: IntArray, is_replayed: bool) -> FloatArray:
        """Return the action of the last step. For a replayed ego it is the one that comes nearest to the recording."""
        controls = np.empty((len(worlds), 2), np.float32)
        _last_controls(self._engine.worlds, worlds, is_replayed, controls)
        return self.from_controls(worlds, controls)


class Accelerations(Pedals):
    """The action is (acceleration, curvature), each as a share of the most that the car can do."""

    speed_slot = 0

    def to_controls(self, worlds: IntArray, actions: FloatArray) -> FloatArray:
        """Return the controls that give the accelerations and the curvatures."""
        controls = np.empty_like(actions)
        _controls_for_shares(self._engine.worlds, worlds, actions, controls)
        return controls

    def from_controls(self, worlds: IntArray, controls: FloatArray) -> FloatArray:
        """Undo `to_controls`."""
        actions = np.empty_like(controls)
        _shares_of_controls(self._engine.worlds, worlds, controls, actions)
        return actions


class RouteOffsets(Pedals):
    """The action is (acceleration, offset to the left of the route)."""

    speed_slot = 0

    def __init__(self, engine: Engine) -> None:
        super().__init__(engine)
        self._last_pursuits = np.zeros((engine.n_worlds, 2))

    def to_controls(self, worlds: IntArray, actions: FloatArray) -> FloatArray:
        """Return the controls that give the accelerations, and steer toward the offsets."""
        controls = np.empty_like(actions)
        pursuits = self._last_pursuits[worlds] = self._pursuits(worlds)
        controls_along_route(self._engine.worlds, worlds, pursuits, actions, controls)
        return controls

    def from_controls(self, worlds: IntArray, controls: FloatArray) -> FloatArray:
        """Undo `to_controls`."""
        return self._actions_for(worlds, self._pursuits(worlds), controls)

    def executed(self, worlds: IntArray, is_replayed: bool) -> FloatArray:
        """Return the action of the last step, as seen from where the car was before it."""
        controls = Pedals(self._engine).executed(worlds, is_replayed)
        return self._actions_for(worlds, self._last_pursuits[worlds], controls)

    def _pursuits(self, worlds: IntArray) -> FloatArray:
        pursuits = np.empty((len(worlds), 2))
        find_pursuits(self._engine.bank.packed, self._engine.worlds, worlds, pursuits)
        return pursuits

    def _actions_for(self, worlds: IntArray, pursuits: FloatArray, controls: FloatArray) -> FloatArray:
        actions = np.empty_like(controls)
        actions_along_route(self._engine.worlds, worlds, pursuits, controls, actions)
        return actions


ACTIONS = {"pedals": Pedals, "acceleration": Accelerations, "route": RouteOffsets}


@kernel
def _controls_for_commands(worlds: Worlds, chosen: IntArray, commands: FloatArray, out: FloatArray) -> None:
    for i, w in enumerate(chosen):
        world = worlds.state[w]
        curvature = world.side * commands[i, 1]
        out[i, 0], out[i, 1] = controls_for(worlds.actors[w, EGO], world.vehicle, commands[i, 0], curvature)


@kernel
def _controls_for_shares(worlds: Worlds, chosen: IntArray, shares: FloatArray, out: FloatArray) -> None:
    for i, w in enumerate(chosen):
        model, share = worlds.state[w].vehicle, clip(shares[i, 0], -1.0, 1.0)
        acceleration = share * (model.max_acceleration if share > 0 else model.max_braking)
        curvature = clip(shares[i, 1], -1.0, 1.0) * sharpest_curvature(model)
        out[i, 0], out[i, 1] = controls_for(worlds.actors[w, EGO], model, acceleration, curvature)


@kernel
def _shares_of_controls(worlds: Worlds, chosen: IntArray, controls: FloatArray, out: FloatArray) -> None:
    for i, w in enumerate(chosen):
        model = worlds.state[w].vehicle
        acceleration, curvature = command_of(worlds.actors[w, EGO], model, controls[i, 0], controls[i, 1])
        out[i, 0] = clip(acceleration / (model.max_acceleration if acceleration > 0 else model.max_braking), -1.0, 1.0)
        out[i, 1] = clip(curvature / sharpest_curvature(model), -1.0, 1.0)


@kernel
def _last_controls(worlds: Worlds, chosen: IntArray, is_replayed: bool, out: FloatArray) -> None:
    for i, w in enumerate(chosen):
        world, ego = worlds.state[w], worlds.actors[w, EGO]
        steer, throttle = float(ego.steer), float(ego.throttle)
        if is_replayed and world.step > 0:
            steer, throttle = controls_between(worlds.trails[w, world.step - 1], ego, world.vehicle)
        out[i, 0], out[i, 1] = world.side * steer, throttle
