"""Reading and checking a block of RL Zoo's YAML, so that a mistake gives one message."""

import contextlib
import inspect
import re
import types
import typing
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from rl_zoo3 import exp_manager
from rl_zoo3.utils import get_callback_list, get_class_by_name, get_wrapper_class
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.vec_env import VecNormalize

from adv_algos.models.algorithms import MAX_BUFFER_STEPS, algorithm_arguments, algorithm_class, constructor_parameters
from adv_envs._support.arguments import check_choice, check_flag, check_keywords, check_number, suggest
from adv_envs._support.yaml_files import read_mapping
from adv_envs.core.task import MAX_WORLDS
from adv_envs.errors import InputError

MAX_BATCH, MAX_LAYER_WIDTH = 2**20, 2**13
# The keys that the zoo takes out before it builds the algorithm.
_ZOO_KEYS = (
    *("n_timesteps", "n_envs", "normalize", "frame_stack", "env_kwargs", "monitor_kwargs"),
    *("env_wrapper", "vec_env_wrapper", "callback", "noise_type", "noise_std"),
)
_FLAGS = ("env", "seed", "device", "verbose", "tensorboard_log")  # The zoo passes these to the algorithm itself.
_AS_PYTHON = ("policy_kwargs", "replay_buffer_class", "replay_buffer_kwargs", "normalize", "monitor_kwargs")
_SCHEDULES = ("learning_rate", "clip_range", "clip_range_vf", "delta_std")
_LINEAR = re.compile(r"lin(ear)?_(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_COUNTS = {
    "n_timesteps": 10**12,
    "n_envs": MAX_WORLDS,
    "frame_stack": 100,
    "buffer_size": MAX_BUFFER_STEPS,
    "n_steps": MAX_BUFFER_STEPS,
    "batch_size": MAX_BATCH,
    "n_epochs": 10_000,
    "train_freq": MAX_BUFFER_STEPS,
    "policy_delay": 10**9,
    "target_update_interval": 10**9,
}
_SHARES = ("gamma", "gae_lambda", "tau")
_WORDS = {bool: "true or false", int: "an integer", float: "a number", str: "text", list: "a list", dict: "a mapping"}


@contextlib.contextmanager
def blaming(name: str) -> Iterator[None]:
    """Turn an error that a setting causes in SB3, the zoo or a user's class into a message that names the setting."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # Settings may hold any Python, so any error can be theirs.
        cause = " ".join(str(error).split()).rstrip(".")
        raise InputError(f"{name} cannot be used ({type(error).__name__}: {cause}). Correct that.") from error


def read_block(path: str, env_id: str) -> dict[str, Any]:
    """Return a YAML file's settings for an environment."""
    blocks = read_mapping(path, aliases=True)
    name = env_id if env_id in blocks else "default"
    if name not in blocks:
        raise InputError(f"{path}: it has no block for {env_id}. Add one, or give --env. {suggest(env_id, blocks)}")
    if not isinstance(blocks[name], dict):
        raise InputError(f"{path}: {name} holds no lines of the form 'key: value'. Indent its settings below it.")
    return dict(blocks[name])


def checked_hyperparameters(algo: str, hyperparams: Mapping[str, Any]) -> dict[str, Any]:
    """Return the settings with their Python evaluated and counts such as 1e6 as integers, or refuse them."""
    parameters = constructor_parameters(algorithm_class(algo))
    check_keywords(f"The algorithm {algo}", hyperparams, [*algorithm_arguments(algo), *_ZOO_KEYS])
    for key in _FLAGS:
        if key in hyperparams:
            raise InputError(f"{key} cannot be set here. Give it as --{key.replace('_', '-')}.")
    for key in ("policy", "n_timesteps"):
        if key not in hyperparams:
            raise InputError(f"The key {key!r} is missing. Add it.")
    settings = dict(hyperparams)
    for key in _AS_PYTHON:
        if isinstance(text := settings.get(key), str):
            with blaming(f"{key}={text!r}"):
                settings[key] = eval(text, dict(vars(exp_manager)))  # It sees the same names as in the plain zoo.
    for key, value in settings.items():
        if key in _SCHEDULES:
            _check_schedule(key, value)
        elif key in parameters and key != "policy":
            settings[key] = _checked_type(key, value, parameters[key])
    _check_ranges(settings)
    _check_policy(algo, settings)
    _check_zoo_keys(settings)
    return settings


def _check_schedule(key: str, value: Any) -> None:
    if not isinstance(value, str):
        check_number(key, value, -1 if key == "clip_range_vf" else 0)
    elif not _LINEAR.fullmatch(value):
        raise InputError(f"{key}={value!r} is unknown. Give a number, or lin_3e-4 for one that falls from 3e-4 to 0.")


def _checked_type(name: str, value: Any, parameter: inspect.Parameter) -> Any:
    """Return a plain value if it fits the parameter's annotation. Other objects are left to the constructor."""
    annotation = parameter.annotation
    is_union = typing.get_origin(annotation) in (types.UnionType, typing.Union)
    kinds = [typing.get_origin(kind) or kind for kind in (typing.get_args(annotation) if is_union else [annotation])]
    is_open = any(kind in (Any, parameter.empty) or not isinstance(kind, type) for kind in kinds)
    if is_open or type(value) not in (*_WORDS, types.NoneType) or value is parameter.default:
        return value
    if isinstance(value, float) and value.is_integer() and int in kinds and float not in kinds:
        return int(value)
    fitting = {int: (int, float), list: (list, tuple, Sequence), dict: (dict, Mapping)}.get(type(value), [type(value)])
    if not (set(fitting) & set(kinds) or (bool in kinds and value in (0, 1))):
        wanted = " or ".join(_WORDS[kind] for kind in kinds if kind in _WORDS) or "a Python object of its type"
        raise InputError(f"{name} must be {wanted}, got {value!r}.")
    if isinstance(value, float):
        check_number(name, value if abs(value) != float("inf") else 0, -float("inf"))  # Refuses NaN.
    return value


def _checked_arguments(name: str, given: Any, owner: type) -> dict[str, Any]:
    """Return the keyword arguments for a class, or refuse them."""
    if not isinstance(given, dict):
        raise InputError(f"{name} must be a mapping of arguments of {owner.__name__}, got {given!r}.")
    parameters = constructor_parameters(owner)
    declared = inspect.signature(owner).parameters.values()
    passes_keywords_on = any(parameter.kind is parameter.VAR_KEYWORD for parameter in declared)
    if not passes_keywords_on:
        check_keywords(name, given, parameters)
    known = {key: value for key, value in given.items() if key in parameters}
    return given | {key: _checked_type(f"{key} in {name}", value, parameters[key]) for key, value in known.items()}


def _check_ranges(settings: dict[str, Any]) -> None:
    for key, most in _COUNTS.items():
        value = settings.get(key)
        is_optional = key not in ("n_timesteps", "n_envs")
        if key not in settings or (is_optional and (value is None or isinstance(value, list | tuple))):
            continue
        if isinstance(value, float) and value.is_integer():
            settings[key] = int(value)
        check_number(key, settings[key], 1, most, integer=True)
    for key in _SHARES:
        if key in settings:
            check_number(key, settings[key], 0, 1)
    rollout = settings.get("n_envs", 1) * settings.get("n_steps", 1)
    if rollout > MAX_BUFFER_STEPS:
        raise InputError(f"n_envs times n_steps is {rollout}, over the limit of {MAX_BUFFER_STEPS}. Lower one.")


def _check_policy(algo: str, settings: dict[str, Any]) -> None:
    policy, aliases = settings["policy"], algorithm_class(algo).policy_aliases
    if isinstance(policy, str) and "." in policy:
        with blaming(f"policy={policy!r}"):
            policy = get_class_by_name(policy)
    else:
        check_choice("policy", policy, aliases)
        policy = aliases[policy]
    if not (isinstance(policy, type) and issubclass(policy, BasePolicy)):
        raise InputError(f"policy={settings['policy']!r} is no policy class of Stable-Baselines3. Give one.")
    if settings.get("policy_kwargs") is not None:
        settings["policy_kwargs"] = _checked_arguments("policy_kwargs", settings["policy_kwargs"], policy)
        _check_widths(settings["policy_kwargs"].get("net_arch") or [])


def _check_widths(net_arch: Any) -> None:
    if isinstance(net_arch, dict):
        check_keywords("net_arch", net_arch, ("pi", "vf", "qf"))
        net_arch = list(net_arch.values())
    if isinstance(net_arch, list | tuple):
        for part in net_arch:
            _check_widths(part)
    else:
        check_number("Each width in net_arch", net_arch, 1, MAX_LAYER_WIDTH, integer=True)


def _check_zoo_keys(settings: dict[str, Any]) -> None:
    if isinstance(settings.get("normalize"), dict):
        settings["normalize"] = _checked_arguments("normalize", settings["normalize"], VecNormalize)
    elif settings.get("normalize") is not None:
        check_flag("normalize", settings["normalize"])
    if "monitor_kwargs" in settings:
        settings["monitor_kwargs"] = _checked_arguments("monitor_kwargs", settings["monitor_kwargs"], Monitor)
    if not isinstance(settings.get("env_kwargs") or {}, dict):
        raise InputError(f"env_kwargs must be a mapping such as {{split: train}}, got {settings['env_kwargs']!r}.")
    if settings.get("noise_type") is not None:
        if not re.search("normal|ornstein-uhlenbeck", str(settings.get("noise_type"))):
            check_choice("noise_type", settings.get("noise_type"), ("normal", "ornstein-uhlenbeck"))
        check_number("noise_std", settings.get("noise_std"), 0)
    for key in ("env_wrapper", "vec_env_wrapper"):
        with blaming(f"{key}={settings.get(key)!r}"):
            get_wrapper_class(settings, key)


def checked_callbacks(callback: Any) -> list[BaseCallback]:
    """Return the callbacks that the key `callback` names, or refuse it."""
    with blaming(f"callback={callback!r}"):
        callbacks = get_callback_list({"callback": callback})
    if not all(isinstance(each, BaseCallback) for each in callbacks):
        raise InputError(f"callback={callback!r} names a class that is no BaseCallback. Give one that is.")
    return callbacks


def check_policy_reads(policy: str, layout: str, algo: str) -> None:
    """Refuse a YAML's policy that cannot read the observation layout, and name one that can."""
    is_for_rays = "DriverPolicy" in policy
    if layout == "objects" and (is_for_rays or policy == "MlpPolicy"):
        suited = "adv_algos." + {"sac": "SAC", "td3": "TD3", "ddpg": "TD3"}.get(algo, "") + "PoolingPolicy"
    elif layout != "default" and is_for_rays:
        suited = "MlpPolicy"
    else:
        return
    remedy = f"Add: --hyperparams policy:{suited}"
    if (algo, layout) == ("ppo", "risks"):
        remedy = f"Give --conf-file ppo_rays for the default layout, or else: --hyperparams policy:{suited}"
    raise InputError(f"{policy} cannot read layout={layout!r}. {remedy}")
