"""The models that ship with the package. Each is a small run folder, and learned on synthetic data only."""

from importlib import resources
from pathlib import Path
from typing import Any

# For each name, the model's environment and a description.
PRETRAINED = {
    "ppo_driver": ("AdvWaymo-v0", "PPO, trained under cat on synthetic scenes"),
    "droq_designer": ("AdvGoose-v0", "DroQ, a designer of cut-ins in synthetic scenes"),
    "ppo_lead": ("AdvACC-v0", "PPO, a lead trained against the imitation follower"),
    "safe_unicycle": ("SafeUnicycle-v0", "SAC-RCBF, with its safety layer"),
    "safe_cars": ("SafeCars-v0", "SAC-RCBF, with its safety layer"),
    "gail_driver": ("Intersim-v0", "GAIL, imitating synthetic drivers"),
    "shail_driver": ("SafeIntersim-v0", "SHAIL, imitating synthetic drivers"),
}
# The YAML file in `variants` that a model goes on learning with, if it is not the algorithm's default.
VARIANTS = {"ppo_driver": "ppo_rays"}


def located(policy: Any) -> Any:
    """Return the run folder for a pretrained model's name. Return anything else as it is, also a local run's name."""
    if isinstance(policy, str) and policy in PRETRAINED and not any(Path(policy).glob("*.zip")):
        return Path(str(resources.files("adv_algos")), "pretrained", policy)
    return policy
