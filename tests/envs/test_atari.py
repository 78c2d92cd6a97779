import ale_py
import gymnasium
import numpy as np
import pytest

from ginrl.envs import Atari
from ginrl.envs.base import Ending
from ginrl.envs.player import Player, task_of

gymnasium.register_envs(ale_py)


def player(seed=0, limit=None, **settings):
    environment = Atari(**settings)
    task = task_of(environment, environment.make(0), limit)
    return Player(environment, task, np.random.default_rng(seed))


@pytest.mark.parametrize("game", ["Pong", "SpaceInvaders"])
def test_frames_agree_with_gymnasiums_preprocessing(game):
    raw = gymnasium.make(f"ALE/{game}-v5", frameskip=1, repeat_action_probability=0)
    theirs = gymnasium.wrappers.AtariPreprocessing(raw, noop_max=0)
    ours = Atari(game=game, sticky_actions=False).make(0)
    np.testing.assert_array_equal(ours.reset(0), theirs.reset(seed=0)[0])
    assert ours.task.num_actions == theirs.action_space.n
    scored = False
    for action in np.random.default_rng(0).integers(ours.task.num_actions, size=200):
        frame, reward, _ = ours.step(action)
        expected, expected_reward, *_ = theirs.step(action)
        np.testing.assert_array_equal(frame, expected)
        assert reward == expected_reward
        scored |= reward != 0
    assert scored


def test_rewards_are_clipped_for_learning_only():
    game, rng, learned = player(game="SpaceInvaders", limit=300), np.random.default_rng(0), []
    assert not game.observation[:3].any() and game.observation[3].any()
    for _ in range(300):
        outcome = game.step(rng.integers(6))
        learned.append(outcome.reward)
    assert max(learned) == 1 and outcome.episode.score >= 5 * sum(learned)
    assert outcome.truncated and not outcome.terminated


def test_a_lost_life_is_terminal_but_the_game_goes_on():
    game, ends = player(game="Breakout", terminal_on_life_loss=True), []
    while not (outcome := game.step(1)).episode:
        if outcome.terminated:
            ends.append(game.observation[:3].any())
    assert ends == [False] * 4 and outcome.terminated


@pytest.mark.parametrize("sticky", [True, False])
def test_only_sticky_actions_make_seeds_differ(sticky):
    def frames(seed):
        console = Atari(sticky_actions=sticky).make(seed)
        console.reset(0)
        steps = [console.step(2 + step % 2) for step in range(60)]
        assert all(ending is Ending.NONE for _, _, ending in steps)
        return np.array([frame for frame, _, _ in steps])

    assert np.array_equal(frames(1), frames(2)) != sticky


@pytest.mark.parametrize("game", ["Qbert", "Seaquest"])
def test_a_later_episode_is_restored_exactly_on_another_console(game):
    actions = np.random.default_rng(0).integers(6, size=400)
    first, second = player(1, 150, game=game), player(2, 150, game=game)
    for action in actions[:250]:
        first.step(action)
    second.load_state_dict(first.state_dict())
    assert not second.diverged
    for action in actions[250:]:
        expected = first.step(action).next_observation
        np.testing.assert_array_equal(second.step(action).next_observation, expected)
