"""Segments in a tree of bounding boxes, so that a step looks only at those nearby.

Each leaf is a block of eight segments, laid out for vector instructions. Nodes are stored depth first, each with the
index of the node after its subtree, so a search needs no stack:

    leaf = next_leaf(tree, 0, x, y, radius)
    while leaf < len(tree):
        ...  # blocks[tree[leaf].block]
        leaf = next_leaf(tree, leaf + 1, x, y, radius)
"""

import numpy as np

from adv_envs.arrays import FloatArray, Record, Records
from adv_envs.jit import allocating_kernel, kernel
from adv_envs.sim.geometry import LEVEL_GAP, box_touches_segment, norm
from adv_envs.sim.state import AX, AY, BLOCK, BLOCK_WIDTH, BX, BY, FORBIDDEN, NODE, Z


def build_tree(segments: FloatArray, first_block: int = 0) -> tuple[Records, FloatArray]:
    """Return the NODEs and BLOCKs for rows of (ax, ay, bx, by, z, forbidden). Blocks count from `first_block`."""
    n_blocks = -(-len(segments) // BLOCK_WIDTH)
    nodes, blocks = np.zeros(max(2 * n_blocks - 1, 0), NODE), np.zeros(n_blocks, BLOCK)
    if n_blocks:
        _build(np.array(segments, np.float32, order="C"), first_block, nodes, blocks)
    return nodes, blocks


@allocating_kernel
def _build(segments: FloatArray, first_block: int, nodes: Records, blocks: FloatArray) -> None:
    order = np.arange(len(segments))
    pending = [(0, len(segments))]
    for index in range(len(nodes)):
        begin, end = pending.pop()
        node, n_blocks = nodes[index], (end - begin + BLOCK_WIDTH - 1) // BLOCK_WIDTH
        node.left = node.bottom = np.inf
        node.right = node.top = -np.inf
        for i in order[begin:end]:
            row = segments[i]
            node.left, node.right = min(node.left, row[AX], row[BX]), max(node.right, row[AX], row[BX])
            node.bottom, node.top = min(node.bottom, row[AY], row[BY]), max(node.top, row[AY], row[BY])
        node.after = index + 2 * n_blocks - 1
        if n_blocks == 1:
            node.block = first_block + begin // BLOCK_WIDTH
            for lane in range(BLOCK_WIDTH):  # The last block repeats its last segment.
                for field in range(segments.shape[1]):
                    blocks[begin // BLOCK_WIDTH, field, lane] = segments[order[min(begin + lane, end - 1)], field]
            continue
        node.block = -1
        a, b = (AX, BX) if node.right - node.left > node.top - node.bottom else (AY, BY)
        members, keys = order[begin:end].copy(), np.empty(end - begin, np.float32)
        for i in range(end - begin):
            keys[i] = segments[members[i], a] + segments[members[i], b]
        for place, i in enumerate(np.argsort(keys)):
            order[begin + place] = members[i]
        middle = begin + n_blocks // 2 * BLOCK_WIDTH
        pending.append((middle, end))
        pending.append((begin, middle))


@kernel
def next_leaf(tree: Records, index: int, x: float, y: float, radius: float) -> int:
    """Return the first leaf from `index` on whose bounds come within `radius` of a point, or `len(tree)`."""
    squared = np.float32(radius * radius)
    while index < len(tree):
        node = tree[np.uintp(index)]
        dx, dy = x - min(max(x, node.left), node.right), y - min(max(y, node.bottom), node.top)
        if dx * dx + dy * dy > squared:
            index = node.after
        elif node.block >= 0:
            break
        else:
            index += 1
    return index


@kernel
def touches_forbidden(tree: Records, blocks: FloatArray, pose: Record, half_length: float, half_width: float) -> bool:
    """Return whether a box touches a road edge or a solid yellow line on its level."""
    radius = norm(half_length, half_width)
    leaf = next_leaf(tree, 0, pose.x, pose.y, radius)
    while leaf < len(tree):
        block = blocks[tree[leaf].block]
        for i in range(BLOCK_WIDTH):
            if (
                box_touches_segment(pose, half_length, half_width, block[AX, i], block[AY, i], block[BX, i], block[BY, i])
                and block[FORBIDDEN, i]
                and abs(block[Z, i] - pose.z) <= LEVEL_GAP
            ):
                return True
        leaf = next_leaf(tree, leaf + 1, pose.x, pose.y, radius)
    return False
