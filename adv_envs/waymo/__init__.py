"""`AdvWaymo-v0`: drive a recorded scene while another vehicle attacks."""

from adv_envs.waymo.config import WaymoConfig
from adv_envs.waymo.env import AdvWaymoEnv, AdvWaymoVectorEnv
from adv_envs.waymo.task import WaymoTask

__all__ = ["AdvWaymoEnv", "AdvWaymoVectorEnv", "WaymoConfig", "WaymoTask"]
