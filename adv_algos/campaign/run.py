"""`attack`, which takes a campaign from its arguments to its folder."""

import dataclasses
import functools
import json
import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from tqdm import tqdm

from adv_algos.campaign import policy_files
from adv_algos.campaign.config import CampaignConfig, Target
from adv_algos.campaign.encoding import decode, encode
from adv_algos.campaign.kinds import campaign_for
from adv_algos.campaign.object_digest import object_digest
from adv_algos.campaign.policy_files import FileRecord, UsedFiles, imported_files, recording_files
from adv_algos.campaign.protocol import Campaign
from adv_algos.campaign.records import Part
from adv_algos.campaign.report import FORMAT_VERSION, assemble_report, load_report
from adv_algos.campaign.report_values import ReportValues
from adv_algos.campaign.result_files import RESULT_NAMES, list_result, write_result
from adv_algos.campaign.settings import Settings
from adv_algos.evaluation.evaluate import check_timeout
from adv_algos.evaluation.policies import DEFAULT_ENV, load_policy
from adv_algos.evaluation.selection import Selection
from adv_algos.jobs.cluster import check_ray, run_jobs
from adv_algos.jobs.work_folders import JobFiles, open_work_folder
from adv_algos.models.tasks import plain_id
from adv_envs._support.arguments import check_flag, check_keywords, check_number
from adv_envs._support.files import write_atomically
from adv_envs._support.processes import available_cores
from adv_envs._support.watchdog import limiting_calls
from adv_envs.errors import InputError
from adv_envs.scenes import SceneSet

_FILES = JobFiles(RESULT_NAMES, rf"part_\d+\.json|{policy_files.FILE_NAME}", list_result)
# The other settings say where the scenes came from. A campaign still resumes after the same scenes have moved.
_SETTINGS_TO_KEEP = {"env", "policies", "adversaries", "budget", "limits", "avoidable_only", "seed", "time_limit"}


def attack(
    policy: Any,
    out: str | os.PathLike[str],
    env_id: str | None = None,
    *,
    adversaries: Any = None,
    budget: int | None = None,
    time_limit: float | None = None,
    compare: Any = None,
    avoidable_only: bool = False,
    limits: Mapping[str, float] | None = None,
    seed: int = 0,
    overwrite: bool = False,
    ray_address: str | None = None,
    policy_timeout: float | None = None,
    **env_kwargs: Any,
) -> ReportValues:
    """Attack a policy, write the report and the failures into a folder, and return `report.json` as a dict.

    The scenes and the settings of the simulation are chosen as `evaluate` chooses them.

    Args:
        policy: Anything that `load_policy` takes, such as a planner, a model or the folder of a run.
        out: The folder to write. An unfinished campaign in it resumes, if it had the same arguments and scenes.
        env_id: "AdvWaymo-v0", or "AdvACC-v0" for a cruise controller. The default is the policy's environment.
        adversaries: Who attacks, as names, objects, or pairs of a name and its settings. The default is all but "mix".
        budget: The most episodes under attack on each scene: 2,048, or without the search four for each adversary. For
            a cruise controller it is the number of starts that each lead vehicle plays, by default 32.
        time_limit: The seconds after which the attacks stop, for a slow policy. The report says how far they got.
        compare: A second policy, or a list of further ones. Each also meets the attacks that were aimed at the others.
        avoidable_only: Have the adversaries drop plans with no escape, and store only avoidable crashes.
        limits: Any of `reaction_time`, `max_acceleration` and `course_horizon`, which bound the escapes.
        seed: The seed for whatever the adversaries and the random policy draw.
        overwrite: Start afresh in a folder that holds other work.
        ray_address: The address of a Ray cluster, or "local" or "local:WORKERS" for processes on this machine.
        policy_timeout: The longest that one call of a policy may take [s]: 120 by default, and 0 for no limit.
        **env_kwargs: `data`, `split` and `skip_bad`, and the environment's arguments that shape an episode.
    """
    check_ray(ray_address)
    check_timeout(policy_timeout)
    check_flag("avoidable_only", avoidable_only)
    if time_limit is not None:
        check_number("time_limit, in seconds,", time_limit, 1)
    given = [policy, *_as_list(compare)]
    used_files = UsedFiles()
    with limiting_calls(policy_timeout), recording_files(used_files):
        policies = [load_policy(source, seed=seed) for source in given]

    campaign = campaign_for(plain_id(env_id or policies[0].env_id or DEFAULT_ENV))
    if time_limit is not None and campaign.env_id != DEFAULT_ENV:
        raise InputError("A follower's campaign takes no time_limit. Give a smaller budget instead.")
    check_keywords("limits", limits or {}, dataclasses.asdict(campaign.default_limits))
    selection = campaign.select(policies, env_kwargs)
    targets = [Target.of(*fields) for fields in zip(given, policies, selection.env_kwargs, strict=True)]
    chosen_adversaries = campaign.choose_adversaries(adversaries, targets)
    config = CampaignConfig(
        env_id=campaign.env_id,
        targets=targets,
        adversaries=chosen_adversaries,
        budget=campaign.choose_budget(budget, chosen_adversaries),
        limits=dataclasses.replace(campaign.default_limits, **(limits or {})),
        avoidable_only=avoidable_only,
        seed=seed,
        time_limit=time_limit,
        shows_progress=ray_address is None,
    )
    entries = selection.split.entries if selection.split else ()
    played = SceneSet(entries[index] for index in selection.indices)
    settings = Settings.of(config, selection, played)

    # Unfinished work resumes only if all of this is the same. A refusal names the first key that differs.
    identity = encode(settings, include=_SETTINGS_TO_KEEP) | {
        "format": FORMAT_VERSION,
        "data": [list(selection.indices), *((entry.id, entry.fingerprint, entry.digest) for entry in played.entries)],
        "policies' code or weights": _object_digests(given),
        "adversaries' files": [adversary.digest() for adversary in config.adversaries],
    }
    with limiting_calls(policy_timeout), recording_files(used_files):
        identity["policies' actions"] = [_first_action(campaign, config, selection, target) for target in targets]

    with open_work_folder(out, identity, _FILES, (entry.source for entry in entries), overwrite) as folder:
        file_record = FileRecord(folder.progress, used_files, imported_files(given))
        with limiting_calls(policy_timeout):
            parts = _finish_parts(campaign, config, selection, folder.progress, file_record, ray_address)
        maps = {scene: lines for part in parts for scene, lines in part.maps.items()}
        failure_scene = functools.partial(
            campaign.failure_scene, settings=settings, selection=selection, policies=policies
        )
        with folder.new_result() as result_folder:
            write_result(result_folder, assemble_report(settings, parts), maps, failure_scene)
        return load_report(folder.path)


def _as_list(compare: Any) -> list[Any]:
    if compare is None:
        return []
    return list(compare) if isinstance(compare, list | tuple) else [compare]


def _object_digests(policies: Iterable[Any]) -> list[str | None]:
    """Return a digest of each policy that is a Python object, and None for a name or a path."""
    return [None if isinstance(policy, str | os.PathLike) else object_digest(policy) for policy in policies]


def _first_action(campaign: Campaign, config: CampaignConfig, selection: Selection, target: Target) -> Any:
    """Return a policy's first action, by which a resumed campaign recognises it, or None if that action is random.

    This builds a task for every adversary, so that a bad argument fails before the folder exists.
    """
    for adversary in config.adversaries:
        task, observations = campaign.start_sample_episode(config, selection, target, adversary)
    policy = target.load(0).on(task)

    def ask() -> Any:
        actions = policy.driver(task, task.all_worlds).act(observations, task.all_worlds)
        return actions.astype(float).round(4).tolist()

    action = ask()
    return action if ask() == action else None


def _finish_parts(
    campaign: Campaign,
    config: CampaignConfig,
    selection: Selection,
    folder: Path,
    file_record: FileRecord,
    ray_address: str | None,
) -> list[Part]:
    """Do the parts that have no file in the folder yet, write their files, and return all parts."""

    def path_of(indices: list[int]) -> Path:
        return folder / f"part_{indices[0]}.json"

    parts = campaign.split_into_parts(config, selection)
    if missing := [indices for indices in parts if not path_of(indices).exists()]:
        functions = campaign.jobs(config, selection, missing, 1 if ray_address else available_cores())
        jobs = ((number, (function,)) for number, function in enumerate(functions))
        total = sum(map(len, parts))
        done = total - sum(map(len, missing))
        with tqdm(total=total, initial=done, desc="Attacking", unit="scene", delay=1, leave=False, disable=None) as bar:
            for number, (part, used_files) in run_jobs(_run_recording_files, jobs, ray_address):
                file_record.add(used_files)
                write_atomically(path_of(missing[number]), json.dumps(encode(part)).encode())
                bar.update(len(missing[number]))
    return [_read_part(path_of(indices)) for indices in parts]


def _run_recording_files(function: Callable[[], Part]) -> tuple[Part, UsedFiles]:
    """Return a part and the files that it used, since a policy may import a module or read weights only late."""
    used_files = UsedFiles()
    with recording_files(used_files):
        part = function()
    return part, used_files


def _read_part(path: Path) -> Part:
    try:
        return decode(Part, json.loads(path.read_bytes()))
    except ValueError as error:
        raise InputError(
            f"{path}: this finished part is damaged ({error}). Give --overwrite to start afresh."
        ) from error
