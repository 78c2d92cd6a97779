"""Targets, read through the real store, against games that are worked out by hand."""

import numpy as np
import pytest

from ginrl.agents.muzero.games import Games, Priorities
from ginrl.envs.player import Step
from ginrl.replay import ReplayStore

# A game of four moves. Whatever follows it has numbers that would show in any target.
REWARDS, VALUES, ACTIONS = [1, 2, 4, 8], [100, 200, 400, 800], [0, 1, 2, 1]
POLICIES = [[1, 0, 0], [0, 1, 0], [0.5, 0, 0.5], [0, 0.25, 0.75]]
UNIFORM = [1 / 3] * 3


def new_games(tmp_path, *, discount=0.5, capacity=100, streams=1, stack_size=1):
    store = ReplayStore(
        tmp_path,
        capacity=capacity,
        observation_shape=(),
        observation_dtype=np.float32,
        num_streams=streams,
        extra_columns=[("policy", np.float32, (3,))],
    )
    values, priorities = np.zeros(capacity, np.float32), Priorities(capacity, 1.0)
    return Games(store, values, priorities, stack_size, 3, td_steps=2, discount=discount)


def add(games, frame=9.0, action=0, reward=1e6, value=1e6, policy=(1, 0, 0), ending=None):
    """Adds this step to the last stream, and a loud one to any before it."""

    def streams(x, other):
        return np.array([other] * (games.store.num_streams - 1) + [x])

    stack = streams(frame, 9.0)[:, None]
    ends = (streams(ending == kind, False) for kind in ("terminated", "truncated"))
    step = Step(stack, streams(action, 0), streams(reward, 1e6), *ends, stack)
    games.add(step, streams(policy, (1, 0, 0)), streams(value, 1e6))


def played(tmp_path, ending="terminated", **settings):
    games = new_games(tmp_path, **settings)
    for t, move in enumerate(zip(ACTIONS, REWARDS, VALUES, POLICIES, strict=True)):
        add(games, t + 1.0, *move, ending=ending if t == 3 else None)
    for _ in range(8):
        add(games)
    return games


def read(games, *ids):
    return games.read(np.array(ids), np.random.default_rng(0))


@pytest.mark.parametrize("streams", [1, 3])
def test_one_player(tmp_path, streams):
    games = played(tmp_path, streams=streams)
    _, targets, ids = read(games, *(streams * t + streams - 1 for t in (0, 2, 3)))
    z = [1 + 2 / 2 + 400 / 4, 2 + 4 / 2 + 800 / 4, 4 + 8 / 2, 8]
    assert targets.value.tolist() == [z, [z[2], z[3], 0, 0], [z[3], 0, 0, 0]]
    assert targets.reward.tolist() == [[1, 2, 4], [4, 8, 0], [8, 0, 0]]
    np.testing.assert_allclose(targets.policy[0], POLICIES)
    np.testing.assert_allclose(targets.policy[1], [*POLICIES[2:], UNIFORM, UNIFORM])
    assert targets.action[0].tolist() == ACTIONS[:3]
    assert targets.action[1, :2].tolist() == ACTIONS[2:]
    assert targets.known.all()
    np.testing.assert_allclose(targets.gradient_scale, [1 / 3, 1 / 3, 1 / 2])
    assert (ids[1] // streams).tolist() == [2, 3, -1, -1]


def test_two_players(tmp_path):
    _, targets, _ = read(played(tmp_path, discount=-1.0), 0, 2)
    z = [1 - 2 + 400, 2 - 4 + 800, 4 - 8, 8]
    assert targets.value.tolist() == [z, [z[2], z[3], 0, 0]]
    assert targets.reward.tolist() == [[1, 2, 4], [4, 8, 0]]  # Each is its own mover's.
    np.testing.assert_allclose(targets.policy[1], [*POLICIES[2:], UNIFORM, UNIFORM])


def test_actions_past_the_end_are_random(tmp_path):
    _, targets, _ = read(played(tmp_path), *[3] * 50)
    assert set(targets.action[:, 0]) == {ACTIONS[3]}
    assert set(targets.action[:, 1]) == {0, 1, 2}


def test_a_truncated_game_bootstraps_from_its_last_step(tmp_path):
    _, targets, _ = read(played(tmp_path, "truncated"), 1)
    assert targets.value[0, :3].tolist() == [2 + 4 / 2 + 800 / 4, 4 + 800 / 2, 800]
    assert targets.known.tolist() == [[True, True, True, False]]


def test_a_reanalysed_value_is_bootstrapped_from(tmp_path):
    games = played(tmp_path)
    games.set_values(np.array([2]), np.array([40.0]))
    assert read(games, 0)[1].value[0, 0] == 1 + 2 / 2 + 40 / 4


def test_a_stack_holds_nothing_of_the_game_before(tmp_path):
    games = played(tmp_path, stack_size=3)
    assert read(games, 3, 4, 5)[0].tolist() == [[2, 3, 4], [0, 0, 9], [0, 9, 9]]


def test_positions_are_drawn_by_the_gap_between_search_and_return(tmp_path):
    priorities = played(tmp_path).priorities
    priorities.report(np.arange(4, 7), np.zeros(3))
    ids, weights = priorities.draw(20_000, np.random.default_rng(0))
    gaps = np.array([102 - 100, 204 - 200, 400 - 8, 800 - 8])
    np.testing.assert_allclose(np.bincount(ids) / len(ids), gaps / gaps.sum(), atol=0.01)
    np.testing.assert_allclose(weights, 2 / gaps[ids], rtol=1e-6)


def test_only_positions_in_the_ring_are_drawn_even_with_no_error(tmp_path):
    games = new_games(tmp_path, capacity=10)
    for _ in range(37):
        add(games, reward=0, value=0)
    games.priorities.report(np.array([-1, 3, 26, 36]), np.full(4, 1e9))
    ids, weights = games.priorities.draw(200, np.random.default_rng(0))
    assert set(ids) == set(range(27, 32))
    assert (weights == 1).all()
