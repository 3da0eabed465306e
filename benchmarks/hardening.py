"""Compares `adv harden` with as much processor time of ordinary training under `cat`, in the same campaign.

The stages are "harden", "continue" and "attack". Each resumes, and needs only the files of those before it.
"""

import argparse
import json
import time
from pathlib import Path

import adv_algos
from adv_algos.campaign.driving.campaign import DEFAULT_BUDGET
from adv_algos.hardening.report import TITLES, compare
from adv_algos.hardening.run import ADVERSARIES
from adv_algos.hardening.run_files import AFTER, BEFORE, START_MODEL, read_training
from adv_algos.hardening.settings import DEFAULT_ROUNDS, DEFAULT_STEPS
from adv_algos.models.model_files import RunRecord, write_model
from adv_algos.models.runs import SavedModel
from adv_algos.zoo import train
from adv_envs._support.files import write_atomically
from adv_envs._support.keywords import StoreKeywords, parse_keyword

STAGES = ("harden", "continue", "attack")
VARIED_EPISODES = 1000
ORDINARY_SPEED = 1.6  # Ordinary training is about this much faster than that of a round. The times are printed.


def harden(arguments, budget):
    names = ("steps", "rounds", "seed", "settings", "hyperparams")
    keywords = {name: getattr(arguments, name) for name in names} | (arguments.env_kwargs or {})
    keywords |= {"data": arguments.data} if arguments.data else {}
    adv_algos.harden(arguments.run, arguments.out / "hardened", budget=budget, n_threads=1, **keywords)


def hardening_seconds(out):
    """Return the processor time of all that the rounds did, and of their training alone."""
    spent = [each.cpu_seconds for each in read_training(out / "hardened").rounds]
    return sum(s.search + s.training + s.validation for s in spent), sum(s.training for s in spent)


def copy_as_finished(saved, path):
    """Copy a model so that its learning rate starts anew, also if it is from the middle of its run."""
    arguments = saved.arguments | {"schedule_start": saved.settings()["num_timesteps"]}
    write_model(saved.path, path, RunRecord(saved.config, arguments, saved.seen_scenes()), saved.statistics())
    return path


def continue_training(arguments):
    """Train the run itself, with its own rewards, for as many steps as should fit into the hardening's time."""
    out, path, start = arguments.out, arguments.out / "continued.json", SavedModel.find(arguments.run)
    total, training = hardening_seconds(out)
    further = round(read_training(out / "hardened").settings["steps"] * ORDINARY_SPEED * total / training)
    end = start.settings()["num_timesteps"] + further
    record = json.loads(path.read_text()) if path.exists() else {"run": None, "steps": further, "seconds": 0.0}
    if record.get("finished"):
        return
    source = record["run"] or copy_as_finished(start, out / START_MODEL)
    flags = ["-i", source, "-n", end, "-f", out / "continued", "--seed", arguments.seed, "--num-threads", 1]
    began = time.process_time()
    run = train(None, None, [*flags, "--save-freq", -1, "--eval-freq", further // 6], adversary="cat")
    finished = SavedModel.find(run, latest=True).settings()["num_timesteps"] >= end
    record |= {"run": str(run.resolve()), "seconds": record["seconds"] + time.process_time() - began}
    write_atomically(path, json.dumps(record | {"finished": finished}).encode())
    if not finished:
        raise SystemExit("The training was stopped. Run this again to resume it.")


def campaign(model, folder, arguments):
    if not (folder / "report.json").exists():
        split = {"split": "val"} if arguments.validation else {}
        adv_algos.attack(model, folder, adversaries=ADVERSARIES, budget=arguments.budget, seed=arguments.seed, **split)
    return adv_algos.load_report(folder)


def varied_crash_rates(model, arguments):
    """Return the crash rates without attack and under `cat`, in many episodes with other egos and mirrors.

    A campaign has one such episode for each scene, which is too few to show a change of a few points.
    """
    varied = {"split": "val" if arguments.validation else "test", "other_ego_prob": 0.6, "mirror_prob": 0.5}
    result = adv_algos.evaluate(model, episodes=VARIED_EPISODES, adversary="cat", **varied)
    return result.unattacked["crash"].mean(), result.attacked["crash"].mean()


def attack(arguments):
    out, hardened = arguments.out, arguments.out / "hardened"
    record, training = json.loads((out / "continued.json").read_text()), read_training(hardened)
    # On the test scenes, the first two campaigns are those of the hardening's own report.
    folder = out / "validation" if arguments.validation else hardened
    before = campaign(hardened / START_MODEL, folder / BEFORE, arguments)
    after = campaign(hardened, folder / AFTER, arguments) if training.best_round else before
    ordinary = campaign(record["run"], (folder if arguments.validation else out) / "continued-attack", arguments)
    if len({frozenset(episode["scene"] for episode in r["episodes"]) for r in (before, after, ordinary)}) > 1:
        raise SystemExit("The three campaigns played different scenes. Remove their folders.")
    with_start, with_ordinary = compare(before, after), compare(ordinary, after)
    columns = {"before": with_start.before, "ordinary": with_ordinary.before, "hardened": with_start.after}
    print(f"| {with_start.scenes} scenes, seed {arguments.seed} | {' | '.join(columns)} |\n|---|---|---|---|")
    for key, title in TITLES.items():
        print(f"| {title} | {' | '.join(f'{100 * column[key].value:.1f}' for column in columns.values())} |")
    rates = [varied_crash_rates(model, arguments) for model in (hardened / START_MODEL, record["run"], hardened)]
    for title, row in zip(("without attack", "under cat"), zip(*rates, strict=True), strict=True):
        print(f"| Crashes in varied episodes {title} | {' | '.join(f'{100 * rate:.1f}' for rate in row)} |")
    print(f"\nProcessor time: hardening {hardening_seconds(out)[0]:.0f} s, best round {training.best_round};", end=" ")
    print(f"ordinary training {record['seconds']:.0f} s for {record['steps']:,} steps.")
    if record["seconds"] < 0.95 * hardening_seconds(out)[0]:
        print("The ordinary training had less time than the hardening, so the comparison with it flatters.")
    for name, pair in (("before", with_start), ("ordinary", with_ordinary)):
        other, own = (side["at_fault_scene_rate"].value for side in (pair.before, pair.after))
        change = f"{own / other - 1:+.0%}" if other else "none to lose"
        print(f"At-fault scenes against {name}: {change} (p = {pair.p_value:.2g}).")
    for key in ("success_rate", "route_completion", "crash_rate", "crash_rate_under_cat"):
        print(f"{TITLES[key]}: {100 * (with_start.after[key].value - with_start.before[key].value):+.1f} points.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--data", help="default: the run's")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--steps", type=int, default=DEFAULT_STEPS)
    parser.add_argument("--rounds", type=int, default=DEFAULT_ROUNDS)
    parser.add_argument("--budget", type=int, default=DEFAULT_BUDGET)
    for name in ("--settings", "--hyperparams", "--env-kwargs"):
        parser.add_argument(name, nargs="+", type=parse_keyword, action=StoreKeywords, help="as in adv harden")
    parser.add_argument("--stages", nargs="+", choices=STAGES, default=STAGES)
    parser.add_argument("--validation", action="store_true", help="attack on the validation scenes, for tuning")
    arguments = parser.parse_args()
    if "harden" in arguments.stages:
        harden(arguments, 0)
    if "continue" in arguments.stages:
        continue_training(arguments)
    if "attack" in arguments.stages:
        attack(arguments)
        if "harden" in arguments.stages and not arguments.validation:
            harden(arguments, arguments.budget)  # This only adds the campaigns to its page.


if __name__ == "__main__":
    main()
