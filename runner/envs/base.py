"""What an environment provides, and what an agent is told about it."""

import abc
import enum
import functools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np

from ginrl.config.findings import Finding
from ginrl.config.hints import Range

# The last two are discrete as well, but ask more of an agent: to keep to `Task.legal_actions`,
# and also to play both sides.
ActionKind = Literal["discrete", "continuous", "masked", "two-player"]
Padding = Literal["zeros", "first"]
Shot = Callable[[], np.ndarray | None]  # Draws one picture of a video.


@dataclass(frozen=True, kw_only=True)
class Repertoire:
    """Continuous actions that are known to work.

    Attributes:
        gaits: [G, A], the plainest first.
        blends: [B, G], each base action's share of each gait.
    """

    gaits: tuple[tuple[float, ...], ...]
    blends: tuple[tuple[float, ...], ...]

    @functools.cached_property
    def actions(self) -> np.ndarray:
        """The base actions: [B, A]."""
        return (np.array(self.blends) @ np.array(self.gaits)).astype(np.float32)


@dataclass(frozen=True, kw_only=True)
class Task:
    """An environment's spaces.

    Attributes:
        observation_shape: of one frame. Agents see stacks: [stack_size, *observation_shape].
        stack_padding: what a stack holds in place of frames from before its episode.
        num_actions: for discrete actions, which count from 0; otherwise 0.
        action_low: for continuous actions, which are flat float32 vectors: their lower bounds.
        action_high: their upper bounds.
        time_limit: the steps after which the environment's own rules truncate an episode.
        is_limit_fixed: the simulator applies that limit itself, so no binding can lengthen it.
        num_players: 1, or 2 who move strictly in turn. Then a reward is the mover's gain and the
            other's loss, and in training the agent moves for both.
        legal_actions: if not every action is always legal: from frames [B, ...] to masks [B, A].
        repertoire: base actions, for agents that start from some.
        num_heights: how many of a frame's first numbers are a profile of the ground.
    """

    observation_shape: tuple[int, ...]
    observation_dtype: Any
    stack_size: int = 1
    stack_padding: Padding = "zeros"
    num_actions: int = 0
    action_low: tuple[float, ...] = ()
    action_high: tuple[float, ...] = ()
    time_limit: int = 27_000
    is_limit_fixed: bool = False
    num_players: Literal[1, 2] = 1
    legal_actions: Callable[[np.ndarray], np.ndarray] | None = None
    repertoire: Repertoire | None = None
    num_heights: int = 0

    @property
    def action_kind(self) -> ActionKind:
        if self.num_players == 2:
            return "two-player"
        if self.legal_actions:
            return "masked"
        return "discrete" if self.num_actions else "continuous"

    @property
    def action_shape(self) -> tuple[int, ...]:
        return () if self.num_actions else (len(self.action_low),)

    @property
    def action_dtype(self) -> type:
        return np.int32 if self.num_actions else np.float32

    @property
    def finite_bounds(self) -> np.ndarray:
        """The lowest and the highest action [2, A], with -1 and 1 where there is no bound."""
        return np.nan_to_num([self.action_low, self.action_high], posinf=1, neginf=-1)

    @property
    def is_image(self) -> bool:
        """Whether a frame is uint8 pixels: [height, width], or with channels last."""
        return self.observation_dtype == np.uint8 and len(self.observation_shape) in (2, 3)

    def blank_observations(self, *batch: int) -> np.ndarray:
        """Returns zeros in the shape of a batch of stacks."""
        return np.zeros((*batch, self.stack_size, *self.observation_shape), self.observation_dtype)

    def legal(self, observation: np.ndarray) -> np.ndarray:
        """Returns which discrete actions [B, A] may be taken, for stacks [B, S, ...]."""
        if self.legal_actions:
            return self.legal_actions(observation[:, -1])
        return np.ones((len(observation), self.num_actions), bool)

    def random_actions(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Returns uniform actions: base ones, if there are any."""
        if self.repertoire:
            return rng.choice(self.repertoire.actions, count)
        if self.num_actions:
            return rng.integers(self.num_actions, size=count)
        low, high = self.finite_bounds
        return rng.uniform(low, high, (count, len(low))).astype(np.float32)


class Ending(enum.Enum):
    """What a step did to its episode."""

    NONE = enum.auto()
    TERMINATED = enum.auto()
    TRUNCATED = enum.auto()  # Cut short, so the last observation still has a value.
    LIFE_LOST = enum.auto()  # Terminal for the agent, though the episode and its score go on.


class Simulator(abc.ABC):
    """One running copy of an environment.

    A run restores it by repeating its episode: `rewind`, `reset` with the same seed, then the same
    actions. So an episode should depend on nothing else.
    """

    task: Task
    frames_per_second: float = 30.0  # Shots in a second of video.

    @abc.abstractmethod
    def reset(self, seed: int) -> np.ndarray:
        """Starts an episode, and returns its first frame."""

    @abc.abstractmethod
    def step(self, action: Any) -> tuple[np.ndarray, float, Ending]:
        """Returns the next frame, the reward and the ending."""

    def render(self) -> np.ndarray | None:
        """Returns a uint8 picture [H, W, 3] of this moment, if the simulator can draw one."""
        return None

    def shots(self) -> Sequence[Shot]:
        """Returns the last step's part of a video. A long step may take several pictures."""
        return [self.render]

    def measures(self) -> dict[str, float]:
        """Returns figures to log beside the return of the episode so far, such as "distance"."""
        return {}

    def bookmark(self) -> bytes:
        """Returns what, besides the seed, the next episode depends on."""
        return b""

    def rewind(self, bookmark: bytes) -> None:  # noqa: B027
        """Returns to the moment of a bookmark."""

    def close(self) -> None:  # noqa: B027
        """Frees what the simulator holds."""


class Unavailable(Exception):
    """Raised by `Environment.make`: the parameter at fault, the cause and the fix."""

    def __init__(self, parameter: str, cause: str, fix: str) -> None:
        super().__init__(parameter, cause, fix)
        self.parameter, self.cause, self.fix = parameter, cause, fix

    def binding(self, owner: str) -> str:
        """Returns the parameter's whole name. One that is passed on by a wrapper has it already."""
        return self.parameter if "." in self.parameter else f"{owner}.{self.parameter}"


@dataclass(frozen=True, kw_only=True)
class Environment(abc.ABC):
    """The settings of an environment, from which any number of simulators can be made.

    Attributes:
        stack_size: the frames that the agent sees at once.
        stack_padding: stands in for frames before an episode's start: zeros, or its first frame.
        clip_rewards: limits rewards to [-1, 1] for learning. Returns are logged unclipped.
    """

    stack_size: Annotated[int, Range(1, 1024)] = 1
    stack_padding: Padding = "zeros"
    clip_rewards: bool = False

    @property
    def title(self) -> str:
        """The name in logs and reports."""
        return type(self).__name__

    @property
    def random_episode_steps(self) -> float | None:
        """The mean length of random play's episodes, if known. It sharpens the forecast."""
        return None

    @abc.abstractmethod
    def make(self, seed: int) -> Simulator:
        """Returns a new simulator."""

    def drawable(self) -> "Environment":
        """Returns these settings, changed if need be so that their simulators can `render`."""
        return self

    def for_evaluation(self) -> "Environment":
        """Returns what the agent is evaluated on: for two players, a game against an opponent."""
        return self

    def review(self) -> Iterable[Finding]:
        """Yields what is wrong with, or worth knowing about, these settings."""
        return ()
