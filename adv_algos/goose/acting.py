"""The actor of the shipped designer as a kernel. It computes what `ScenarioGRU` and SAC's actor do, for one scenario.

Torch spends most of its time on the calls themselves when a batch has only a few scenarios.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from adv_envs._support.arrays import FloatArray
from adv_envs._support.dense import affine, rectify
from adv_envs._support.jit import kernel
from adv_envs.goose.observation import DISTANCE_SCALE, FRAMES_SIZE, N_FEATURES, N_FRAMES, N_VEHICLES
from adv_envs.sim.geometry import norm

FRAME_FEATURES = 28
N_PERIODS = 5
_F = np.float32


class FlatActor(NamedTuple):
    """The layers, each as `affine` reads it: the transposed weights, then the biases."""

    from_frame: FloatArray  # The GRU's three gates: reset, update and new.
    from_state: FloatArray
    first: FloatArray
    second: FloatArray
    last: FloatArray


class ActorScratch(NamedTuple):
    """Room for one call of `act`."""

    frames: FloatArray  # (N_FRAMES, FRAME_FEATURES)
    nearness: FloatArray  # (N_FRAMES,)
    gates: FloatArray  # From the frame and from the state, (2, 3 * units).
    features: FloatArray
    first: FloatArray
    second: FloatArray


def flatten_actor(arrays: Mapping[str, FloatArray]) -> tuple[FlatActor, ActorScratch]:
    """Return the layers in the state dict of an actor with two hidden layers, and room to run them."""
    gru = "features_extractor.gru.{}"
    names = (gru + "_ih_l0", gru + "_hh_l0", "latent_pi.0.{}", "latent_pi.2.{}", "mu.{}")
    layers = [(arrays[name.format("weight")], arrays[name.format("bias")]) for name in names]
    actor = FlatActor(*(np.append(weights.T, biases).astype(np.float32) for weights, biases in layers))
    (n_gates, _), _, (n_first, n_features), (n_second, _), _ = (weights.shape for weights, _ in layers)
    shapes = ((N_FRAMES, FRAME_FEATURES), N_FRAMES, (2, n_gates), n_features, n_first, n_second)
    return actor, ActorScratch(*(np.zeros(shape, np.float32) for shape in shapes))


@kernel
def act(
    actor: FlatActor,
    scratch: ActorScratch,
    observation: FloatArray,
    excess: FloatArray,
    desired: FloatArray,
    out: FloatArray,
) -> None:
    """Write the likeliest action. `excess` is the achieved goal less the desired one."""
    frames, nearness, features = scratch.frames, scratch.nearness, scratch.features
    for i in range(len(features)):
        features[i] = 0.0
    units, least = scratch.gates.shape[1] // 3, math.inf
    for frame in range(N_FRAMES):
        nearness[frame] = _describe_frame(observation[frame * N_VEHICLES * N_FEATURES :], frames[frame])
        least = min(least, nearness[frame])
        _remember(actor, frames[frame], scratch.gates[0], scratch.gates[1], features[:units])
    total = 0.0
    for frame in range(N_FRAMES):
        nearness[frame] = math.exp(max(least - nearness[frame], -15.0))
        total += nearness[frame]
    for frame in range(N_FRAMES):
        _pool(frames[frame], frame, nearness[frame] / total, features[units:])
    _describe_curve(observation[FRAMES_SIZE:], features[units + FRAME_FEATURES + 5 * N_PERIODS :])
    goals = features[len(features) - 2 * len(desired) :]
    for slot in range(len(desired)):
        goals[slot], goals[len(desired) + slot] = _squash(4 * excess[slot]), _squash(desired[slot])

    affine(actor.first, features, scratch.first)
    rectify(scratch.first)
    affine(actor.second, scratch.first, scratch.second)
    rectify(scratch.second)
    affine(actor.last, scratch.second, out)
    for i in range(len(out)):
        out[i] = _tanh(out[i])


@kernel
def _squash(value: float) -> float:
    return math.copysign(math.log(_F(1 + 1.5 * abs(value))), _F(value))


@kernel
def _describe_frame(vehicles: FloatArray, out: FloatArray) -> float:
    """Write one frame's features, and return the ego's distance [m]."""
    opponent, ego, ego_distance = vehicles[:N_FEATURES], vehicles[N_FEATURES:], 0.0
    for place in range(N_VEHICLES - 1):
        other = vehicles[(place + 1) * N_FEATURES :]
        x, y = (
            DISTANCE_SCALE * (other[0] - opponent[0]) * other[7],
            DISTANCE_SCALE * (other[1] - opponent[1]) * other[7],
        )
        distance, at = norm(x, y) + 1000 * (1 - other[7]), 17 + 2 * place if place else 0
        out[at], out[at + 1] = 2 * x / (distance + 4), 2 * y / (distance + 4)
        out[15 + place] = 2 * math.exp(_F(min(distance, 100.0) / -8))
        if place:
            out[24 + place] = 2 * other[2]
        else:
            out[4], out[5], ego_distance = _squash(x / 3) / 2, _squash(y / 3) / 2, distance
    out[2], out[3] = math.log(_F(1 + opponent[5] ** 2)), math.log(_F(1 + opponent[6] ** 2))
    out[6], out[7] = 4 * (ego[2] - opponent[2]), 4 * (ego[3] - opponent[3])
    out[8], out[9], out[10], out[11] = 3 * opponent[2], 3 * opponent[3], 3 * opponent[4], _squash(10 * opponent[1])
    out[12], out[13], out[14] = 3 * ego[3], 3 * ego[4], ego[7]
    return ego_distance


@kernel
def _pool(features: FloatArray, frame: int, share: float, out: FloatArray) -> None:
    """Add a frame to the features of the closest approach, and to those of the periods that it lies in."""
    for i in range(FRAME_FEATURES):
        out[i] += _F(share) * features[i]
    timed = (share, share * features[0], share * features[1], features[2] / 3.0, features[3] / 3.0)
    for period in range(N_PERIODS):
        weight = 1 - abs(frame * (N_PERIODS - 1) / (N_FRAMES - 1) - period)
        for i in range(5 if weight > 0 else 0):
            out[FRAME_FEATURES + 5 * period + i] += weight * timed[i]


@kernel
def _describe_curve(curve: FloatArray, out: FloatArray) -> None:
    n, last_x, last_y = len(curve) // 3, 0.0, 0.0
    for i in range(n):
        x = DISTANCE_SCALE * (curve[n + i] - (curve[n + i - 1] if i else 0.0))
        y = DISTANCE_SCALE * (curve[2 * n + i] - (curve[2 * n + i - 1] if i else 0.0))
        out[i], out[n + i], out[2 * n + i] = 2 * curve[i], _squash(x / 5) / 2, _squash(y / 5) / 2
        out[3 * n + i] = _squash(8 * y / (abs(x) + 1)) / 2
        if i:
            out[4 * n + i - 1], out[5 * n + i - 2] = _squash((x - last_x) / 4) / 2, _squash((y - last_y) / 4) / 2
        last_x, last_y = x, y


@kernel
def _remember(actor: FlatActor, frame: FloatArray, new: FloatArray, old: FloatArray, state: FloatArray) -> None:
    """Advance the GRU's state by one frame."""
    _dense_by_fours(actor.from_frame, frame, new)
    _dense_by_fours(actor.from_state, state, old)
    units = np.uintp(len(state))
    for i in range(units + units):  # The logistic function is a shifted tanh.
        new[i] = _F(0.5) + _F(0.5) * _tanh(_F(0.5) * (new[i] + old[i]))
    for i in range(units):
        wanted = _tanh(new[units + units + i] + new[i] * old[units + units + i])
        state[i] = wanted + new[units + i] * (state[i] - wanted)


@kernel
def _dense_by_fours(values: FloatArray, source: FloatArray, target: FloatArray) -> None:
    """Do as `affine` for a multiple of four inputs. It writes the target a quarter as often."""
    n_out = np.uintp(len(target))
    biases = values[len(source) * len(target) :]
    for j in range(n_out):
        target[j] = biases[j]
    for i in range(0, len(source), 4):
        a, b, c, d = source[i], source[i + 1], source[i + 2], source[i + 3]
        rows, two = values[i * len(target) :], n_out + n_out
        for j in range(n_out):
            target[j] += (a * rows[j] + b * rows[n_out + j]) + (c * rows[two + j] + d * rows[two + n_out + j])


@kernel
def _tanh(value: np.float32) -> np.float32:
    """Return tanh to within 1e-6, by Lambert's continued fraction. Unlike `math.tanh`, it runs on vectors."""
    half = _F(0.5) * min(max(value, _F(-8)), _F(8))
    squared = half * half
    above = _F(34459425) + squared * (_F(4729725) + squared * (_F(135135) + squared * (_F(990) + squared)))
    below = _F(34459425) + squared * (_F(16216200) + squared * (_F(945945) + squared * (_F(13860) + _F(45) * squared)))
    above *= half
    return _F(2) * above * below / (below * below + above * above)  # The formula for a double angle.
