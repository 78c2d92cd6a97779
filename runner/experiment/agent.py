"""The agent protocol: all that the runner knows of an algorithm."""

import abc
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, ClassVar, NamedTuple

import numpy as np

from ginrl.config.findings import Finding
from ginrl.config.hints import Range
from ginrl.envs.base import ActionKind, Task
from ginrl.envs.player import Step

Weights = dict[str, Any]  # Nested dicts of arrays.
Metrics = Mapping[str, Any]  # Scalars by name. They may still be being computed on the device.
# From stacks [B, S, ...], and whether each begins an episode [B], to actions [B, ...].
Actor = Callable[[np.ndarray, np.ndarray], np.ndarray]


class Work(NamedTuple):
    """A JAX function that an agent calls, from which the forecast works out time and memory."""

    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    calls_per_step: float


@dataclass(frozen=True, kw_only=True)
class BaseAgent[State](abc.ABC):
    """An algorithm and its settings. It is trained as an `Agent` or as a `StagedAgent`.

    An agent is frozen. All that changes lives in the state that `start` returns, and the runner
    saves that state whole. So every agent resumes exactly, with no code of its own for it.

    Attributes:
        task: the environment's spaces. The runner supplies it.
    """

    action_kinds: ClassVar[tuple[ActionKind, ...]] = ("discrete", "continuous")

    task: Task

    @abc.abstractmethod
    def start(self, rng: np.random.Generator, replay_dir: Path) -> State:
        """Returns the state of a new run, and writes nothing.

        It may hold dataclasses, containers, arrays, numbers, NumPy generators, and objects with
        `state_dict` and `load_state_dict`. All its randomness must come from `rng`.
        """

    @abc.abstractmethod
    def weights(self, state: State) -> Weights:
        """Returns all that `policy` needs."""

    @abc.abstractmethod
    def policy(
        self, weights: Weights, observation: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """Returns evaluation actions [B, ...] for any number of stacks [B, S, ...]."""

    def stateful_policy(self, weights: Weights, rng: np.random.Generator) -> Actor:
        """Returns what plays one batch of games. Override it to remember through an episode."""
        return lambda observation, first: self.policy(weights, observation, rng)

    @property
    def title(self) -> str:
        """The algorithm's name in messages and reports."""
        return type(self).__name__

    @property
    def warm_up_steps(self) -> int:
        """The steps that pass without an update."""
        return 0

    def gauges(self, state: State) -> Metrics:
        """Returns figures that are logged as they stand at an iteration's end, such as counts."""
        return {}

    def stall(self, state: State) -> str | None:
        """Returns why updates that are due are not being made, if that is so."""
        return None

    def review(self, total_steps: int) -> Iterable[Finding]:
        """Yields what is wrong with, or worth knowing about, these settings in a run this long."""
        return ()

    def workload(self, state: State) -> Iterable[Work]:
        """Yields the heavy calls, the acting one first. The forecast traces them, and runs none."""
        return ()


@dataclass(frozen=True, kw_only=True)
class Agent[State](BaseAgent[State]):
    """An agent that learns as it plays.

    Attributes:
        num_envs: the environments that are played at once.
    """

    num_envs: Annotated[int, Range(1, 1024)] = 1

    @abc.abstractmethod
    def act(self, state: State, observation: np.ndarray) -> np.ndarray:
        """Returns training actions [N, ...] for stacks [N, S, ...]."""

    @abc.abstractmethod
    def observe(self, state: State, step: Step) -> Metrics | None:
        """Takes what followed the last `act`. If it learned, returns metrics such as "loss"."""

    def adopt(self, state: State, weights: Weights) -> None:
        """Puts another run's weights into a new state. `Runner.init_from` needs this."""
        raise NotImplementedError
