"""The window of `render_mode="human"`."""

import logging
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray


def can_open_window() -> bool:
    """Return whether there is a display, and a toolkit that Matplotlib can use on it."""
    import matplotlib.pyplot as plt
    from matplotlib.backends import backend_registry

    return backend_registry.resolve_backend(plt.get_backend())[1] is not None


class Window:
    """Shows frames at a steady rate. Without a display it logs that once and draws nothing."""

    def __init__(self, fps: float) -> None:
        self._interval = 1 / fps
        self._image: Any = None
        self._headless = False
        self._shown_at = 0.0

    def show(self, draw: Callable[[], NDArray[np.uint8]]) -> None:
        """Show the frame that `draw` returns."""
        if self._headless:
            return
        if self._image is None:
            if not can_open_window():
                self._headless = True
                logging.getLogger(__name__).warning("There is no display for a window. Use render_mode='rgb_array'.")
                return
            import matplotlib.pyplot as plt

            figure = plt.figure("adv-drive", figsize=(6, 6))
            axes = figure.add_axes((0, 0, 1, 1))
            axes.set_axis_off()
            self._image = axes.imshow(draw())
            figure.show()
        else:
            self._image.set_data(draw())
        canvas = self._image.figure.canvas
        canvas.draw_idle()
        canvas.start_event_loop(max(self._shown_at + self._interval - time.monotonic(), 1e-3))
        self._shown_at = time.monotonic()

    def close(self) -> None:
        """Close the window, if there is one."""
        if self._image is not None:
            import matplotlib.pyplot as plt

            plt.close(self._image.figure)
            self._image = None
