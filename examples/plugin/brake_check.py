"""An adversary that joins adv-drive by an entry point; see pyproject.toml."""

import numpy as np

from adv_envs.adversaries import ATTACK_STEP, Adversary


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
