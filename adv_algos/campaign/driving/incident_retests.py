"""Whether a policy repeats an incident once the timing is changed, so that arriving earlier or later is no fix."""

import contextlib
import dataclasses
from collections.abc import Iterator, Sequence

import numpy as np

from adv_algos.campaign.records import Event, Incident, IncidentKind
from adv_algos.search.attackers import Plan, recorded_plan
from adv_algos.search.episodes import EpisodePlayer
from adv_envs.scenes import LightState, Scene, SceneSet
from adv_envs.sim.bank import SceneBank

_COLUMNS = {
    IncidentKind.OFF_ROAD: "off_road",
    IncidentKind.RED_LIGHT: "red_light",
    IncidentKind.BRAKING: "needless_braking",
}
_DELAYS = (1, -1, 2, -2, 5, -5, 10, -10, 20)  # steps, of the attackers


def incident_repeats(player: EpisodePlayer, findings: Sequence[Event], scenes: SceneSet) -> dict[int, str]:
    """Return how the policy repeats each incident among the findings that it does repeat, by the finding's index."""
    kinds = {index: finding.kind for index, finding in enumerate(findings) if isinstance(finding, Incident)}
    repeats: dict[int, str] = {}

    def play(delay: int, words: str, only: IncidentKind | None = None) -> None:
        still_open = {index: kind for index, kind in kinds.items() if index not in repeats and only in (None, kind)}
        if still_open:
            ends = player.play_plans([_delayed_attackers(scene, delay) for scene in scenes])
            repeats.update(
                {index: f"{kind} {words}" for index, kind in still_open.items() if ends[_COLUMNS[kind]][index]}
            )

    play(0, "again")
    for delay in _DELAYS:
        play(delay, "again, once the attack's timing fitted it")
    with _lights_held_red(player.starts.bank):
        play(0, "again, once the light was red when it got there", IncidentKind.RED_LIGHT)
    return repeats


def _delayed_attackers(scene: Scene, delay: int) -> list[Plan]:
    """Return the plans of a stored scene's attackers, some steps later. Without a delay they need none."""
    steps, plans = np.arange(scene.n_steps) - delay, []
    for track in scene.opponents if delay else ():
        stored = recorded_plan(scene, track)
        poses = stored.poses[steps.clip(0, scene.n_steps - 1)]
        poses["valid"] &= steps >= 0
        plans.append(dataclasses.replace(stored, poses=poses))
    return plans


@contextlib.contextmanager
def _lights_held_red(bank: SceneBank) -> Iterator[None]:
    """Make every light that works show red throughout. A scene cannot say so, since its recorded ego would cross it."""
    states = bank.packed.light_states
    before = states.copy()
    for scene in range(len(bank.scenes)):
        by_step = bank.store.rows("light_states", scene).reshape(bank.store.index["n_steps"][scene], -1)
        by_step[:, (by_step != LightState.UNKNOWN).any(axis=0)] = LightState.STOP
    try:
        yield
    finally:
        states[:] = before
