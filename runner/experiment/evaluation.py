"""Plays evaluation episodes. They depend only on the weights and a seed."""

import contextlib
import math
from collections.abc import Iterator

import numpy as np

from ginrl.envs.base import Environment
from ginrl.envs.player import Episode, Player, observations, play
from ginrl.experiment.agent import Agent, Weights

MAX_PLAYERS = 8  # A network acts for several games in little more time than for one.


class Evaluation:
    """Starts episodes until it has enough steps or episodes, and finishes every one.

    Stopping at the first episodes to end would favour short ones.

    Attributes:
        episodes: the finished ones.
        steps: taken so far.
    """

    def __init__(
        self,
        agent: Agent,
        environment: Environment,
        rng: np.random.Generator,
        *,
        steps: float = math.inf,
        episodes: float = math.inf,
    ) -> None:
        self._agent, self._environment, self._rng = agent, environment.for_evaluation(), rng
        self._wanted_steps, self._wanted_episodes = steps, episodes
        self.episodes: list[Episode] = []
        self.steps = 0

    def run(self, weights: Weights) -> Iterator[None]:
        """Plays, and yields after each step."""
        task = self._agent.task
        # No more games than one player would be sure to start, so a short evaluation stays short.
        count = math.ceil(
            min(MAX_PLAYERS, self._wanted_episodes, self._wanted_steps / task.time_limit)
        )
        with contextlib.ExitStack() as stack:
            players = []
            for rng in self._rng.spawn(count):
                players.append(Player(self._environment, task, rng))
                stack.callback(players[-1].simulator.close)
            playing, started = list(range(count)), count
            while playing:
                # Those that have stopped stay in the batch, whose shape is compiled in.
                observation = observations(players)
                actions = np.asarray(self._agent.policy(weights, observation, self._rng))
                for i in playing.copy():
                    _, ended = play(players[i : i + 1], observation, actions[i : i + 1], task)
                    self.steps += 1
                    self.episodes += ended
                    if (
                        ended
                        and started < self._wanted_episodes
                        and self.steps < self._wanted_steps
                    ):
                        started += 1
                    elif ended:
                        playing.remove(i)
                yield
