"""The Gymnasium entry points of `AdvWaymo-v0`."""

from typing import Any

from adv_envs.core.env import TaskEnv
from adv_envs.core.vector_env import TaskVectorEnv
from adv_envs.waymo.task import WaymoTask


class AdvWaymoEnv(TaskEnv):
    """Drive the ego of a recorded scene along its route while another vehicle attacks.

    The action is (steer, throttle) in [-1, 1]. Positive steer turns left, and negative throttle brakes.

    | Slots  | Observation, each value in [0, 1]                            |
    |--------|--------------------------------------------------------------|
    | 0-29   | rays to road edges and solid lines                           |
    | 30-35  | heading error, speed, the last action, turn rate             |
    | 36-47  | rays that also see broken lines                              |
    | 48-69  | ten waypoints, the offset from the route, the heading error  |
    | 70-81  | position and velocity of the three nearest vehicles          |
    | 82-111 | lidar                                                        |

    With `layout="objects"` it is a dict of tables instead: the ego, road users, the route, the map and lights.
    With `layout="risks"` it is 104 values: the route, and the risk of a contact under each of eight manoeuvres.

    The reward is the metres gained along the route. Arrival (+10), a crash (-40) and leaving the road (-40) end the
    episode, and it is truncated 30 steps after the log's end. `WaymoConfig` lists the arguments.
    """

    task_class = WaymoTask

    def set_adversary_prob(self, probability: float) -> None:
        """Set the chance that an episode is attacked. SB3's `env_method` reaches it through any wrapper."""
        self.task.set_adversary_prob(probability)

    def share_driver(self, driver: Any) -> None:
        """Give the ego's policy to an adversary that drives with it."""
        self.task.share_driver(driver)

    @property
    def layout(self) -> str:
        """The layout of the observations."""
        return str(self.task.layout)


class AdvWaymoVectorEnv(TaskVectorEnv):
    """`num_envs` worlds of `AdvWaymoEnv` that step in one call and share the adversary's memory."""

    task_class = WaymoTask
