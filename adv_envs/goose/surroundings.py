"""The road edges and solid yellow lines around one pose of the opponent."""

from typing import NamedTuple

from adv_envs._support.arrays import FloatArray, Record
from adv_envs._support.jit import kernel
from adv_envs._support.simd import WIDTH, pop_bit
from adv_envs.sim.geometry import LEVEL_GAP, clip, move_crosses_segment, norm, to_frame
from adv_envs.sim.map.blocks import AX, AY, BATCH, BX, BY, FORBIDDEN, Z, blocks_near

SIGHT = 8.0  # m; lines further away are not seen


class LinesAround(NamedTuple):
    """The lines as seen from a pose's centre. Lengths are in metres, and `SIGHT` where there is no line."""

    distance: float  # To the nearest line.
    x: float  # The unit vector toward that line, in the scene's frame.
    y: float
    left: float  # To the first line straight to the left.
    right: float
    crossed: bool  # Whether the move from the earlier pose crossed an odd number of lines.


@kernel
def lines_around(bounds: FloatArray, blocks: FloatArray, earlier: Record, pose: Record) -> LinesAround:
    """Look at the lines on a POSE's level. The arrays are those of `solid_lines`."""
    least, x, y, left, right, crossed = SIGHT * SIGHT, 0.0, 0.0, SIGHT, SIGHT, False
    radius = max(SIGHT, norm(pose.x - earlier.x, pose.y - earlier.y))
    for batch in range(0, len(bounds), BATCH):
        near = blocks_near(bounds, batch, pose.x, pose.y, radius)
        while near:
            place, near = pop_bit(near)
            block = blocks[batch * WIDTH + place]
            for i in range(WIDTH):
                repeated = i > 0 and block[AX, i] == block[AX, i - 1] and block[BY, i] == block[BY, i - 1]
                if repeated or not block[FORBIDDEN, i] or abs(block[Z, i] - pose.z) > LEVEL_GAP:
                    continue
                crossed ^= move_crosses_segment(earlier, pose, block[AX, i], block[AY, i], block[BX, i], block[BY, i])
                ax, ay = block[AX, i] - pose.x, block[AY, i] - pose.y
                run, rise = block[BX, i] - block[AX, i], block[BY, i] - block[AY, i]
                share = clip(-(ax * run + ay * rise) / (run * run + rise * rise + 1e-9), 0.0, 1.0)
                to_x, to_y = ax + share * run, ay + share * rise
                if to_x * to_x + to_y * to_y < least:
                    least, x, y = to_x * to_x + to_y * to_y, to_x, to_y
                (ahead, aside), (along, across) = to_frame(pose, ax, ay), to_frame(pose, run, rise)
                if (ahead > 0) != (ahead + along > 0):
                    abeam = aside - ahead * across / along
                    left, right = (min(left, abeam), right) if abeam > 0 else (left, min(right, -abeam))
    distance = least**0.5
    return LinesAround(distance, x / (distance + 1e-9), y / (distance + 1e-9), left, right, crossed)
