"""Methods that are trained in stages, each finished before the next begins."""

import abc
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ginrl.envs.base import Environment
from ginrl.envs.player import Episode, Player
from ginrl.experiment.agent import BaseAgent, Metrics
from ginrl.experiment.workers import Workers

States = dict[str, Any]  # Each stage's state, by its name.
ITERATIONS = 20  # In a stage that does not say how long one is.


class Advance(NamedTuple):
    """Some work is done, and the state may be saved.

    Attributes:
        steps: 1, or 0 for a pause within a long step.
    """

    metrics: Metrics | None = None
    episodes: Sequence[Episode] = ()
    steps: int = 1


@dataclass(frozen=True)
class Workshop:
    """What a stage works with.

    Attributes:
        done: its steps that were done before. A resumed run calls `work` anew.
    """

    environment: Environment
    workers: Workers
    done: int

    def play[Job, Result](
        self, function: Callable[[Player, Job], Result], jobs: Iterable[Job]
    ) -> Iterator[Result]:
        """Yields `function(player, job)` for each job in order, in `Runner.threads` processes.

        `function` must begin with `player.restart(rng)`, since players are used again.
        """
        return self.workers.map(function, jobs)


@dataclass(frozen=True, kw_only=True)
class Stage:
    """One stage of a method.

    Attributes:
        name: its key in the agent's state, and its name in the logs.
        work: yields after each step. It may read earlier stages' states, and changes its own.
        steps: how many it takes.
        unit: what a step is, in the plural.
        settings: all that its outcome depends on, but for the environment and the earlier stages.
            `Runner.init_from` reuses another run's first stages, as far as these are equal.
        iteration_steps: the steps for each row of the logs.
        evaluated: each iteration ends with an evaluation.
        played_episodes: how many it plays in the environment, for the forecast.
        pictures: returns uint8 pictures [H, W, 3] or clips [T, H, W, 3] by name, at its end.
    """

    name: str
    work: Callable[[States, Workshop], Generator[Advance]]
    steps: int
    unit: str = "steps"
    settings: Any = None
    iteration_steps: int | None = None
    evaluated: bool = False
    played_episodes: int = 0
    pictures: Callable[[States, Workshop], Mapping[str, np.ndarray]] | None = None

    @property
    def iteration_ends(self) -> list[int]:
        """The steps that are done after each of its iterations."""
        period = self.iteration_steps or max(1, -(-self.steps // ITERATIONS))
        return [*range(period, self.steps, period), self.steps]


@dataclass(frozen=True, kw_only=True)
class StagedAgent(BaseAgent[States]):
    """An agent whose state is a dict, with an entry for each stage that has one.

    Give each stage a random stream of its own, from `rng.spawn`. Then a run that reuses earlier
    stages ends as it would have by doing them itself.
    """

    @abc.abstractmethod
    def stages(self) -> Sequence[Stage]:
        """Returns the stages, in order."""

    @property
    def stored_episodes(self) -> int | None:
        """The episodes of random play that its stores will hold. If None, they will be full."""
        return None
