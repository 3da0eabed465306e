import gymnasium as gym
import numpy as np
from PIL import Image

from adv_envs.adversaries import Adversary
from adv_envs.render.gif import save_gif
from adv_envs.scenes import LaneKind, Lights, LightState, TrackKind
from adv_envs.sim.plans import assign_plan
from adv_envs.sim.state import make_poses
from tests.support import crossing_scene, lines, make_scene, make_task, straight

BLUE, RED = (20, 115, 230), (225, 45, 35)
LIGHTS = {LightState.GO: (40, 215, 95), LightState.CAUTION: (255, 185, 0), LightState.STOP: (255, 60, 70)}


def frame_at(step, **kwargs):
    env = gym.make("AdvWaymo-v0", data=crossing_scene(), autopilot="replay", render_mode="rgb_array", **kwargs)
    env.reset()
    for _ in range(step):
        env.step(np.zeros(2, np.float32))
    return env.render(), env.unwrapped.task.engine.actors(0)


def centre_of(color, frame):
    return np.argwhere((frame == color).all(axis=2)).mean(axis=0)[::-1]


def test_the_ego_is_in_the_middle_and_the_opponent_where_it_stands():
    frame, (ego, opponent) = frame_at(30)
    offset = 6 * np.array([opponent["x"] - ego["x"], ego["y"] - opponent["y"]])  # 6 pixels a metre, y down
    assert np.abs(centre_of(BLUE, frame) - 240).max() < 4
    assert np.abs(centre_of(RED, frame) - 240 - offset).max() < 4
    assert np.abs(centre_of(RED, frame_at(30, mirror_prob=1.0)[0]) - 240 - offset * [1, -1]).max() < 4


def test_a_gif_holds_every_frame(tmp_path):
    save_gif([frame_at(step)[0] for step in (0, 10, 20)], tmp_path / "new" / "a.gif")
    with Image.open(tmp_path / "new" / "a.gif") as image:
        assert image.n_frames == 3
        assert image.size == (480, 480)


class AddsPedestrian(Adversary):
    def attack(self, engine, worlds, memory):
        engine.reserve_plans(1)
        plan = assign_plan(engine.worlds, 0, 3, int(TrackKind.PEDESTRIAN), np.float32(0.3), np.float32(0.3))
        engine.worlds.plans[0, plan, :91] = make_poses(straight(0, -20, 0), 0, np.zeros(91), np.zeros((91, 2)))


def frames_of(scene, n_steps, **config):
    task = make_task(scene, **config)
    task.reset(task.all_worlds)
    for _ in range(n_steps):
        yield task.render(0)
        task.step([(0.0, -1.0)])


def test_a_bar_across_the_lane_shows_the_light_of_each_step_and_the_last_after_the_log():
    states = np.array([[LightState.UNKNOWN, LightState.GO, LightState.CAUTION, LightState.STOP]])
    scene = make_scene(
        straight(0, 0, 0, steps=4),
        lanes=lines(LaneKind.SURFACE_STREET, [(20, 10), (60, 10)]),
        lights=Lights(("SURFACE_STREET0",), np.array([(20.0, 10, 0)]), states),
    )
    for frame, state in zip(frames_of(scene, 5), [*states[0], LightState.STOP], strict=True):
        assert [shown for shown, color in LIGHTS.items() if (frame == color).all(axis=2).any()] == [state][: int(state)]
    bar = np.argwhere((frame == LIGHTS[LightState.STOP]).all(axis=2))
    assert np.abs(bar.mean(axis=0) - (240 - 60, 240 + 120)).max() < 2
    assert np.ptp(bar[:, 0]) > 3 * np.ptp(bar[:, 1])


def test_the_lights_of_two_turns_share_their_lanes_bar():
    scene = make_scene(
        straight(0, 0, 0),
        lanes=lines(LaneKind.SURFACE_STREET, [(20, 10), (60, 10)], [(20, 10), (30, 10), (40, 30)]),
        lights=Lights(
            ("SURFACE_STREET0", "SURFACE_STREET1"),
            np.array([(20.0, 10, 0)] * 2),
            np.repeat([[LightState.GO], [LightState.ARROW_STOP]], 91, axis=1),
        ),
    )
    frame = next(frames_of(scene, 1))
    assert all((frame == LIGHTS[state]).all(axis=2).sum() > 10 for state in (LightState.GO, LightState.STOP))


def test_pedestrians_cyclists_and_added_road_users_are_drawn_where_they_are():
    kinds = [TrackKind.VEHICLE, TrackKind.PEDESTRIAN, TrackKind.CYCLIST]
    sizes = [(4, 2, 1.5), (0.3, 0.3, 1.7), (1.8, 0.7, 1.7)]
    scene = make_scene(straight(0, 0, 5), straight(10, 5, 1), straight(-10, 5, 4), kinds=kinds, sizes=sizes)
    frame = next(frames_of(scene, 1, adversary=AddsPedestrian()))
    for color, (x, y) in {(245, 160, 40): (10, 5), (175, 95, 235): (-10, 5), RED: (0, -20)}.items():
        assert np.abs(centre_of(color, frame) - (240 + 6 * x, 240 - 6 * y)).max() < 3
