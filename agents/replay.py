"""The replay as an off-policy agent uses it: a store, a sampler, and a schedule of updates."""

import abc
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ginrl.config.findings import Finding, Note, Rule
from ginrl.config.hints import Count, Fraction
from ginrl.config.registry import configurable
from ginrl.envs.base import Task
from ginrl.envs.player import Step
from ginrl.experiment.agent import Agent
from ginrl.replay import PrioritizedDraws, ReplayStore, TransitionReader, Transitions, UniformDraws
from ginrl.replay.samplers import Draws
from ginrl.replay.store import Column


class Sampler(abc.ABC):
    """Chooses the steps to learn from."""

    @abc.abstractmethod
    def start(self, capacity: int) -> Draws:
        """Returns its state for a new run."""


@configurable
class Uniform(Sampler):
    """Every stored step is equally likely.

    Attributes:
        distinct: a batch holds no step twice, once there are enough.
    """

    distinct: bool = False

    def start(self, capacity: int) -> Draws:
        return UniformDraws(self.distinct)


@configurable
class Prioritized(Sampler):
    """Steps with a larger loss are drawn more often (Schaul et al., 2016).

    Attributes:
        priority_exponent: a step's priority is its last loss to this power.
        importance_exponent: its loss is weighted by its priority to minus this power.
    """

    priority_exponent: Fraction = 0.5
    importance_exponent: Fraction = 0.5

    def start(self, capacity: int) -> Draws:
        return PrioritizedDraws(capacity, self.priority_exponent, self.importance_exponent)


class Batch(NamedTuple):
    ids: np.ndarray
    weights: np.ndarray  # Of the losses.
    transitions: Transitions


@dataclass
class Memory:
    """A running replay."""

    store: ReplayStore
    draws: Draws
    reader: TransitionReader

    def add(self, step: Step, *extras: np.ndarray) -> None:
        """Stores the newest frame of each stack, and the values of any extra columns."""
        self.store.add(
            step.observation[:, -1],
            step.action,
            step.reward,
            step.terminated,
            step.truncated,
            step.next_observation[:, -1],
            *extras,
        )

    def times_due(self, period: int, warm_up_steps: int) -> int:
        """Returns how many multiples of `period` the last `add` passed, after the warm-up."""
        added = self.store.added
        before = max(added - self.store.num_streams, warm_up_steps)
        return max(0, added // period - before // period)

    def sample(self, count: int, rng: np.random.Generator) -> Batch:
        ids, weights = self.draws.draw(self.reader.valid_ids(self.store), count, rng)
        return Batch(ids, weights, self.read(ids))

    def read(self, ids: np.ndarray) -> Transitions:
        return self.reader.read(self.store, ids)


@configurable
class Replay:
    """A circular replay buffer on disk.

    Attributes:
        capacity: the steps that it holds, over all environments.
    """

    capacity: Count = 1_000_000

    def open(
        self,
        agent: Agent,
        directory: Path,
        sampler: Sampler,
        *,
        horizon: int,
        gamma: float,
        extra_columns: Sequence[Column] = (),
    ) -> Memory:
        reader = TransitionReader(**stacking(agent.task), horizon=horizon, gamma=gamma)
        store = self.store(agent, directory, extra_columns)
        return Memory(store, sampler.start(self.capacity), reader)

    def store(
        self, agent: Agent, directory: Path, extra_columns: Sequence[Column] = ()
    ) -> ReplayStore:
        task = agent.task
        return ReplayStore(
            directory,
            capacity=self.capacity,
            observation_shape=task.observation_shape,
            observation_dtype=task.observation_dtype,
            action_shape=task.action_shape,
            action_dtype=task.action_dtype,
            num_streams=agent.num_envs,
            extra_columns=extra_columns,
        )

    def review(self, agent: Agent, *, horizon: int, min_history: int) -> Iterator[Finding]:
        needed = steps_for_a_transition(agent, horizon)
        each = f", in each of {agent.num_envs} environments" if agent.num_envs > 1 else ""
        yield Rule(
            "Replay.capacity",
            self.capacity >= needed,
            f"a transition spans a stack of {agent.task.stack_size} and {horizon} more{each}.",
            f"set Replay.capacity to a whole number of steps, {needed} or more.",
        )
        if self.capacity < min_history:
            yield Note(
                "Replay.capacity",
                f"this is below the warm-up of {min_history:,} steps. Learning still starts "
                f"after those, on the last {self.capacity:,}",
            )


def stacking(task: Task) -> dict[str, Any]:
    """Returns the arguments with which a reader cuts the stacks that were acted on."""
    return {"stack_size": task.stack_size, "repeats_first": task.stack_padding == "first"}


def never_comes_due(period: int, warm_up_steps: int, total_steps: int) -> bool:
    """Returns whether a run passes its warm-up, and then ends before a multiple of `period`."""
    return total_steps // period * period <= warm_up_steps < total_steps


def steps_for_a_transition(agent: Agent, horizon: int) -> int:
    """Returns the fewest stored steps from which a transition can be drawn."""
    return (agent.task.stack_size + horizon) * agent.num_envs


def blank_transitions(task: Task, count: int) -> Transitions:
    """Returns a batch in the right shapes, to trace an update with."""
    observation: Any = task.blank_observations(count)
    action: Any = np.zeros((count, *task.action_shape), task.action_dtype)
    numbers = np.zeros(count, np.float32)
    return Transitions(observation, action, numbers, numbers, observation)
