"""Frames to a file that plays: an MP4 or a GIF."""

import os
import subprocess
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from adv_envs._support.files import replacing
from adv_envs.errors import InputError
from adv_envs.render.gif import LAST_FRAME, save_gif


def save_mp4(frames: Sequence[NDArray[np.uint8]], path: str | os.PathLike[str], fps: float = 10) -> None:
    """Write frames, each of shape (height, width, 3), in H.264, which browsers and slides play."""
    import imageio_ffmpeg

    height, width, _ = frames[0].shape
    pixels = b"".join(frame.tobytes() for frame in (*frames, *[frames[-1]] * round(LAST_FRAME * fps / 1000)))
    command = [imageio_ffmpeg.get_ffmpeg_exe(), "-loglevel", "error"]
    command += ["-f", "rawvideo", "-pix_fmt", "rgb24", "-s", f"{width}x{height}", "-r", str(fps), "-i", "-"]
    command += ["-vf", "pad=ceil(iw/2)*2:ceil(ih/2)*2", "-pix_fmt", "yuv420p", "-c:v", "libx264", "-crf", "18"]
    with replacing(path) as temporary:
        # The library's own writer ignores the exit status, and so would leave half a file on a full disk.
        command += ["-movflags", "+faststart", "-f", "mp4", str(temporary.absolute())]
        encoder = subprocess.run(command, input=pixels, capture_output=True, check=False)
        if encoder.returncode:
            raise OSError(encoder.returncode, " ".join(encoder.stderr.decode(errors="replace").split()))


_WRITERS = {".gif": save_gif, ".mp4": save_mp4}


def check_video_path(path: str | os.PathLike[str]) -> None:
    """Refuse a file name that `save_video` has no format for."""
    if Path(path).suffix.lower() not in _WRITERS:
        raise InputError(f"{path} does not end in .gif or .mp4, the two formats. Name it so.")


def save_video(frames: Sequence[NDArray[np.uint8]], path: str | os.PathLike[str], fps: float = 10) -> None:
    """Write frames in the format that the file's name ends in. The last frame stays long enough to read."""
    check_video_path(path)
    _WRITERS[Path(path).suffix.lower()](frames, path, fps)
