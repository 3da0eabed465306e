"""Hyperparameter search with RL Zoo's Optuna flags: what is searched, and how a trial is scored."""

import contextlib
import functools
from collections.abc import Iterator, Mapping
from typing import Any
from unittest import mock

import optuna
from rl_zoo3.hyperparams_opt import HYPERPARAMS_CONVERTER, HYPERPARAMS_SAMPLER

from adv_algos.zoo.callbacks import Validation

# A pair is a range on a logarithmic scale, and a list has the choices. Each key is an argument of the algorithm.
Space = Mapping[str, tuple[float, float] | list[Any]]
_RATE: Space = {"learning_rate": (1e-4, 3e-3)}
_DISCOUNT: Space = {"gamma": [0.97, 0.99, 0.995]}
_PPO: Space = {**_RATE, **_DISCOUNT, "gae_lambda": [0.8, 0.9, 0.95], "ent_coef": (1e-4, 3e-2), "n_epochs": [1, 2, 4]}
_OFF_POLICY: Space = {**_RATE, "tau": (0.003, 0.05), "batch_size": [128, 256, 512]}
_IMITATION: Space = {"reward_scale": (0.005, 0.1), "failure_penalty": (1.0, 16.0)}
# The zoo's own spaces take one env for granted: with hundreds, a trial of PPO would roll out a million steps.
SPACES: dict[str, Space] = {
    "bc": {**_RATE, "batch_size": [128, 256, 512]},
    "droq": {**_OFF_POLICY, "gamma": [0.5, 0.8, 0.95], "gradient_steps": [2, 4, 8]},
    "gail": {**_PPO, **_IMITATION},
    "harden": _PPO,
    "maskable_ppo": _PPO,
    "ppo": _PPO,
    "replay_a2c": {**_RATE, **_DISCOUNT, "ent_coef": (1e-4, 3e-2), "replay_updates": [1, 2, 4]},
    "reskill": {**_OFF_POLICY, **_DISCOUNT, "exploration": (0.03, 0.3)},
    "sac_rcbf": {**_OFF_POLICY, **_DISCOUNT, "reward_scale": (1.0, 100.0)},
    "shail": {**_PPO, **_IMITATION},
    "shail_trpo": {**_DISCOUNT, **_IMITATION, "target_kl": (0.003, 0.05)},
}


def _sample(space: Space, zoos_own: Any, trial: optuna.Trial, *arguments: Any) -> dict[str, Any]:
    """Draw from the space, unless the study began in the zoo's own."""
    if zoos_own and not trial.study.get_trials(deepcopy=False)[0].params.keys() <= space.keys():
        return dict(zoos_own(trial, *arguments))
    return {
        name: trial.suggest_categorical(name, own)
        if isinstance(own, list)
        else trial.suggest_float(name, *own, log=True)
        for name, own in space.items()
    }


def _convert(space: Space, zoos_own: Any, params: dict[str, Any]) -> dict[str, Any]:
    return dict(params if params.keys() <= space.keys() or not zoos_own else zoos_own(params))


@contextlib.contextmanager
def our_spaces() -> Iterator[None]:
    """Put `SPACES` into the zoo's tables within a block."""
    with contextlib.ExitStack() as stack:
        tables: list[tuple[Any, Any]] = [(HYPERPARAMS_SAMPLER, _sample), (HYPERPARAMS_CONVERTER, _convert)]
        for table, function in tables:
            ours = {algo: functools.partial(function, space, table.get(algo)) for algo, space in SPACES.items()}
            stack.enter_context(mock.patch.dict(table, ours))
        yield


def merged(settings: Mapping[str, Any], sampled: Mapping[str, Any]) -> dict[str, Any]:
    """Return the YAML's settings with a trial's over them. Of `policy_kwargs`, what the trial leaves alone stays."""
    policy_kwargs = {**(settings.get("policy_kwargs") or {}), **sampled.get("policy_kwargs", {})}
    return {**settings, **sampled} | ({"policy_kwargs": policy_kwargs} if policy_kwargs else {})


class TrialValidation(Validation):
    """Reports each validation to a trial, and stops one that is pruned. It writes no files."""

    trial: optuna.Trial
    pruned = False

    def _on_step(self) -> bool:
        return super()._on_step() and not self.pruned

    def _on_training_end(self) -> None:
        if not self.pruned:
            self.last_score = self.score(self._passes(self.model))

    def _on_due(self) -> None:
        self.trial.report(self.score(self._passes(self.model)), self.num_timesteps // self.every)
        self.pruned = self.trial.should_prune()
