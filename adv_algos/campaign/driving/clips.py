"""The clips of the crashes and the incidents of `AdvWaymo-v0`."""

import math
from collections.abc import Collection, Sequence
from typing import Literal

import numpy as np

from adv_algos.campaign.clips import Clip, Light, Motion, Role, Runs
from adv_algos.campaign.driving.attacks import Played
from adv_envs._support.arrays import Records
from adv_envs.analysis.blame.judge import Judge
from adv_envs.analysis.blame.terms import Blame
from adv_envs.analysis.escapes import Case
from adv_envs.analysis.history import History
from adv_envs.scenes import LightState
from adv_envs.sim.engine import Engine
from adv_envs.sim.replaying import restart, step_to
from adv_envs.sim.state import ACTOR, DT

_SHOWN_BEFORE, _SHOWN_AFTER, _LEAD_IN, _LONGEST = 40, 20, 10, 300  # steps
_VIEW = 40.0  # m around the ego and the other, within which traffic and lights are kept
_COLOURS: dict[int, Literal["red", "amber", "green"]] = {
    **dict.fromkeys((LightState.STOP, LightState.ARROW_STOP, LightState.FLASHING_STOP), "red"),
    **dict.fromkeys((LightState.CAUTION, LightState.ARROW_CAUTION, LightState.FLASHING_CAUTION), "amber"),
    **dict.fromkeys((LightState.GO, LightState.ARROW_GO), "green"),
}
Steps = Sequence[Records]  # The ACTORs at each step, the ego first.


def crash_clip(played: Played, case: Case, history: History, blame: Blame, judge: Judge) -> Clip:
    """Return a crash from before the other came into sight, with the careful driver's run and the last escape."""
    engine, world, escape, last = played.engine, played.attack.world, case.escape, max(case.rows)
    careful, oldest = judge.careful_run(engine, world), min(case.rows)
    # Until the careful driver takes over, its run is the episode. So it has the steps that the history has lost.
    happened = [*careful[:oldest], *(history.actors(row) for row in case.rows.values())]
    is_whole = blame.takeover_step is None or blame.takeover_step >= oldest - 1
    moments = [blame.sight_step, blame.takeover_step, escape.step if escape else None]
    start = min([last - _SHOWN_BEFORE, *(step - _LEAD_IN for step in moments if step is not None)])
    start = max(start, last - _LONGEST, 0 if is_whole else oldest)
    happened = happened[start - last - 1 :]

    def motions(steps: Steps) -> list[Motion]:
        return _motions(steps, blame.other, case.plans)

    escaping = None
    if escape:
        escaping = motions([*happened[: escape.step + 1 - start], *escape.frames[: last - escape.step + _SHOWN_AFTER]])
    has_careful_run = blame.takeover_step is not None and len(careful) > start
    runs = Runs(
        start=round(start * DT, 2),
        dt=DT,
        policy=motions(happened),
        careful=motions(careful[start:]) if has_careful_run else None,
        escape=escaping,
        lights=_lights(engine, world, range(start, max(len(careful), last + _SHOWN_AFTER))),
    )
    return Clip.of(blame.other, runs)


def incident_clip(played: Played, step: int, reactive: bool) -> Clip:
    """Return the seconds around an incident, given whether the traffic was reactive."""
    engine, world = played.engine, played.attack.world
    shown = range(max(step - _SHOWN_BEFORE, 0), min(step + _SHOWN_AFTER, len(played.actions)) + 1)
    copy = Engine(engine.bank, 1, 1)  # The episode may have gone on for longer than the history reaches back.
    copy.copy_from(engine, np.array([world]), np.array([0]))
    restart(engine.bank.packed, copy.worlds, 0, reactive)
    steps = [copy.actors(0)]
    for pose in engine.worlds.trails[world, 1 : shown.stop]:
        step_to(engine.bank.packed, copy.worlds, 0, pose, reactive)
        steps.append(copy.actors(0))
    policy, lights = _motions(steps[shown.start :], -1, engine.plans(world)), _lights(engine, world, shown)
    return Clip.of(-1, Runs(start=round(shown.start * DT, 2), dt=DT, policy=policy, lights=lights))


def _motions(steps: Steps, other: int, attackers: Collection[int]) -> list[Motion]:
    """Return the motions of the ego, of the attackers, and of all who come near the ego or the other."""
    actors = np.frombuffer(b"".join(step.tobytes() for step in steps), ACTOR)  # `np.concatenate` is slow for records.
    counts = np.array([len(step) for step in steps])
    frames, tracks = np.repeat(np.arange(len(steps)), counts), actors["track"]
    egos = np.cumsum(counts) - counts
    others = egos.copy()
    found = np.flatnonzero((tracks == other) & actors["valid"])
    others[frames[found]] = found
    places = actors["x"] + 1j * actors["y"]
    is_near = np.minimum(abs(places - places[egos][frames]), abs(places - places[others][frames])) < _VIEW
    shown = np.flatnonzero(np.isin(tracks, [*np.unique(tracks[is_near]), *attackers]) & actors["valid"])
    shown = shown[np.lexsort((frames[shown], tracks[shown], tracks[shown] != tracks[0]))]

    headings = np.unwrap(np.arctan2(actors["sin"][shown], actors["cos"][shown]).astype(float))
    states = np.array([actors["x"][shown], actors["y"][shown], headings, np.hypot(actors["vx"], actors["vy"])[shown]])
    breaks = (np.flatnonzero((np.diff(tracks[shown]) != 0) | (np.diff(frames[shown]) != 1)) + 1).tolist()
    roles: dict[int, Role] = {**dict.fromkeys(attackers, "attacker"), other: "other", int(tracks[0]): "ego"}
    motions = []
    for begin, end in zip([0, *breaks], [*breaks, len(shown)], strict=True):
        actor, first = actors[shown[begin]], int(frames[shown[begin]])
        size = 2 * float(actor["half_length"]), 2 * float(actor["half_width"])
        role = roles.get(int(actor["track"]), "traffic")
        motions.append(Motion.of(role, int(actor["kind"]), size, first, states[:, begin:end]))
    return motions


def _lights(engine: Engine, world: int, steps: range) -> list[Light]:
    """Return the lights near the ego's trail, over some steps."""
    store, state = engine.bank.store, engine.worlds.state[world]
    lights, n_steps = store.rows("lights", state["scene"]), store.index["n_steps"][state["scene"]]
    states = store.rows("light_states", state["scene"]).reshape(n_steps, len(lights))[np.minimum(steps, n_steps - 1)]
    trail = engine.worlds.trails[world, steps.start : min(steps.stop, state["step"] + 1)]
    distances = np.hypot(lights["x"] - trail["x"][:, None], lights["y"] - trail["y"][:, None]).min(axis=0)
    near = []
    for index in np.flatnonzero((distances < _VIEW) & states.any(axis=0)):
        x, y, cos, sin = lights[["x", "y", "cos", "sin"]][index].tolist()
        frames = np.flatnonzero(np.diff(states[:, index].astype(int), prepend=-1)).tolist()
        changes = [(frame, _COLOURS.get(int(states[frame, index]))) for frame in frames]
        near.append(Light(round(x, 1), round(y, 1), round(math.atan2(sin, cos), 2) if cos or sin else None, changes))
    return near
