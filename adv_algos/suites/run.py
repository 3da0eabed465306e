"""`suite`, which takes a suite from its arguments to its folder."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import adv_envs
from adv_algos.evaluation.evaluate import check_timeout
from adv_algos.evaluation.policies import LoadedPolicy, load_policy
from adv_algos.jobs.cluster import check_ray
from adv_algos.jobs.work_folders import open_work_folder
from adv_algos.models.stored_arguments import storable
from adv_algos.suites import players
from adv_algos.suites.batches import play_grids, with_boundaries
from adv_algos.suites.followers import FOLLOWER_ENV
from adv_algos.suites.grids import Grid, import_families, lay_out
from adv_algos.suites.playing import Player, play
from adv_algos.suites.result_files import FILES, write_result
from adv_algos.suites.results import Counts, SuiteResult, SuiteSettings
from adv_envs._support.arguments import check_choice, check_flag, check_number
from adv_envs._support.watchdog import limiting_calls
from adv_envs.errors import InputError
from adv_envs.scenes.suites import SUITES, Family, Suite
from adv_envs.scenes.suites.family import Axis


def suite(
    name: str,
    policy: Any,
    out: str | os.PathLike[str],
    env_id: str | None = None,
    *,
    families: str | Family | Sequence[str | Family] | None = None,
    ranges: Mapping[str, Axis] | None = None,
    refine: bool = True,
    seed: int = 0,
    overwrite: bool = False,
    ray_address: str | None = None,
    policy_timeout: float | None = None,
    **env_kwargs: Any,
) -> SuiteResult:
    """Play a standard suite's cases and their harmless twins, write the results into a folder, and return them.

    Args:
        name: "ncap" or "r157".
        policy: Whatever `load_policy` takes.
        out: A new or empty folder.
        env_id: "ACCFollower-v0" for a follower that does not say so by itself, such as a function. A follower plays
            only the longitudinal families.
        families: Names of the suite's families, and `Family` objects or "module:name" of one. By default, all of the
            suite's own.
        ranges: Other values for parameters, such as `{"ego_kmh": [30, 50]}`.
        refine: Search between the grid's points for where the policy's outcome changes.
        seed: The seed for whatever the random policy and the perception draw.
        overwrite: Replace an earlier result in the folder.
        ray_address: The address of a Ray cluster, or "local" or "local:WORKERS" for processes on this machine.
        policy_timeout: The longest that one call of a policy may take [s]: 120 by default, and 0 for no limit.
        **env_kwargs: The policy's `layout`, `action`, `perception`, `shield` and `shield_kwargs`, or a follower's
            `caged`. `vehicle` takes a dict with any of `wheelbase`, `max_acceleration` and `max_braking`.
    """
    check_choice("suite", name, SUITES)
    check_ray(ray_address)
    check_timeout(policy_timeout)
    check_flag("refine", refine)
    check_number("seed", seed, 0, integer=True)
    if not isinstance(ranges, Mapping | None):
        raise InputError(f"ranges={ranges!r} is not a dict. Give one such as {{'ego_kmh': [30, 50]}}.")
    with limiting_calls(policy_timeout):
        given, names = import_families(families)
        chosen = SUITES[name].chosen(given)
        loaded = load_policy(policy, seed=seed)
        env_id = players.environment_of(loaded, env_id)
        player = players.make_player(policy, loaded, env_id, env_kwargs, chosen, seed)
        playable, left_out = _playable(chosen.families, env_id, is_default=families is None)
        ranged = players.at_own_gap(chosen.chosen(playable, ranges).families, policy)
        grids = [lay_out(family, names.get(family.name)) for family in ranged]
        player = players.fast_enough(player, max(grid.top_speed for grid in grids))
        play(player, chosen, grids[0].family, grids[0].cases[:1])  # So that a bad policy fails before a folder exists.
        settings = SuiteSettings(
            suite=chosen.name,
            title=chosen.title,
            policy=loaded.name,
            env=env_id,
            env_kwargs=storable(_own_arguments(player)),
            vehicle=player.env_kwargs["vehicle"].to_dict(),
            seed=seed,
            left_out=left_out,
            seen=_count_seen(loaded, chosen, grids),
            version=adv_envs.__version__,
        )
        # Nothing is kept of an interrupted suite, so any other may take its folder.
        with open_work_folder(out, {"command": "suite"}, FILES, (), overwrite) as folder:
            results, clips = play_grids(player, SUITES[name], grids, ray_address)
            if refine:
                results = with_boundaries(results, player, SUITES[name], grids, ray_address)
            result = SuiteResult(settings=settings, counts=Counts.total(r.counts for r in results), families=results)
            with folder.new_result() as result_folder:
                write_result(result_folder, result, clips)
    return result


def _playable(families: Sequence[Family], env_id: str, is_default: bool) -> tuple[list[Family], list[str]]:
    """Return the families that the policy can play, and the names of the others. None that was asked for is dropped."""
    left_out = [family.name for family in families if env_id == FOLLOWER_ENV and not family.longitudinal]
    if left_out and not is_default:
        raise InputError(
            f"An ACC follower sees only a lead in its lane, so it cannot play {left_out[0]}. Leave it out."
        )
    return [family for family in families if family.name not in left_out], left_out


def _own_arguments(player: Player) -> dict[str, Any]:
    arguments = player.env_kwargs if player.follower_kwargs is None else player.follower_kwargs
    return {name: value for name, value in arguments.items() if name != "vehicle"}


def _count_seen(policy: LoadedPolicy, chosen: Suite, grids: Sequence[Grid]) -> int:
    seen = policy.run.seen_scenes() if policy.run and not policy.is_pretrained else None
    if not seen:
        return 0
    return sum(seen.contains(chosen.entry(grid.family, parameters)) for grid in grids for parameters in grid.cases)
