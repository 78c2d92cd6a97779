"""The two ways to train: by playing, or stage by stage. The loop drives either one alike."""

import contextlib
import enum
from collections.abc import Iterator
from typing import Any

import numpy as np

from ginrl.envs.player import Player, observations, play
from ginrl.errors import Failed
from ginrl.experiment.agent import Agent
from ginrl.experiment.folder import RunFolder
from ginrl.experiment.plan import Experiment
from ginrl.experiment.runner import Span
from ginrl.experiment.stages import Advance, Stage, States, Workshop
from ginrl.experiment.workers import Workers
from ginrl.results.pictures import save_picture


class Stream(enum.IntEnum):
    """The independent random streams that follow from a run's seed."""

    AGENT = 0
    TRAINING = 1
    EVALUATION = 2


def random_stream(seed: int | None, stream: Stream, index: int = 0) -> np.random.Generator:
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(stream, index)))


class Playing:
    """The agent acts in each of its environments, and observes what follows."""

    def __init__(self, experiment: Experiment, agent: Agent) -> None:
        self._agent, self._task, seed = agent, agent.task, experiment.runner.seed
        self._players = [
            Player(experiment.environment, self._task, random_stream(seed, Stream.TRAINING, i))
            for i in range(agent.num_envs)
        ]
        self.saved: dict[str, Any] = {"players": self._players}

    @property
    def diverged(self) -> bool:
        return any(player.diverged for player in self._players)

    def advance(self, state: Any, span: Span, step: int) -> Advance:
        observation = observations(self._players)
        actions = self._agent.act(state, observation)
        played, episodes = play(self._players, observation, actions, self._task)
        return Advance(self._agent.observe(state, played), episodes, len(self._players))

    def close(self) -> None:
        for player in self._players:
            player.simulator.close()


class Staging:
    """Each stage works from where it was, and draws its pictures when it is done."""

    diverged = False

    def __init__(self, experiment: Experiment, folder: RunFolder) -> None:
        self._experiment, self._folder = experiment, folder
        self._open = contextlib.ExitStack()
        self._sitting: tuple[Iterator[Advance], Workshop] | None = None
        self.saved: dict[str, Any] = {}

    def advance(self, state: States, span: Span, step: int) -> Advance:
        assert span.stage
        stage, done = span.stage, step - span.stage_start
        work, workshop = self._sitting = self._sitting or self._begin(stage, state, done)
        if (advance := next(work, None)) is None:
            raise Failed(f"The {stage.name} stage stopped at {done:,} of {stage.steps:,} steps.")
        if done + advance.steps == stage.steps:
            self._draw(stage, state, workshop)
            self.close()
        return advance

    def close(self) -> None:
        self._open.close()
        self._sitting = None

    def _begin(self, stage: Stage, state: States, done: int) -> tuple[Iterator[Advance], Workshop]:
        environment, runner = self._experiment.environment, self._experiment.runner
        workers = Workers(environment, self._experiment.task, runner.threads or 1)
        self._open.callback(workers.close)
        workshop = Workshop(environment, workers, done)
        return self._open.enter_context(contextlib.closing(stage.work(state, workshop))), workshop

    def _draw(self, stage: Stage, state: States, workshop: Workshop) -> None:
        pictures = stage.pictures(state, workshop) if stage.pictures else {}
        number = self._experiment.runner.stages.index(stage)
        for name, pixels in pictures.items():
            save_picture(self._folder.picture_dir, number, name, pixels)
