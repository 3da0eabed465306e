"""Logging for any algorithm behind the safety filter."""

from stable_baselines3.common.callbacks import BaseCallback

from adv_envs.errors import InputError
from adv_envs.shields import SafetyLog

_KEYS = ("intervened", "slack", "min_barrier", "flagged")


class SafetyLogger(BaseCallback):
    """Logs interventions, the largest slack, the least barrier and the violations under `safety/`.

    The environment needs `SafetyWrapper` or `shield="cbf"`. `SACRCBF` logs the same by itself.
    """

    def __init__(self) -> None:
        super().__init__()
        self.log = SafetyLog()

    def _on_step(self) -> bool:
        infos = self.locals["infos"]
        if "slack" not in infos[0]:
            raise InputError("SafetyLogger finds no filter's figures in the info. Add SafetyWrapper or shield='cbf'.")
        self.log.add(*([info.get(key, 0.0) for info in infos] for key in (*_KEYS, "cost")))
        return True

    def _on_rollout_end(self) -> None:
        for name, value in self.log.pop().items():
            self.logger.record(f"safety/{name}", value)
