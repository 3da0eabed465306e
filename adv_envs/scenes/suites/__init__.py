"""The standard suites as synthetic scenes, and the parts from which users build families of their own."""

import functools
import re

from adv_envs.scenes.marks import SYNTHETIC_PREFIX
from adv_envs.scenes.scene_set import SceneEntry, SceneSet
from adv_envs.scenes.suites.cases import Body, Case, RoadUser, timeline
from adv_envs.scenes.suites.family import Family, Suite, steps
from adv_envs.scenes.suites.ncap import NCAP
from adv_envs.scenes.suites.r157 import R157
from adv_envs.scenes.suites.roads import Junction, StraightRoad

__all__ = [
    "NCAP",
    "R157",
    "Body",
    "Case",
    "Family",
    "Junction",
    "RoadUser",
    "StraightRoad",
    "Suite",
    "steps",
    "timeline",
]

TOP_SPEED = 140 / 3.6  # m/s of the ego; the fastest cases are at 130 km/h
SUITES = {suite.name: suite for suite in (NCAP, R157)}
DATA_NAME = re.compile(rf"({'|'.join(SUITES)})(-twins)?(?::(.*))?")


@functools.lru_cache(maxsize=8)
def suite_scenes(name: str) -> SceneSet:
    """Return the scenes for a `DATA_NAME`, such as "ncap", "ncap-twins" or "r157:cut_in,cut_out"."""
    match = DATA_NAME.fullmatch(name)
    assert match is not None
    suite, twins, families = match.groups()
    return SUITES[suite].chosen(None if families is None else families.split(",")).scenes(bool(twins))


def suite_of(entry: SceneEntry) -> Suite | None:
    """Return the suite that a scene is a case or a twin of. An export keeps the name by which it is known."""
    name = entry.recording.removeprefix(SYNTHETIC_PREFIX).partition("-")[0]
    return SUITES.get(name) if entry.recording.startswith(SYNTHETIC_PREFIX) else None
