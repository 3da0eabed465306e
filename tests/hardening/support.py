"""Scenes to harden on, and a hardening that takes a moment."""

import numpy as np

import adv_algos
from adv_algos.hardening import run
from adv_algos.hardening.findings import search_scenes, training_attacks
from adv_algos.hardening.mixing import FindingsAdversary
from adv_algos.hardening.settings import HardeningSettings
from adv_envs.core.policy import as_policy
from adv_envs.scenes import EdgeKind, LaneKind
from tests.campaign.support import cruise
from tests.support import lines, make_scene, make_task, straight

TINY = {"search_budget": 4, "validations": 1, "validation_searches": 1, "validation_budget": 2}
TINY |= {"validation_episodes": 2}


def shorten_hardening(monkeypatch):
    """Make every hardening one short round, whatever it is asked for."""
    harden = run.harden

    def short(*arguments, **keywords):
        sizes = {"steps": 8, "rounds": 1, "budget": min(keywords.get("budget", 5), 5)}
        return harden(*arguments, **keywords | sizes | {"settings": (keywords.get("settings") or {}) | TINY})

    monkeypatch.setattr(run, "ADVERSARIES", ("search", "cat"))
    monkeypatch.setattr(run, "harden", short)
    monkeypatch.setattr(adv_algos, "harden", short)


def found_in(scenes, indices, **env_kwargs):
    """Return the at-fault findings for a driver that holds its speed."""
    searches = search_scenes(as_policy(cruise), scenes, indices, env_kwargs, 64, np.random.default_rng(0), True)
    return [attack for searched in searches for attack in training_attacks(searched, 1, 2) if attack.at_fault]


def joined(bank, n_worlds, scenes, env=None, **settings):
    """Return a task whose episodes play some findings, and its adversary."""
    task = make_task(scenes, n_worlds, **env or {})
    adversary = FindingsAdversary.join(task, bank, HardeningSettings(**settings), np.random.default_rng(0))
    task.seed(range(n_worlds))
    return task, adversary


def street(index=0, n_ahead=1):
    """The ego follows a car at 10 m/s on a straight road. A third car is parked beside it."""
    return make_scene(
        straight(0, 0, 10),
        *(straight((22 + index) * place, 0, 10) for place in range(1, n_ahead + 1)),
        straight(70, -3.4, 0),
        id=f"street{index}",
        lanes=lines(LaneKind.SURFACE_STREET, [(-50, 0), (300, 0)]),
        road_edges=lines(EdgeKind.BOUNDARY, *([(-50, y), (300, y)] for y in (-4.5, 3.0))),
    )
