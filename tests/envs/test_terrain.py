import typing

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import ginrl
from ginrl.envs import Terrain
from ginrl.envs.terrain import GYM_ID, ground
from ginrl.testing import check_environment

pytest.importorskip("mujoco")


def gaits():
    return np.array(Terrain().make(0).task.repertoire.gaits, np.float32)


def run(env, actions, seed=0):
    """Returns the rewards, and the last step's terminated, truncated and info."""
    env.reset(seed=seed)
    rewards = []
    for action in actions:
        _, reward, *rest = env.step(action)
        rewards.append(reward)
        if rest[0] or rest[1]:
            break
    return rewards, *rest


@pytest.mark.filterwarnings("error")
def test_it_passes_gymnasiums_checks_and_ours():
    check_env(gymnasium.make(GYM_ID).unwrapped)
    check_environment(Terrain(kind="slopes"), 40)


@pytest.mark.parametrize(("gait", "speed"), [(0, 3.0), (1, 1.5)])
def test_each_bound_lasts_100_cycles_near_its_speed(gait, speed):
    env = gymnasium.make(GYM_ID, kind="flat", target_speed=speed)
    rewards, fell, _, _ = run(env, [gaits()[gait]] * 100)
    assert len(rewards) == 100 and not fell and np.mean(rewards) > 0.9


def test_the_jump_returns_to_the_bound_and_the_far_end_is_a_truncation():
    bound, _, jump = gaits()
    env = gymnasium.make(GYM_ID, kind="flat")
    rewards, fell, arrived, info = run(env, [bound] * 3 + [jump] + [bound] * 200)
    assert arrived and not fell and 200 <= info["distance"] < 202 and np.mean(rewards[-100:]) > 0.9


@pytest.mark.parametrize("kind", ["gaps", "walls"])
def test_obstacles_stop_the_plain_bound_and_a_fall_earns_nothing(kind):
    rewards, fell, _, info = run(gymnasium.make(GYM_ID, kind=kind), [gaits()[0]] * 100)
    assert fell and rewards[-1] == 0 and 4 < info["distance"] < 40


def test_wild_actions_end_in_a_fall_with_finite_numbers():
    env, rng = gymnasium.make(GYM_ID), np.random.default_rng(0)
    for seed in range(5):
        _, fell, _, info = run(env, rng.choice([-1, 1], (100, 29)).astype(np.float32), seed)
        assert fell and np.isfinite(info["distance"])


def test_a_breakdown_of_the_simulation_is_a_fall_and_is_counted():
    simulator = Terrain().make(0)
    simulator.reset(0)
    simulator._track._body.data.qvel[:] = 1e12
    with pytest.warns(UserWarning, match="unstable"):
        frame, reward, ending = simulator.step(gaits()[0])
    assert np.isfinite(frame).all() and (reward, ending.name) == (0, "TERMINATED")
    assert simulator.measures()["unstable"] == 1


@pytest.mark.parametrize("kind", typing.get_args(ground.Kind))
def test_tracks_start_flat_and_differ_by_seed(kind):
    first, second = (ground.generate(kind, 1, np.random.default_rng(seed)) for seed in (0, 1))
    assert not first.height_at(np.linspace(-1, 4.8, 99)).any()
    assert (first.heights != second.heights).any() == (kind != "flat")


def test_obstacles_have_the_stated_sizes():
    def sizes(kind, difficulty):
        heights = ground.generate(kind, difficulty, np.random.default_rng(0)).heights
        edges = np.flatnonzero(np.diff(heights))
        return abs(np.diff(heights)[edges]), np.diff(edges) * ground.SPACING

    drops, lengths = sizes("gaps", 0.5)
    widths, between = lengths[::2] + ground.SPACING, lengths[1::2] - ground.SPACING
    assert set(drops) == {2} and 0.19 < widths.min() < 0.41 and 0.89 < widths.max() < 1.01
    assert between.min() > 3.8 and between.max() < 7.2
    for kind, low, high in (("walls", 0.25, 0.5), ("steps", 0.1, 0.4)):
        rises, _ = sizes(kind, 1)
        assert low <= rises.min() < rises.max() <= high


def test_clipping_its_rewards_is_noted_as_without_effect():
    (note,) = ginrl.check("terrain/q_laptop.gin", "Terrain.clip_rewards = True").notes
    assert "Terrain.clip_rewards" in note and "no effect" in note


def test_the_observation_shows_the_ground_ahead():
    env = gymnasium.make(GYM_ID, kind="gaps", num_heights=100).unwrapped
    observation, _ = env.reset(seed=0)
    track, x = env._body.ground, env._body.x
    first_gap = ground.XS[np.argmax(track.heights < 0)]
    assert observation.shape == (127,) and 0.3 < observation[100] < 0.8
    assert x - 0.5 + 0.1 * np.argmax(observation < -1.9) == pytest.approx(first_gap, abs=0.1)
