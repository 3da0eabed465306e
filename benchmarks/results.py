"""Regenerates the figures of docs/results.md, and records each command with its time, its output and the machine.

Finished commands are kept in OUT/results.json, so it resumes. All parts together take many hours of one core. Parts
that share no training can run at the same time.
"""

import argparse
import datetime
import json
import os
import platform
import shlex
import subprocess
import sys
import time
from importlib import metadata
from pathlib import Path

from adv_envs._support.files import write_atomically
from adv_envs._support.processes import available_cores

HERE = Path(__file__).resolve().parent
SEEDS = (0, 1, 2)
TRAININGS = ("none", "cat", "seal")
TEST = "--data {cat} --split test"
PUBLISHED = "--env-kwargs protocol:cat"
TRAINING_WORLD = f"{PUBLISHED} crash_penalty:40 off_road_penalty:40"  # A run is evaluated in its own world.
ATTACKS = "--adversaries cat goose seal"
LEARNED_WEIGHTS = shlex.quote("adversary_kwargs:{{'weights': '{out}/seal'}}")
BRAKE_AND_SHIFT = shlex.quote(
    "goal:dict(opponent='ahead', constraints=dict("
    "ego_braking=dict(equal=4, tolerance=0.5), final_offset=dict(equal=0, tolerance=0.5)))"
)
FOLLOWERS = ("imitation", "hardened", "a2c", "ddpg", "idm", "ctg", "ideal")
ROBOTS = ("SafeUnicycle-v0", "SafeCars-v0")
PUFFERDRIVE = "examples.pufferdrive:PufferDrive"  # Its file says how to give it the weights.
ATTACKED = {
    "ppo_driver": "ppo_driver",
    "idm": "idm",
    "default": "{out}/default-0/*/*_1",
    "pdm": "pdm --budget 512",
    "pufferdrive": f"{PUFFERDRIVE} --budget 64",
    "careful": "idm --env-kwargs shield:careful",
}
SHORT_TD3, SHORT_RESKILL = "--algo td3 --adversary seal -n 500000", "--algo reskill -n 500000"
ABLATIONS = {
    "td3_default": SHORT_TD3,
    "td3_raw_observation": f"{SHORT_TD3} --hyperparams policy:MlpPolicy",
    "td3_one_step": f"{SHORT_TD3} --hyperparams n_steps:1",
    "td3_published": "--algo td3 --adversary seal --conf-file td3_paper -n 30000",
    "reskill_default": SHORT_RESKILL,
    "reskill_raw_observation": f"{SHORT_RESKILL} --hyperparams 'policy_kwargs:dict(net_arch=[128, 128])'",
    "reskill_one_step": f"{SHORT_RESKILL} --hyperparams n_steps:1",
    "reskill_no_residual": f"{SHORT_RESKILL} --hyperparams use_residual_agent:False",
}


def train(name, flags):
    return f"adv train -f {{out}}/{name} --num-threads 1 --save-freq -1 {flags}"


def run(name):
    return f"{{out}}/{name}/*/*_1"


def groups(*trainings):
    return " ".join(f"{name}=" + run(f"x-{name}-?") for name in trainings)


def default_driver(seed):
    return train(f"default-{seed}", f"--algo ppo --data {{cat}} --seed {seed}")


def short_driver(adversary, seed):
    """Train the default driver for the cross table."""
    flags = f"--algo ppo --data {{cat}} -n 4000000 --eval-freq 1000000 --adversary {adversary} --seed {seed}"
    return train(f"x-{adversary}-{seed}", flags)


def published_driver(seed):
    flags = f"-conf ppo_rays --data {{cat}} -n 12000000 --eval-freq 2000000 --seed {seed}"
    return train(f"final-{seed}", f"{flags} {TRAINING_WORLD}")


def off_policy_driver(algo, seed):
    return train(f"{algo}-{seed}", f"--algo {algo} --data {{cat}} --eval-freq 500000 --adversary seal --seed {seed}")


def designer(name, goal, steps, data=""):
    flags = (
        f"--algo droq --env AdvGoose-v0 --seed 0 -n {steps} --eval-freq {steps // 2} {data} --env-kwargs goal:{goal}"
    )
    return [train(name, flags), f"adv eval {run(name)} --split test {data}"]


def conditioned_designer(bounds, hindsight):
    """Train on one goal or a grid of them, and ask for the bounds that lie between those of the grid."""
    name = f"goose-{bounds}-{'with' if hindsight else 'without'}-hindsight"
    flags = "--algo droq --env AdvGoose-v0 --seed 0 -n 80000 --eval-freq -1"
    flags += "" if hindsight else " --hyperparams replay_buffer_class:None replay_buffer_kwargs:None"
    grid = "'bounds:dict(ego_braking=[2, 4, 6], final_offset=[0, 2])'" if bounds == "grid" else ""
    between = "'bounds:dict(ego_braking=[3, 5], final_offset=1)'"
    return [
        train(name, f"{flags} --env-kwargs {BRAKE_AND_SHIFT} {grid}"),
        f"adv eval {run(name)} --split test --env-kwargs {between}",
    ]


def robot(algo, env_id, seed, flags=""):
    return train(
        f"safe-{algo}-{env_id}-{seed}-{flags.split(':')[-1].split(' ')[-1]}",
        f"--algo {algo} --env {env_id} --seed {seed} {flags}",
    )


def imitator(name, algo, env_id="SafeIntersim-v0", flags="--seed 0"):
    return train(f"imitation-{name}", f"--algo {algo} --env {env_id} --data {{interaction}} --eval-freq 100000 {flags}")


PARTS = {
    "world": [
        "world.py {cat} {interaction}",
        f"drivers.py replay=replay idm=idm pdm=pdm ppo_driver=ppo_driver --adversaries cat rule goose seal {TEST}",
    ],
    "planners": [f"adv eval {planner} {TEST}" for planner in ("replay", "idm", "pdm", "ppo_driver", PUFFERDRIVE)],
    "at_fault": [
        default_driver(0),
        *(f"adv attack {policy} {TEST} --out {{out}}/attack-{name} --overwrite" for name, policy in ATTACKED.items()),
        "check_campaign.py {out}/attack-ppo_driver ppo_driver",
        "search_budget.py ppo_driver=ppo_driver idm=idm default={out}/default-0/ppo/AdvWaymo-v0_1 --data {cat}"
        " --budget 1024 --turns 32 --out {out}/search_budget.png",
        "search_speed.py ppo_driver --data {cat}",
        "retests.py {out}/attack-ppo_driver ppo_driver --fresh",
    ],
    "default_driver": [
        *(default_driver(seed) for seed in SEEDS),
        *(f"adv eval {run(f'default-{seed}')} --split test --adversary cat" for seed in SEEDS),
    ],
    "choices": ["driver_choices.py {cat} --out {out}/choices"],
    "hardening": [
        *(default_driver(seed) for seed in SEEDS[:2]),
        *(
            f"hardening.py {{out}}/default-{seed}/ppo/AdvWaymo-v0_1 --seed {seed} --out {{out}}/hardening-{seed}"
            for seed in SEEDS[:2]
        ),
    ],
    "suites": [
        f"adv suite {suite} {policy} --ray-address local --out {{out}}/{suite}-{policy} --overwrite"
        for suite in ("ncap", "r157")
        for policy in ("idm", "pdm", "ppo_driver")
    ],
    "attacks": [f"drivers.py replay=replay idm=idm --adversaries cat rule goose seal {TEST} {PUBLISHED}"],
    "cross": [
        *(short_driver(adversary, seed) for adversary in TRAININGS for seed in SEEDS),
        *(f"drivers.py {groups(*TRAININGS)} {ATTACKS} --data {{cat}} --split {split}" for split in ("val", "test")),
    ],
    "driver": [
        *(published_driver(seed) for seed in SEEDS),
        *(
            f"drivers.py cat={run('final-?')} {TEST} --env-kwargs backend:{backend}"
            for backend in ("native", "metadrive")
        ),
    ],
    "shields": [
        *(short_driver(adversary, seed) for adversary in ("none", "cat") for seed in SEEDS),
        *(
            f"drivers.py ppo_driver=ppo_driver {groups('none', 'cat')} --adversaries cat seal {TEST}"
            f" --env-kwargs shield:{shield}"
            for shield in ("None", "cbf", "options")
        ),
    ],
    "reskill": [
        *(off_policy_driver(algo, seed) for algo in ("td3", "reskill") for seed in SEEDS[:2]),
        f"drivers.py td3={run('td3-?')} reskill={run('reskill-?')} {ATTACKS} {TEST}",
        *(f"adv eval {run(f'{algo}-{seed}')} --split test" for algo in ("td3", "reskill") for seed in SEEDS[:2]),
    ],
    "ablations": [
        *(train(name, f"--data {{cat}} --eval-freq -1 --seed 0 {flags}") for name, flags in ABLATIONS.items()),
        f"drivers.py {' '.join(f'{name}={run(name)}' for name in ABLATIONS)} --data {{cat}} --split val",
    ],
    "pipeline": [
        "adv seal --data {cat} --split 0:400 --out {out}/seal --overwrite",
        f"drivers.py replay=replay --adversaries seal {TEST} {PUBLISHED} {LEARNED_WEIGHTS}",
    ],
    "speed": [
        "adv bench --parts engine training --data {cat} --seconds 2",
        "adv bench --parts goose rcbf acc --data {cat}",
        "adv bench --parts intersim --data {interaction}",
    ],
    "training_speed": ["training_speed.py {old} --data {cat}"],
    "goose": [
        *designer("goose-real", "collision", 300_000, "--data {cat}"),
        "goose_search.py collision --data {cat}",
        "goose_speed.py --data {cat}",
        *(
            command
            for goal in ("collision", "deceleration", "cut_in", "cut_out")
            for command in designer(f"goose-{goal}", goal, 80_000)
        ),
        *(
            command
            for bounds in ("grid", "one")
            for hindsight in (True, False)
            for command in conditioned_designer(bounds, hindsight)
        ),
    ],
    "safe": [
        *(
            robot("sac_rcbf", env, seed, flags)
            for env in ROBOTS
            for seed in SEEDS
            for flags in ("", "--hyperparams disturbance:constant")
        ),
        *(
            robot("sac_rcbf", env, 0, f"--conf-file rcbf_{variant}")
            for env in ROBOTS
            for variant in ("baseline", "model_based", "modular")
        ),
        robot("sac_rcbf", "SafeCars-v0", 0, "--conf-file rcbf_compensator"),
        *(robot("sac_rcbf", ROBOTS[0], seed, "--eval-freq 16000 --conf-file rcbf_compensator") for seed in SEEDS),
        *(robot(algo, env, 0) for algo in ("ppo", "sac") for env in ROBOTS),
        f"rcbf_results.py {run('safe-*')}",
    ],
    "acc": [
        f"acc_attacks.py {attacks} --log-folder {{out}}/acc"
        for attacks in (
            *(f"{follower} --slowest 12" for follower in (*FOLLOWERS, "imitation --caged")),
            *(
                f"{follower} --slowest 17 --leads random_lead scripted tuned ppo"
                for follower in (*FOLLOWERS, "imitation --caged")
            ),
            "imitation --caged --slowest 12 --leads ppo --seeds 1 2",
            "imitation --caged --slowest 12 --leads ppo_crash_reward ppo_near_starts",
        )
    ],
    "imitation": [
        *(imitator(f"shail-{seed}", "shail", flags=f"--seed {seed}") for seed in SEEDS),
        imitator("trpo", "shail_trpo"),
        imitator("hail", "shail", flags="--seed 0 --conf-file hail"),
        *(imitator(algo, algo, "Intersim-v0") for algo in ("gail", "bc")),
        *(
            f"imitation_results.py {policies} --data {data}"
            for data in ("{interaction} --split test", "{interaction}/../DR_DEU_Roundabout_OF")
            for policies in (f"replay idm random cruise {run('imitation-*')}", "cruise --env-kwargs ramps:[20,5]")
        ),
        f"imitation_results.py cruise {run('imitation-shail-?')} --data {{interaction}} --split test"
        " --env-kwargs traffic:replay",
    ],
    "parity": ["metadrive_parity.py {cat}"],
    "loading": ["loading.py {cat}"],
}


def machine():
    info = Path("/proc/cpuinfo")
    names = (
        [line.partition(":")[2].strip() for line in info.read_text().splitlines() if "model name" in line]
        if info.exists()
        else []
    )
    packages = {name: metadata.version(name) for name in ("adv-drive", "numba", "torch", "stable-baselines3")}
    return {
        "processor": next(iter(names), platform.processor()),
        "cores": available_cores(),
        "python": platform.python_version(),
    } | packages


def words_of(command, places):
    """Return the argument list. Paths go in after the splitting, so they stay single words."""
    program, *words = shlex.split(command)
    start = [sys.executable, "-m", "adv_algos"] if program == "adv" else [sys.executable, str(HERE / program)]
    for word in words:
        if word.startswith("{out}/") and "*" in word:
            start += sorted(map(str, places["out"].glob(word.removeprefix("{out}/"))))
        else:
            start.append(word.format(**places))
    return start


def read_record(path):
    return json.loads(path.read_text()) if path.exists() else {}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cat", default="CAT", help="CAT's Waymo scenes, in train/ and test/")
    parser.add_argument("--interaction", default="FT", help="the recordings of DR_USA_Roundabout_FT")
    parser.add_argument("--old", default="adv-drive-0.2.0", help="the source tree of release 0.2.0")
    parser.add_argument("--out", type=Path, default=Path("runs/results"))
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--list", action="store_true", help="only print the commands")
    arguments = parser.parse_args()
    places = {name: getattr(arguments, name) for name in ("cat", "interaction", "old", "out")}
    path = arguments.out / "results.json"
    for command in dict.fromkeys(command for part in arguments.parts for command in PARTS[part]):
        key = command.format(**places)
        print(f"$ {key}", flush=True)
        if arguments.list:
            continue
        if key not in (record := read_record(path)):
            words, start = words_of(command, places), time.perf_counter()
            if words[3:4] == ["train"] and (folder := Path(words[5])).exists():  # It was interrupted.
                folder.rename(folder.with_name(f"unfinished-{time.time_ns()}-{folder.name}"))
            done = subprocess.run(words, stdout=subprocess.PIPE, text=True, env=os.environ | {"COLUMNS": "120"})
            if done.returncode:
                sys.exit(f"That command failed with status {done.returncode}. Run this again to resume there.")
            today, seconds = datetime.date.today().isoformat(), round(time.perf_counter() - start, 1)
            record = read_record(path)  # Another part may have added to it.
            record[key] = {"date": today, "machine": machine(), "seconds": seconds, "output": done.stdout}
            write_atomically(path, json.dumps(record, indent=2).encode())
        print(record[key]["output"], flush=True)


if __name__ == "__main__":
    main()
