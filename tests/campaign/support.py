import numpy as np

from adv_envs.adversaries import Adversary
from adv_envs.scenes import EdgeKind
from tests.support import lines, make_scene, straight


def cruise(observations):
    """A blind driver that holds its speed."""
    return np.tile([0.0, 0.06], (len(observations), 1))


class Idle(Adversary):
    def attack(self, engine, worlds, memory):
        pass


def alley(other, half_width=1.3, **fields):
    """The ego drives at 10 m/s between two walls."""
    walls = lines(EdgeKind.BOUNDARY, *([(-100, y), (200, y)] for y in (-half_width, half_width)))
    return make_scene(straight(0, 0, 10), other, road_edges=walls, objects_of_interest=(0, 1), **fields)
