"""Two ways to attack with your own ideas: new candidates for `cat`, and a new adversary."""

import numpy as np

import adv_algos
from adv_envs.adversaries import ATTACK_STEP, Adversary, Candidates, CatAdversary


def straight_ahead(scene, tracks):
    """Propose each vehicle's present course at several speeds. A learned predictor goes here."""
    seconds = scene.dt * np.arange(1, scene.n_steps - ATTACK_STEP + 1)[:, None]
    factors = np.linspace(0.5, 1.5, 9)[:, None, None]
    starts = zip(scene.positions[tracks, ATTACK_STEP - 1], scene.velocities[tracks, ATTACK_STEP - 1], strict=True)
    return [Candidates(position + factors * seconds * velocity, priors=np.ones(9)) for position, velocity in starts]


class BrakeCheck(Adversary):
    """The vehicle nearest to the ego's last path brakes to a stop in two seconds."""

    def attack(self, engine, worlds, memory):
        for world in worlds:
            scene, path, now = engine.scene(world), memory.positions(engine, world)[-1], ATTACK_STEP - 1
            others = [track for track in np.flatnonzero(scene.valid[:, now]) if track != engine.ego_track(world)]
            if others and len(path):
                track = min(others, key=lambda own: np.linalg.norm(path - scene.positions[own, now], axis=1).min())
                seconds = np.minimum(scene.dt * np.arange(1, scene.n_steps), 2.0)[:, None]
                positions = scene.positions[track, now] + (seconds - seconds**2 / 4) * scene.velocities[track, now]
                engine.script_opponent(
                    world, track, ATTACK_STEP, positions, np.full(len(positions), scene.headings[track, now])
                )


if __name__ == "__main__":
    for adversary in (CatAdversary(straight_ahead), BrakeCheck()):
        summary = adv_algos.evaluate("replay", data="synthetic:20", adversary=adversary).summary()
        print(f"{type(adversary).__name__} crashes the replayed ego in {summary['crash_rate']:.0%} of synthetic scenes")
