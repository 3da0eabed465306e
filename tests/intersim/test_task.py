import dataclasses

import gymnasium
import numpy as np
import pytest
from scipy.spatial.distance import jensenshannon

import adv_algos
from adv_algos.models.tasks import make_task
from adv_envs import SceneError
from adv_envs.errors import InputError
from adv_envs.intersim import SafeIntersimConfig, extract_demonstrations
from adv_envs.intersim.metrics import jensen_shannon
from adv_envs.intersim.sensors import HIGH, LOW
from adv_envs.shields import CollisionPredictor
from tests.support import box, make_scene, straight

PLAIN, SAFE = "Intersim-v0", "SafeIntersim-v0"
SPEEDS = [0, 1, 2, 4, 6, 8, 10]
ROUNDABOUTS = "synthetic-roundabout:6"


def started(env_id, data, n_worlds=1, **kwargs):
    task = make_task(env_id, n_worlds, data=data, **kwargs)
    task.seed(range(n_worlds))
    return task, task.reset(task.all_worlds)


def ending(policy, scene, env_id=PLAIN, **kwargs):
    episodes = adv_algos.evaluate(policy, env_id, data=scene, **kwargs).unattacked
    return {key: column[0] for key, column in episodes.items()}


def holding(action):
    return lambda observations: np.full((len(observations), 1), action)


def test_a_worked_observation_and_step():
    angles = 0.025 * np.arange(91)  # 5 m/s on a left bend of radius 20 m
    ego = 20 * np.column_stack([np.sin(angles), 1 - np.cos(angles)]) + (500, 500)
    headings = np.array([angles, np.full(91, np.pi / 2), np.zeros(91), np.zeros(91)])
    others = straight(510, 503, 0, 3), straight(530, 500, 1), straight(440, 500, 1)
    task, observations = started(PLAIN, make_scene(ego, *others, headings=headings))
    rows = (LOW + (HIGH - LOW) * observations[0]).reshape(6, 6)
    assert rows[0] == pytest.approx([0, 0, 5, 0, 0.05, 0], abs=0.002)
    assert rows[3] == pytest.approx([np.hypot(10, 3), np.arctan2(3, 10), -5, 3, np.pi / 2, -0.05], abs=0.002)
    assert rows[[1, 2, 4, 5], :3] == pytest.approx(
        np.array([(50, np.radians(a), 0) for a in (-144, -72, 72, 144)]), abs=1e-4
    )
    assert task.step([[0.2]])[1][0] == pytest.approx(0.052, abs=1e-5)
    assert task.episodes["distance"][0] == pytest.approx(0.51, abs=1e-3)


def test_arrival_a_crash_and_standing_still():
    # The last two cars overlap, which must not count as the ego's crash.
    scene = make_scene(straight(0, 0, 5), straight(30, 0, 4), straight(0, 9, 1), straight(1, 9, 1))
    kept, rushed, stood = (ending(holding(action), scene) for action in (0.0, 1.0, -1.0))
    assert kept["is_success"]
    assert kept["ticks"] in (89, 90)
    assert kept["speed_difference"] == pytest.approx(0, abs=1e-5)
    assert rushed["crash"]
    assert rushed["crash_with"] == 1
    assert rushed["cost"] == 1
    assert not rushed["is_success"]
    assert stood["timed_out"]
    assert not stood["is_success"]
    assert stood["distance"] == pytest.approx(1.25)


def test_position_error_counts_pairs_that_last_ten_seconds():
    scenes = [make_scene(straight(0, 0, 5, steps=steps), id=f"s{steps}") for steps in (150, 90)]
    summary = adv_algos.evaluate(holding(-0.002), PLAIN, data=scenes).summary()
    assert summary["position_error"] == pytest.approx(1.0, abs=1e-3)
    assert summary["position_error_pairs"] == 1
    assert summary["acceleration_divergence"] == pytest.approx(np.log(2))


def test_the_divergence_matches_scipy():
    first, second = np.random.default_rng(0).poisson(1.0, (2, 80))
    assert jensen_shannon(first, second) == pytest.approx(jensenshannon(first, second) ** 2)


def test_idm_stops_behind_a_leader_and_reactive_traffic_behind_the_ego():
    blocked = make_scene(straight(0, 0, 8, steps=200), straight(40, 0, 0, steps=200), sizes=[(3, 2, 1.5)] * 2)
    assert 35 <= ending("idm", blocked)["distance"] < 36  # It aims to stand 3 m before it is within 2 m.
    followed = make_scene(straight(0, 0, 6), straight(-15, 0, 6))
    assert ending(holding(-0.3), followed, traffic="replay")["crash"]
    assert not ending(holding(-0.3), followed, traffic="reactive")["crash"]


def test_by_default_a_car_behind_brakes_but_cross_traffic_does_not():
    assert not ending(holding(-0.3), make_scene(straight(0, 0, 6), straight(-15, 0, 6)))["crash"]
    crossed = make_scene(straight(0, 0, 6), straight(6, -30, 0, 6))  # The ego stops after 6 m, in the other's way.
    assert ending(holding(-0.3), crossed)["crash"]


@pytest.mark.parametrize(
    ("x", "hidden"), [(6, True), (11.5, True), (13, False)], ids=["inside", "too-near-to-stop", "room-to-stop"]
)
def test_a_car_appears_only_where_the_ego_can_avoid_it(x, hidden):
    # After 1 s the ego's front is at 8 m. It needs 1.8 m to stop, and the car's rear is 2 m before its centre.
    valid = np.ones((2, 91), bool)
    valid[1, :10] = False
    scene = make_scene(straight(0, 0, 6), straight(x, 0, 0), valid=valid)
    assert ending(holding(0.0), scene, traffic="replay")["crash"]
    assert ending(holding(0.0), scene)["crash"] != hidden
    assert not ending("cruise", scene, SAFE)["crash"]


def test_an_ego_has_ten_seconds_more_than_its_driver_and_the_traffic_goes_on():
    alone = make_scene(straight(0, 0, 8))
    assert ending("cruise", alone, SAFE)["is_success"]
    assert ending("cruise", alone, SAFE, traffic="replay")["timed_out"]
    assert [ending(holding(-1.0), alone, traffic=traffic)["ticks"] for traffic in ("replay", "reactive")] == [90, 190]
    # The ego stands at 3.2 m. The other's front reaches its side after 47.8 m, or 11.95 s.
    crossed = ending(holding(-1.0), make_scene(straight(0, 0, 8), straight(3, -50.8, 0, 4)))
    assert crossed["crash"]
    assert crossed["ticks"] == 120


def check_demonstrations(data, split="all"):
    """Replay the extracted actions with no autopilot. Return the share that stays within 0.5 m, and that arrives."""
    steps = extract_demonstrations(data, split)
    scenes, firsts, counts = np.unique(steps.scenes, return_index=True, return_counts=True)
    task = make_task(PLAIN, len(scenes), data=data, split=split)
    observations = task.reset(task.all_worlds, [{"scene": scene} for scene in scenes])
    for step in range(counts.max()):
        rows = firsts + np.minimum(step, counts - 1)
        assert np.allclose(observations[step < counts, :6], steps.observations[rows][step < counts, :6], atol=1e-3)
        observations = task.step(steps.actions[rows])[0]
    endings = task.end_info(task.all_worlds)
    return (endings["worst_error"] < 0.5).mean(), endings["is_success"].mean()


def test_extracted_actions_follow_synthetic_drivers():
    close, arrived = check_demonstrations(ROUNDABOUTS)
    assert close == 1
    assert arrived == 1


@pytest.mark.parametrize("file", ["DR_USA_Roundabout_FT/vehicle_tracks_004.csv", "DR_DEU_Roundabout_OF"])
def test_extracted_actions_follow_real_drivers(real_data, file):
    close, arrived = check_demonstrations(real_data / "interaction" / "recorded_trackfiles" / file)
    assert close >= 0.95
    assert arrived >= 0.98


def test_gaps_no_map_sizeless_pedestrians_and_parked_cars_work(tmp_path):
    rows = ["track_id,frame_id,timestamp_ms,agent_type,x,y,vx,vy,psi_rad,length,width"]
    for frame in range(1, 81):
        if not 30 <= frame < 36:
            rows.append(f"1,{frame},{100 * frame},car,{0.5 * frame},0,5,0,0,4,2")
        rows.append(f"2,{frame},{100 * frame},car,20,6,0,0,0,4,2")
        rows.append(f"P1,{frame},{100 * frame},pedestrian/bicycle,30,{0.1 * frame - 3},0,1,,,")
    (tmp_path / "vehicle_tracks_000.csv").write_text("\n".join(rows))
    close, arrived = check_demonstrations(tmp_path)
    assert close == 1
    assert arrived == 1
    assert ending("cruise", tmp_path, SAFE, traffic="reactive")["is_success"]
    assert ending(holding(1.0), tmp_path)["crash_with"] == 2


def test_a_parked_car_with_a_noisy_speed_stays_in_the_forecast():
    scene = make_scene(straight(0, 0, 6), straight(30, 0, 0))
    scene.velocities[1, :, 0] = 0.01
    assert 20 < ending("cruise", scene, SAFE)["distance"] < 26


def test_an_ego_that_never_moves_is_left_out_or_named():
    parked, moving = make_scene(straight(0, 0, 0), id="parked"), make_scene(straight(0, 0, 5))
    with pytest.raises(SceneError, match="does not move 1 m in any of the 1 scenes"):
        make_task(PLAIN, 1, data=parked)
    task, _ = started(SAFE, [parked, moving], 8)
    assert set(task.start_info(task.all_worlds)["scene_id"]) == {"constructed"}
    with pytest.raises(SceneError, match="does not move 1 m in scene 'parked'"):
        task.reset([0], [{"scene": 0}])
    assert adv_algos.evaluate("cruise", data=[parked, moving]).summary()["ineligible"] == 1


def crossing_traffic(seed):
    """Cars at constant speeds on straight paths, so that the predictor's assumption is true."""
    rng, paths = np.random.default_rng(seed), [straight(0, 0, np.random.default_rng(seed).uniform(3, 9))]
    for angle, speed, x, time in rng.uniform((0.5, 1, 6, 0.5), (5.8, 8, 22, 2.5), (3, 4)):
        velocity = speed * np.array([np.cos(angle), np.sin(angle)])
        paths.append(straight(*((x, 0) - time * velocity), *velocity))
    return make_scene(*paths, id=f"s{seed}")


@pytest.mark.parametrize("shape", ["box", "circle", "two_circles"])
def test_the_predictor_agrees_with_brute_force(shape):
    def touch(x, other, heading):
        if shape == "box":
            return box(x, 0, 0, 4, 2).intersects(box(*other, heading, 4, 2))
        if shape == "circle":
            return np.hypot(other[0] - x, other[1]) <= np.hypot(4, 2)
        ends = [other + way * np.array([np.cos(heading), np.sin(heading)]) for way in (-1, 1)]
        return min(np.hypot(end[0] - x - way, end[1]) for end in ends for way in (-1, 1)) <= 4 / np.sqrt(2)

    scenes, stuck = [crossing_traffic(seed) for seed in range(40)], 0
    task = make_task(SAFE, 40, data=scenes, predictor={"shape": shape, "margin": 0})
    task.reset(task.all_worlds, [{"scene": index} for index in range(40)])
    for scene, mask in zip(scenes, task.action_masks(), strict=True):
        firsts = []
        for target in SPEEDS:
            speed, x, first = scene.velocities[0, 0, 0], 0.0, np.inf
            acceleration = np.clip((target - speed) / 0.5, -10, 10)
            for step in range(1, 21):
                before, speed = speed, max(0, speed + 0.1 * acceleration * (step <= 5))
                x += 0.05 * (before + speed)
                if any(touch(x, scene.positions[i, step], scene.headings[i, step]) for i in (1, 2, 3)):
                    first = min(first, step)
            firsts.append(first)
        safe = np.isinf(firsts)
        stuck += not safe.any()
        assert mask.tolist() == (safe if safe.any() else np.arange(7) == np.argmax(firsts)).tolist()
    assert 0 < stuck < 30
    assert (~task.action_masks()).sum() > 30


def test_an_option_is_safe_exactly_when_running_it_on_causes_no_crash():
    scenes = [crossing_traffic(seed) for seed in range(40, 70)]
    settings = {"data": scenes, "predictor": {"margin": 0, "extra_steps": 0}, "durations": (20,)}
    masked, free = make_task(SAFE, 30, **settings), make_task(SAFE, 30, masks=False, interrupt=False, **settings)
    picks, survived = [{"scene": index} for index in range(30)], np.zeros((30, 7), bool)
    for option in range(7):
        free.reset(free.all_worlds, picks)
        survived[:, option] = free.step(np.full(30, option))[4]["cost"] == 0
    masked.reset(masked.all_worlds, picks)
    some = survived.any(axis=1)
    assert np.array_equal(masked.action_masks()[some], survived[some])
    assert 20 < survived.sum() < 190


@pytest.mark.parametrize("predictor", ["default", "reference"])
def test_no_mask_is_empty_and_no_masked_option_runs(predictor):
    env = gymnasium.make_vec(SAFE, 32, data=ROUNDABOUTS, predictor=predictor)
    rng, replaced = np.random.default_rng(0), 0
    observations, _ = env.reset(seed=0)
    for asked in rng.integers(3, 7, (150, 32)):
        masks = env.action_masks()
        assert masks.any(axis=1).all()
        assert np.array_equal(observations[:, 36:], masks)
        observations, *_, infos = env.step(asked)
        assert masks[np.arange(32), infos["option"]].all()
        assert np.array_equal(infos["replaced"], ~masks[np.arange(32), asked])
        replaced += infos["replaced"].sum()
    assert replaced > 50


def test_an_options_low_level_steps_are_those_of_the_plain_task():
    scene = make_scene(straight(0, 0, 7), straight(10, 8, 3))
    (safe, first), (plain, observations) = started(SAFE, scene), started(PLAIN, scene)
    after, reward, _, _, info = safe.step([0])
    assert info["tau"][0] == 5
    assert info["low_actions"][0].tolist() == [-1] * 5  # A stop from 7 m/s takes two options.
    total = 0
    for low in info["low_observations"][0]:
        assert np.array_equal(low, observations[0])
        observations, gained, *_ = plain.step([[-1.0]])
        total += gained[0]
    assert np.array_equal(after[0, :36], observations[0])
    assert reward[0] == pytest.approx(total)
    assert first[0, 36:].all()


def test_a_ramp_sets_the_acceleration_and_the_mask_follows_it():
    # From 8 m/s, a stop takes 8 m in 20 ticks. The brisk option gets to 3 m/s, and covers 7.25 m in those ticks.
    scene = make_scene(straight(0, 0, 8), straight(12, 0, 0))
    task, _ = started(SAFE, scene, speeds=(0, 10), ramps=(20, 5))
    assert task.action_masks()[0].tolist() == [False, True, False, False]
    info = task.step([0])[4]
    assert (info["option"][0], info["replaced"][0]) == (1, True)

    task, _ = started(SAFE, make_scene(straight(0, 0, 8)), speeds=(0, 10), ramps=(20, 5))
    info = task.step([2])[4]
    assert info["low_actions"][0] == pytest.approx([0.1] * 5)
    assert task.episodes["speed"][0] == pytest.approx(8.5)


def test_no_ramp_is_shorter_than_its_option():
    options = SafeIntersimConfig(speeds=[4], durations=[10, 20], ramps=[20, 5]).options()
    assert options == [(4, 10, 20), (4, 10, 10), (4, 20, 20)]
    with pytest.raises(InputError, match="ramps=20 is no list"):
        SafeIntersimConfig(ramps=20)


def test_an_option_is_interrupted_at_the_step_that_makes_it_unsafe():
    valid = np.ones((2, 91), bool)
    valid[1, :2] = False
    scene = make_scene(straight(0, 0, 6), straight(14, 0, 0), valid=valid)
    infos = [started(SAFE, scene, interrupt=flag)[0].step([4])[4] for flag in (True, False)]
    assert [info["tau"][0] for info in infos] == [2, 5]
    assert [info["interrupted"][0] for info in infos] == [True, False]
    assert not infos[0]["low_observations"][0, 2:].any()


@dataclasses.dataclass
class SpeedLimit(CollisionPredictor):
    flatten: bool = False

    def first_contacts(self, forecast):
        contacts = (forecast.plans["speed"][:, :, 5] > 4.5).astype(int)
        return contacts.ravel() if self.flatten else contacts


def test_a_users_predictor_decides_the_masks_on_every_face():
    settings = {"data": make_scene(straight(0, 0, 4)), "predictor": SpeedLimit()}
    single, sb3 = gymnasium.make(SAFE, **settings), adv_algos.make_vec_env(SAFE, 2, **settings)
    single.reset()
    sb3.reset()
    expected = [speed <= 4 for speed in SPEEDS]
    assert single.get_wrapper_attr("action_masks")().tolist() == expected
    assert np.stack(sb3.env_method("action_masks")).tolist() == [expected] * 2
    assert single.step(6)[4]["option"] == 3
    with pytest.raises(InputError, match=r"SpeedLimit.first_contacts returned"):
        started(SAFE, settings["data"], predictor=SpeedLimit(True))
    with pytest.raises(InputError, match="7 is no option"):
        single.step(7)
