"""The rounds of a hardening, and the files from which it resumes."""

import dataclasses
import math
import pickle
import re
import sys
import time
from pathlib import Path

import numpy as np
from stable_baselines3.common.callbacks import BaseCallback
from tqdm import tqdm

from adv_algos.evaluation.policies import load_policy
from adv_algos.hardening.blending import write_blend
from adv_algos.hardening.findings import TrainingAttack, bounded, search_scenes, training_attacks
from adv_algos.hardening.learner import Learner, Lesson, buffer_beside
from adv_algos.hardening.settings import HardeningSettings
from adv_algos.hardening.validation import Score, Validator, best_round
from adv_algos.jobs.work_folders import RESTART
from adv_algos.models.model_files import statistics_beside
from adv_envs._support.files import write_atomically
from adv_envs.errors import InputError, PolicyError

_STATE = "state.pkl"
PROGRESS_FILES = r"state\.pkl|round_\d+(\.zip|_vecnormalize\.pkl|_replay_buffer\.pkl)"
_LEAST_SEARCHES = 8
_BLENDS = 4  # steps of the bisection


@dataclasses.dataclass(frozen=True)
class CpuSeconds:
    """The processor time of a round's parts, summed over the threads."""

    search: float = 0.0
    training: float = 0.0
    validation: float = 0.0


@dataclasses.dataclass(frozen=True, kw_only=True)
class Round:
    """What one round did. Round 0 only validates the starting model, and a blend of weights may follow the last round.

    Attributes:
        number: Its place.
        searched: The number of training scenes that it searched.
        at_fault: The number of those with an at-fault crash.
        bank: The number of attacks that it trained on.
        failure_rate: Their mean failure rate at its end, or None without any.
        score: Its model's score, or None if that was not validated.
        cpu_seconds: What it cost.
        kept_share: For a blend, how much of the last round's change from the starting model it keeps.
    """

    number: int
    searched: int = 0
    at_fault: int = 0
    bank: int = 0
    failure_rate: float | None = None
    score: Score | None
    cpu_seconds: CpuSeconds
    kept_share: float | None = None


@dataclasses.dataclass(frozen=True)
class Rounds:
    """Plays the rounds. Each depends only on the seed and on what the round before it saved.

    Attributes:
        learner: The run's settings and scenes.
        start: The starting model's file.
        folder: The place for the models of the rounds, and for the state.
        steps: The training steps of all rounds together.
        count: The number of rounds.
    """

    learner: Learner
    start: Path
    folder: Path
    settings: HardeningSettings
    steps: int
    count: int
    seed: int

    def model_path(self, number: int) -> Path:
        """Return the file of a round's model. Only those of the validated rounds are kept."""
        return self.folder / f"round_{number}.zip" if number else self.start

    def finish(self) -> list[Round]:
        """Play the rounds that remain, and return all."""
        learner, (done, bank) = self.learner, self._read_state()
        validator = Validator(learner.val_scenes, learner.playing_kwargs, self.settings, self.seed)
        if done:
            print(f"Resuming after round {len(done) - 1} of {self.count}.", file=sys.stderr)
        initial = self.steps * max(len(done) - 1, 0) // self.count
        options = {"unit": "step", "unit_scale": True, "smoothing": 0, "leave": False, "disable": None}
        with tqdm(total=self.steps, initial=initial, desc="Hardening", **options) as bar:
            for number in range(len(done), self.count + 1):
                began = time.monotonic()
                if number:
                    result, bank = self._play(number, bank, _CountSteps(bar))
                else:
                    result = Round(number=0, score=None, cpu_seconds=CpuSeconds())
                done.append(self._validated(result, validator) if self._competes(number) else result)
                write_atomically(self.folder / _STATE, pickle.dumps((done, bank)))
                self._remove_files_of(number - 1)
                bar.write(_describe(done[-1], self.count, time.monotonic() - began), file=sys.stderr)
        blend = self._blend(done, validator)
        return [*done, blend] if blend else done

    def _blend(self, done: list[Round], validator: Validator) -> Round | None:
        """If the last model is safer but no round wins, return the blend with the most of it that is not ruled out."""
        scores = {each.number: each.score for each in done if each.score}
        start, last = scores[0], scores[self.count]
        if best_round(scores, self.settings) or last.at_fault_scene_rate >= start.at_fault_scene_rate:
            return None
        path, began = self.model_path(self.count + 1), time.process_time()
        allowed, ruled_out, best = 0.0, 1.0, None
        for _ in range(_BLENDS):
            share = (allowed + ruled_out) / 2
            write_blend(self.start, self.model_path(self.count), share, path, self.learner.record)
            score = validator.score(load_policy(path))
            print(f"Keeping {share:.0%} of the change{_describe_score(score)}", file=sys.stderr)
            if score.shortfalls(start, self.settings):
                ruled_out = share
            else:
                allowed, best = share, score
        if best is None:
            return None
        write_blend(self.start, self.model_path(self.count), allowed, path, self.learner.record)
        cpu_seconds = CpuSeconds(validation=time.process_time() - began)
        return Round(number=self.count + 1, score=best, cpu_seconds=cpu_seconds, kept_share=allowed)

    def _play(
        self, number: int, bank: list[TrainingAttack], callback: BaseCallback
    ) -> tuple[Round, list[TrainingAttack]]:
        learner, settings, source = self.learner, self.settings, self.model_path(number - 1)
        rng, began = np.random.default_rng([self.seed, number]), time.process_time()
        indices, found = self._scenes_of(number), list[TrainingAttack]()
        policy, scenes, budget = load_policy(source), learner.train_scenes, settings.search_budget
        for searched in search_scenes(policy, scenes, indices, learner.playing_kwargs, budget, rng, follows_up=True):
            found += training_attacks(searched, number, settings.findings_per_kind)
        searched_at = time.process_time()
        lesson = Lesson(
            source=source,
            target=self.model_path(number),
            steps=math.ceil(self.steps / self.count),
            remaining=1 - (number - 1) / self.count,
            bank=bounded(found + bank, settings),
        )
        try:
            bank = learner.train_round(lesson, rng, callback)
        except ValueError as error:
            if not re.search(r"\bnan\b", str(error), re.IGNORECASE):
                raise
            raise PolicyError(
                f"The model diverged in round {number}. Start afresh with a lower --settings learning_rate_share."
            ) from error
        result = Round(
            number=number,
            searched=len(indices),
            at_fault=len({attack.scene for attack in found if attack.at_fault}),
            bank=len(bank),
            failure_rate=float(np.mean([attack.failure_rate for attack in bank])) if bank else None,
            score=None,
            cpu_seconds=CpuSeconds(searched_at - began, time.process_time() - searched_at),
        )
        return result, bank

    def _scenes_of(self, number: int) -> list[int]:
        """Return the scenes that a round searches. No scene has a second turn before all have had one."""
        n_scenes = len(self.learner.train_scenes)
        size = min(max(self.steps // self.count // self.settings.steps_per_search, _LEAST_SEARCHES), n_scenes)
        order = np.random.default_rng(self.seed).permutation(n_scenes)
        return list(order.take(np.arange((number - 1) * size, number * size), mode="wrap").tolist())

    def _competes(self, number: int) -> bool:
        """Return whether a round is validated. Early ones hardly ever win, since their learning rate is high."""
        spacing = max(self.count // (2 * self.settings.validations), 1)
        return number == 0 or self.count - number in range(0, spacing * self.settings.validations, spacing)

    def _validated(self, result: Round, validator: Validator) -> Round:
        began = time.process_time()
        score = validator.score(load_policy(self.model_path(result.number)))
        cpu_seconds = dataclasses.replace(result.cpu_seconds, validation=time.process_time() - began)
        return dataclasses.replace(result, score=score, cpu_seconds=cpu_seconds)

    def _remove_files_of(self, number: int) -> None:
        """Remove what only the next round needed."""
        if number > 0:
            path = self.model_path(number)
            for file in (buffer_beside(path), statistics_beside(path), *([] if self._competes(number) else [path])):
                file.unlink(missing_ok=True)

    def _read_state(self) -> tuple[list[Round], list[TrainingAttack]]:
        path = self.folder / _STATE
        if not path.exists():
            return [], []
        try:
            done, bank = pickle.loads(path.read_bytes())
        except (pickle.UnpicklingError, EOFError) as error:
            raise InputError(f"{path}: this record of the rounds is damaged ({error}). {RESTART}.") from error
        return done, bank


class _CountSteps(BaseCallback):
    def __init__(self, bar: tqdm) -> None:
        super().__init__()
        self._bar = bar

    def _on_step(self) -> bool:
        self._bar.update(min(self.model.n_envs, self._bar.total - self._bar.n))
        return True


def _describe(result: Round, count: int, seconds: float) -> str:
    line = f"Round {result.number} of {count}" if result.number else "Starting model"
    line += f", {seconds:.0f} s"
    if result.number:
        line += f" | at fault in {result.at_fault} of {result.searched} training scenes"
    return line + _describe_score(result.score) if result.score else line


def _describe_score(score: Score) -> str:
    return (
        f" | validation: at fault {score.at_fault_scene_rate:.0%}, success {score.success_rate:.0%}, "
        f"route {score.route_completion:.0%}, crash {score.crash_rate:.1%}, off road {score.off_road_rate:.1%}"
    )
