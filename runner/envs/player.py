"""Plays episodes: stacks frames, keeps the score, and can be saved in mid-episode."""

import dataclasses
import math
import types
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from ginrl.envs.base import Ending, Environment, Simulator, Task
from ginrl.errors import Failed


class Step(NamedTuple):
    """One step of N environments. Observations are stacks of S frames, oldest first."""

    observation: np.ndarray  # [N, S, ...]
    action: np.ndarray  # [N, ...]
    reward: np.ndarray  # [N], clipped if the environment says so.
    terminated: np.ndarray  # [N], nothing follows, so the next observation is worth 0.
    truncated: np.ndarray  # [N], the episode was cut short. Never set with `terminated`.
    next_observation: np.ndarray  # [N, S, ...], of the same episode, also at its end.


class Episode(NamedTuple):
    score: float  # The undiscounted, unclipped return.
    length: int
    measures: Mapping[str, float] = types.MappingProxyType({})  # The simulator's own.


class Outcome(NamedTuple):
    """One step of one environment."""

    reward: float
    terminated: bool
    truncated: bool
    next_observation: np.ndarray
    episode: Episode | None  # If the step finished one.


class NotFinite(Failed):
    """A quantity, named by the message, became NaN or infinite."""


def task_of(environment: Environment, simulator: Simulator, time_limit: int | None) -> Task:
    """Returns the task as agents see it."""
    own = simulator.task
    longest = own.time_limit if own.is_limit_fixed else math.inf
    return dataclasses.replace(
        own,
        stack_size=environment.stack_size,
        stack_padding=environment.stack_padding,
        time_limit=int(min(time_limit or own.time_limit, longest)),
    )


class Player:
    """Plays one episode after another.

    Attributes:
        observation: the stack to act on. Each step makes a new array, so it may be kept.
        diverged: a restore did not reproduce the saved episode. The next step truncates it.
    """

    observation: np.ndarray

    def __init__(self, environment: Environment, task: Task, rng: np.random.Generator) -> None:
        self._rng = rng
        self._task = task
        self._clip = environment.clip_rewards
        self._has_floats = np.issubdtype(task.observation_dtype, np.floating)
        self.simulator = environment.make(self._draw_seed())
        self.diverged = False
        self._begin(self._draw_seed())
        self._first_bookmark = self._bookmark

    @property
    def is_starting(self) -> bool:
        """Whether the next step is an episode's first."""
        return not self._actions

    def restart(self, rng: np.random.Generator) -> None:
        """Starts an episode that depends only on `rng`, whatever was played before."""
        self.simulator.rewind(self._first_bookmark)
        self._begin(int(rng.integers(2**31)))

    def follow(self, actor: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> Outcome:
        """Takes the action that an agent's `stateful_policy` chooses."""
        actions = actor(self.observation[None], np.array([self.is_starting]))
        return self.step(checked(actions, 1, self._task)[0])

    def step(self, action: Any) -> Outcome:
        """Takes the action. If that ends the episode, starts the next one."""
        if self.diverged:
            self.diverged = False
            outcome = Outcome(0.0, False, True, self.observation, None)
        else:
            outcome = self._advance(action)
        if outcome.episode or outcome.truncated:
            self._begin(self._draw_seed())
        return outcome

    def state_dict(self) -> dict[str, Any]:
        return {
            "rng": self._rng.bit_generator.state,
            "bookmark": self._bookmark,
            "seed": self._seed,
            "actions": np.array(self._actions, self._task.action_dtype),
            "observation": self.observation,
            "score": self._score,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Repeats the saved episode, since few simulators can copy their state exactly."""
        self._rng.bit_generator.state = state["rng"]
        self.simulator.rewind(state["bookmark"])
        self._begin(state["seed"])
        ended = any(self._advance(action).episode for action in state["actions"])
        same = np.array_equal(self.observation, state["observation"])
        self.diverged = ended or not same or self._score != state["score"]
        self.observation = state["observation"]

    def _draw_seed(self) -> int:
        return int(self._rng.integers(2**31))

    def _begin(self, seed: int) -> None:
        self._bookmark, self._seed = self.simulator.bookmark(), seed
        self._actions: list[Any] = []
        self._score = 0.0
        self.observation = self._first_stack(self.simulator.reset(seed))

    def _advance(self, action: Any) -> Outcome:
        frame, reward, ending = self.simulator.step(action)
        if not math.isfinite(reward):
            raise NotFinite(f"the reward is {reward}")
        self._actions.append(action)
        self._score += float(reward)
        self.observation = following = self._stacked(self.observation, frame)
        over = ending is Ending.TERMINATED or ending is Ending.TRUNCATED
        over = over or len(self._actions) >= self._task.time_limit
        terminated = ending is Ending.TERMINATED or ending is Ending.LIFE_LOST
        if ending is Ending.LIFE_LOST:
            self.observation = self._first_stack(frame)
        return Outcome(
            max(-1.0, min(1.0, reward)) if self._clip else reward,
            terminated,
            over and not terminated,
            following,
            Episode(self._score, len(self._actions), self.simulator.measures()) if over else None,
        )

    def _first_stack(self, frame: np.ndarray) -> np.ndarray:
        stack = self._stacked(self._task.blank_observations(), frame)
        if self._task.stack_padding == "first":
            stack[:-1] = stack[-1]
        return stack

    def _stacked(self, stack: np.ndarray, frame: np.ndarray) -> np.ndarray:
        if np.shape(frame) != stack.shape[1:]:
            raise Failed(
                f"The environment gave an observation of shape {np.shape(frame)}, "
                f"and declares {stack.shape[1:]}."
            )
        if self._has_floats and not np.isfinite(frame).all():
            raise NotFinite("the observation holds NaN or infinity")
        result = np.empty_like(stack)
        result[:-1], result[-1] = stack[1:], frame
        return result


def observations(players: list[Player]) -> np.ndarray:
    """Returns the stacks [N, S, ...] to act on."""
    return np.array([player.observation for player in players])


def checked(actions: Any, count: int, task: Task) -> np.ndarray:
    """Returns an agent's actions for `count` players, or says what is wrong with them."""
    action: np.ndarray = np.array(actions, task.action_dtype)
    if action.shape != (count, *task.action_shape):
        expected = (count, *task.action_shape)
        raise Failed(f"The agent chose actions of shape {action.shape}, not {expected}.")
    if task.num_actions:
        if not all(0 <= choice < task.num_actions for choice in action.tolist()):
            raise Failed(f"The agent chose {action}; actions are 0 to {task.num_actions - 1}.")
    elif not np.isfinite(action).all():
        raise NotFinite("the action holds NaN or infinity")
    return action


def play(
    players: list[Player], observation: np.ndarray, actions: Any, task: Task
) -> tuple[Step, list[Episode]]:
    """Steps every player. Returns what happened, and the episodes that ended."""
    action = checked(actions, len(players), task)
    rewards, terminated, truncated, following, episodes = zip(
        *map(Player.step, players, action), strict=True
    )
    step = Step(
        observation,
        action,
        np.array(rewards, np.float32),
        np.array(terminated),
        np.array(truncated),
        np.array(following),
    )
    return step, [episode for episode in episodes if episode]
