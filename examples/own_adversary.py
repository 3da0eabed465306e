"""Your own candidates for `cat`. A whole adversary of your own is in the folder `plugin`."""

import numpy as np

import adv_algos
from adv_envs.adversaries import ATTACK_STEP, Candidates, CatAdversary


def straight_ahead(scene, tracks):
    """Propose each vehicle's present course at several speeds. A learned predictor goes here."""
    seconds = scene.dt * np.arange(1, scene.n_steps - ATTACK_STEP + 1)[:, None]
    factors = np.linspace(0.5, 1.5, 9)[:, None, None]
    starts = zip(scene.positions[tracks, ATTACK_STEP - 1], scene.velocities[tracks, ATTACK_STEP - 1], strict=True)
    return [Candidates(position + factors * seconds * velocity, priors=np.ones(9)) for position, velocity in starts]


if __name__ == "__main__":
    summary = adv_algos.evaluate("replay", data="synthetic:20", adversary=CatAdversary(straight_ahead)).summary()
    print(f"These candidates crash the replayed ego in {summary['crash_rate']:.0%} of the synthetic scenes")
