"""Plays evaluation episodes. They depend only on the weights and a seed."""

import collections
import contextlib
import math
from collections.abc import Iterator
from concurrent.futures import Future

import numpy as np

from ginrl.envs.base import Environment
from ginrl.envs.player import Episode, Player, checked, observations
from ginrl.experiment.agent import Actor, BaseAgent, Weights
from ginrl.experiment.background import finished, in_background

MAX_PLAYERS = 10  # A network acts for several games in little more time than for one.


class Evaluation:
    """Starts episodes until it has enough steps or episodes, and finishes every one.

    Stopping at the first episodes to end would favour short ones.

    Attributes:
        episodes: the finished ones.
        steps: taken so far.
    """

    def __init__(
        self,
        agent: BaseAgent,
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
        with contextlib.ExitStack() as stack:
            # They share a stream of seeds, so every policy meets the same episodes.
            players, (seeds,) = [], self._rng.spawn(1)
            for _ in range(self._player_count()):
                players.append(Player(self._environment, task, seeds))
                stack.callback(players[-1].simulator.close)
            yield from self._play(players, weights)

    def _player_count(self) -> int:
        """No more games than one player would be sure to start, so a short evaluation stays short.

        A long one of images has that many in each half, or the network would see small batches.
        """
        task = self._agent.task
        sure = math.ceil(min(MAX_PLAYERS, self._wanted_steps / task.time_limit))
        halves = 2 if task.is_image and sure > 1 else 1
        return int(min(MAX_PLAYERS, self._wanted_episodes, halves * sure))

    def _play(self, players: list[Player], weights: Weights) -> Iterator[None]:
        """With images, one half of the games is stepped while the network looks at the other."""
        task = self._agent.task
        halves = task.is_image and len(players) > 1
        turns = collections.deque(
            _turn(team, self._agent.stateful_policy(weights, self._rng), meanwhile=False)
            for team in ([players[::2], players[1::2]] if halves else [players])
        )
        playing, started = set(players), len(players)
        while turns:
            team, actor, chosen = turns.popleft()
            actions = checked(finished(chosen), len(team), task)
            for player, action in zip(team, actions, strict=True):
                if player in playing:
                    self.steps += 1
                    if episode := player.step(action).episode:
                        self.episodes.append(episode)
                        if started < self._wanted_episodes and self.steps < self._wanted_steps:
                            started += 1
                        else:
                            playing.remove(player)
            if playing.intersection(team):
                turns.append(_turn(team, actor, meanwhile=bool(turns)))
            yield


def _turn(
    team: list[Player], actor: Actor, *, meanwhile: bool
) -> tuple[list[Player], Actor, np.ndarray | Future[np.ndarray]]:
    """Asks for a team's next actions. Stopped players stay, as the batch's shape is fixed."""
    seen = observations(team), np.array([player.is_starting for player in team])
    return team, actor, in_background(actor, *seen) if meanwhile else actor(*seen)
