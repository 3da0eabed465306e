"""Frames to an animated GIF."""

import io
import os
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from adv_envs._support.files import write_atomically

LAST_FRAME = 1500  # ms, long enough to read the outcome


def save_gif(frames: Sequence[NDArray[np.uint8]], path: str | os.PathLike[str], fps: float = 10) -> None:
    """Write frames, each of shape (height, width, 3), as a GIF that loops."""
    # One palette for all frames, so that colours do not flicker.
    sample = Image.fromarray(np.concatenate([*frames[:: max(1, len(frames) // 8)], frames[-1]]))
    palette = sample.quantize(96, Image.Quantize.MAXCOVERAGE)
    first, *rest = (Image.fromarray(frame).quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames)
    buffer = io.BytesIO()
    durations = [round(1000 / fps)] * len(rest) + [LAST_FRAME]
    first.save(buffer, "GIF", save_all=True, append_images=rest, duration=durations if rest else LAST_FRAME, loop=0)
    write_atomically(path, buffer.getvalue())
