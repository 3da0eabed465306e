"""What a campaign is to do, with its policies and adversaries as live objects."""

import dataclasses
import hashlib
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from adv_algos.evaluation.policies import load_policy
from adv_algos.models.tasks import is_saved_model
from adv_envs.adversaries.registry import SEARCH
from adv_envs.analysis.trials import EscapeLimits
from adv_envs.core.policy import Policy
from adv_envs.errors import InputError

UNATTACKED = "none"  # It stands for the adversary's name in episodes without one.
EnvKwargs = dict[str, Any]  # Keyword arguments for an environment, which checks them.


@dataclasses.dataclass(frozen=True)
class AdversarySpec:
    """An adversary, or a follower's lead, as the user chose it.

    Attributes:
        name: Its name in the report.
        source: Its registered name, its file or the object itself.
        settings: Its keyword arguments.
    """

    name: str
    source: Any
    settings: dict[str, Any] = dataclasses.field(default_factory=dict)

    @property
    def is_search(self) -> bool:
        """Whether it is the closed-loop search, which no environment can run by itself."""
        return isinstance(self.source, str) and self.source == SEARCH

    def digest(self) -> str:
        """Return a digest of the weight files that the source and the settings name."""
        values = (self.source, *self.settings.values())
        paths = [Path(value) for value in values if isinstance(value, str | os.PathLike)]
        files = [file for path in paths for file in (path, *sorted(path.glob("*"))) if file.suffix in (".npz", ".zip")]
        return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


@dataclasses.dataclass(frozen=True)
class Target:
    """How to load a policy under attack. Each part loads it again, so that one given by name starts afresh.

    Attributes:
        name: Its name in the report.
        source: What `load_policy` takes, in a form that works on another machine.
        env_kwargs: The environment's arguments for it, without the scenes.
        identity: Its name or the digest of its file, which a resumed campaign compares.
    """

    name: str
    source: Any
    env_kwargs: EnvKwargs
    identity: str

    @classmethod
    def of(cls, given: Any, policy: Policy, env_kwargs: EnvKwargs) -> "Target":
        """Return the target for what the user gave, and the policy that was loaded from it."""
        if is_saved_model(given):  # The policy's name is then its file.
            with open(policy.name, "rb") as file:
                return cls(policy.name, policy, env_kwargs, hashlib.file_digest(file, "sha256").hexdigest())
        by_name = isinstance(given, str) and not os.path.exists(given)
        return cls(policy.name, given if by_name else policy, env_kwargs, policy.name)

    def load(self, seed: int) -> Policy:
        """Return the policy. Only the random one uses the seed."""
        return load_policy(self.source, seed=seed)


@dataclasses.dataclass(frozen=True, kw_only=True)
class CampaignConfig:
    """All that a worker needs beside its scenes. `attack` explains the fields.

    The first target is the policy under test, and any others are compared with it.
    """

    env_id: str
    targets: Sequence[Target]
    adversaries: Sequence[AdversarySpec]
    budget: int
    limits: EscapeLimits
    avoidable_only: bool
    seed: int
    time_limit: float | None = None
    shows_progress: bool = False


def parse_adversaries(given: Any) -> list[AdversarySpec]:
    """Return the adversaries for names, objects, or pairs of a name and its settings. A repeated name gets a number."""
    entries = given if isinstance(given, list | tuple) else [given]
    if not entries:
        raise InputError("adversaries is empty. Give at least one, or leave it out for all.")
    adversaries: list[AdversarySpec] = []
    for entry in entries:
        source, settings = entry if isinstance(entry, list | tuple) and len(entry) == 2 else (entry, {})
        if source is None or str(source).lower() == UNATTACKED or not isinstance(settings, Mapping):
            raise InputError(
                f"The adversary {entry!r} is not a name, an object or a pair of a name and a dict. Every campaign "
                "also plays without attack, so leave out 'none'."
            )
        name = os.fspath(source) if isinstance(source, str | os.PathLike) else type(source).__name__
        count = sum(adversary.name.partition("#")[0] == name for adversary in adversaries)
        adversaries.append(AdversarySpec(f"{name}#{count + 1}" if count else name, source, dict(settings)))
    return adversaries
