"""Callbacks of `adv train`: validation, checkpoints and a clean stop."""

import contextlib
import itertools
import signal
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from stable_baselines3.common.callbacks import BaseCallback

from adv_algos.evaluation.evaluate import Evaluator
from adv_algos.evaluation.metrics import summarize
from adv_algos.evaluation.policies import load_policy
from adv_algos.evaluation.tables import format_figure
from adv_algos.models.model_files import RunRecord, save_model, write_model
from adv_algos.models.runs import BEST_MODEL, SavedModel
from adv_envs._support.array_files import save_arrays


class _Periodic(BaseCallback):
    """Calls `_on_due` whenever the step count passes a multiple of `every`, also in a resumed run."""

    def __init__(self, every: int, folder: Path, run: RunRecord, verbose: int = 0) -> None:
        super().__init__(verbose)
        self.every, self.folder, self.run = every, folder, run

    def _on_training_start(self) -> None:
        self._done_at = self.num_timesteps

    def _on_step(self) -> bool:
        if self.num_timesteps // self.every > self._done_at // self.every:
            self._done_at = self.num_timesteps
            self._on_due()
        return True

    def _on_due(self) -> None:
        raise NotImplementedError


class Checkpoints(_Periodic):
    """Saves `rl_model_<steps>_steps.zip`, with the normalisation statistics of that moment."""

    def _on_due(self) -> None:
        save_model(self.model, self.folder / f"rl_model_{self.num_timesteps}_steps.zip", self.run)


class SaveBest(BaseCallback):
    """Saves the best model for SB3's `EvalCallback`, which would leave out the statistics and the run's record."""

    def __init__(self, folder: Path, run: RunRecord) -> None:
        super().__init__()
        self.folder, self.run = folder, run

    def _on_step(self) -> bool:
        save_model(self.model, self.folder / BEST_MODEL, self.run)
        return True


class Validation(_Periodic):
    """Scores the policy on the validation scenes, without and with any attack, and keeps the best model.

    Args:
        evaluator: The evaluator that holds the validation scenes.
        episodes: The number of episodes in each pass, or None for one on each scene.
        select_on_attack: Whether the attacked pass counts toward the best model. A baseline must not learn from it.
        every: The number of steps between validations. The last model is always scored too.
        folder: The run folder.
        run: The record that is saved in each of the run's models.
    """

    def __init__(
        self,
        evaluator: Evaluator,
        episodes: int | None,
        select_on_attack: bool,
        every: int,
        folder: Path,
        run: RunRecord,
        verbose: int,
    ) -> None:
        super().__init__(every, folder, run, verbose)
        self.evaluator, self.episodes, self.select_on_attack = evaluator, episodes, select_on_attack
        self.best_score = -np.inf
        self._history: dict[str, list[Any]] = {}

    def consider(self, saved: SavedModel) -> None:
        """Let a saved model, such as the best of the run that this one resumes, compete."""
        if self._is_best(self._passes(saved.path)):
            write_model(saved.path, self.folder / BEST_MODEL, self.run, saved.statistics())

    def _on_step(self) -> bool:
        if self.num_timesteps >= self.model._total_timesteps:
            return True  # `_on_training_end` validates the last model.
        return super()._on_step()

    def _on_training_end(self) -> None:
        self._on_due()

    def _passes(self, model: Any) -> dict[str, Any]:
        result = self.evaluator.run(load_policy(model), self.episodes, with_realism=False, assess=False)
        return {"unattacked": result.unattacked} | ({"attacked": result.attacked} if result.attacked else {})

    def score(self, passes: dict[str, Any]) -> float:
        """Return the number by which models are compared."""
        counted = list(passes.values()) if self.select_on_attack else [passes["unattacked"]]
        return float(np.mean([self.evaluator.task.score(part) for part in counted]))

    def _is_best(self, passes: dict[str, Any]) -> bool:
        score = self.score(passes)
        self.best_score = max(self.best_score, score)
        return score >= self.best_score

    def _on_due(self) -> None:
        passes = self._passes(self.model)
        line = f"{self.num_timesteps:>11,} steps"
        for name, episodes in passes.items():
            summary = summarize(episodes, type(self.evaluator.task))
            keys = [key for key in summary["intervals"] if key != "attacked_rate"]
            label = name if len(passes) > 1 or "adversarial" in episodes else ""
            for key in keys:
                self.logger.record(f"{'eval_' + label if label else 'eval'}/{key}", summary[key])
            words = (
                f"{key.removesuffix('_rate').replace('_', ' ')} {format_figure(key, summary[key])}" for key in keys
            )
            line += " | " + " ".join([label, *itertools.islice(words, 4)]).strip()
        self.logger.dump(self.num_timesteps)
        self._write_history(passes)
        if self._is_best(passes) or getattr(self.model, "latest_is_best", False):
            save_model(self.model, self.folder / BEST_MODEL, self.run)
            line += " *"
        if self.verbose:
            print(line, flush=True)

    def _write_history(self, passes: dict[str, Any]) -> None:
        """Write `evaluations.npz` with the keys that the zoo's plots read; `attacked_` marks the second pass."""
        self._history.setdefault("timesteps", []).append(self.num_timesteps)
        for prefix, episodes in zip(("", "attacked_"), passes.values(), strict=False):
            for key, column in (
                ("results", "return"),
                ("ep_lengths", "length"),
                ("successes", "is_success"),
                ("crashes", "crash"),
            ):
                if column in episodes:
                    self._history.setdefault(prefix + key, []).append(episodes[column])
        save_arrays(self.folder / "evaluations.npz", **self._history)


class StopOnSignal(BaseCallback):
    """Ends training at the next step after Ctrl-C or SIGTERM, so that the saved model is never half updated."""

    stopped = False

    @contextlib.contextmanager
    def listening(self) -> Iterator[None]:
        """Catch the first signal. A second one interrupts at once."""

        def stop(*_: Any) -> None:
            if self.stopped:
                raise KeyboardInterrupt
            self.stopped = True

        numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
        before = {number: signal.signal(number, stop) for number in numbers}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)

    def _on_step(self) -> bool:
        return not self.stopped
