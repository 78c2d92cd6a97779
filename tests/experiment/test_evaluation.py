from dataclasses import dataclass

import numpy as np
import pytest

from ginrl.envs.base import Ending, Environment, Simulator, Task
from ginrl.experiment.agent import BaseAgent
from ginrl.experiment.evaluation import Evaluation

TIME_LIMIT = 100


class _Echo(Simulator):
    """Shows a random number, and pays 1 for the action that repeats it."""

    def __init__(self, task, made):
        self.task, self.started, self.closed = task, 0, False
        made.append(self)

    def reset(self, seed):
        self._rng, self._left, self._fresh = np.random.default_rng(seed), 1 + seed % 40, True
        return self._show()

    def step(self, action):
        self.started, self._fresh, self._left = self.started + self._fresh, False, self._left - 1
        reward = float(action == self._shown)
        return self._show(), reward, Ending.NONE if self._left else Ending.TERMINATED

    def close(self):
        self.closed = True

    def _show(self):
        self._shown = self._rng.integers(200)
        return np.full(self.task.observation_shape, self._shown, np.uint8)


@dataclass(frozen=True, kw_only=True)
class Echo(Environment):
    task: Task
    made: list

    def make(self, seed):
        return _Echo(self.task, self.made)


@dataclass(frozen=True, kw_only=True)
class Parrot(BaseAgent):
    slips: float = 0.0

    def start(self, rng, replay_dir):
        return None

    def weights(self, state):
        return {}

    def policy(self, weights, observation, rng):
        shown = observation.reshape(len(observation), -1)[:, 0]
        return shown + (rng.random(len(shown)) < self.slips)


def evaluate(shape, slips=0.0, **length):
    task = Task(
        observation_shape=shape, observation_dtype=np.uint8, num_actions=256, time_limit=TIME_LIMIT
    )
    agent, environment = Parrot(task=task, slips=slips), Echo(task=task, made=[])
    evaluation = Evaluation(agent, environment, np.random.default_rng(0), **length)
    for _ in evaluation.run({}):
        pass
    return evaluation, environment.made


IMAGE, VECTOR = (8, 8), (3,)


@pytest.mark.parametrize("shape", [IMAGE, VECTOR])
@pytest.mark.parametrize("length", [{"episodes": n} for n in (1, 2, 7, 25)] + [{"steps": 950}])
def test_each_game_gets_its_own_actions_and_is_finished(shape, length):
    evaluation, games = evaluate(shape, **length)
    episodes = evaluation.episodes
    assert all(episode.score == episode.length for episode in episodes)
    assert len(episodes) == sum(game.started for game in games)
    assert len(episodes) == length.get("episodes", len(episodes))
    assert evaluation.steps == sum(episode.length for episode in episodes) >= length.get("steps", 1)
    assert all(game.closed for game in games)


@pytest.mark.parametrize(
    ("shape", "steps", "games"),
    [(IMAGE, 1, 1), (IMAGE, 100, 1), (IMAGE, 300, 6), (VECTOR, 300, 3), (VECTOR, 5000, 10)],
)
def test_a_short_evaluation_opens_few_games(shape, steps, games):
    assert len(evaluate(shape, steps=steps)[1]) == games


def test_halves_that_draw_random_numbers_on_another_thread_repeat():
    first, second = (evaluate(IMAGE, slips=0.5, episodes=40)[0].episodes for _ in range(2))
    assert first == second
    assert 0.4 < sum(e.score for e in first) / sum(e.length for e in first) < 0.6
