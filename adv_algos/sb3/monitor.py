"""SB3's `VecMonitor` for many worlds."""

import time

from stable_baselines3.common.vec_env import VecMonitor
from stable_baselines3.common.vec_env.base_vec_env import VecEnvStepReturn


class BatchedMonitor(VecMonitor):
    """Records what `VecMonitor` does. It visits only the worlds that have ended, and writes its file once a step."""

    def step_wait(self) -> VecEnvStepReturn:
        """Step, and add the key "episode" to the info of each episode that ends."""
        observations, rewards, dones, infos = self.venv.step_wait()
        self.episode_returns += rewards
        self.episode_lengths += 1
        ended, seconds = dones.nonzero()[0], round(time.time() - self.t_start, 6)
        for world in ended.tolist():
            episode = {"r": self.episode_returns[world], "l": self.episode_lengths[world], "t": seconds}
            infos[world]["episode"] = episode | {key: infos[world][key] for key in self.info_keywords}
        if len(ended):
            self.episode_count += len(ended)
            self.episode_returns[ended] = self.episode_lengths[ended] = 0
            if self.results_writer:
                self.results_writer.logger.writerows(infos[world]["episode"] for world in ended.tolist())
                self.results_writer.file_handler.flush()
        return observations, rewards, dones, infos
