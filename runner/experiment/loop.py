"""The loop: iterations of training and then evaluation, as a generator of safe points."""

import enum
import functools
import math
import statistics
import time
from collections.abc import Generator, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import jax
import numpy as np
import psutil

from ginrl.envs.player import Episode, NotFinite
from ginrl.errors import Failed
from ginrl.experiment import snapshot
from ginrl.experiment.agent import Agent, Weights
from ginrl.experiment.checkpoints import Checkpoints
from ginrl.experiment.evaluation import Evaluation
from ginrl.experiment.folder import RunFolder
from ginrl.experiment.inheritance import Stages
from ginrl.experiment.metrics import Averages
from ginrl.experiment.plan import Experiment
from ginrl.experiment.progress import StageStatus, Status
from ginrl.experiment.runner import Span
from ginrl.experiment.training import Playing, Staging, Stream, random_stream
from ginrl.replay import ReplayStore
from ginrl.results.logs import Logs

RECENT_EPISODES = 20


class Point(enum.Enum):
    """Where the loop has paused. Its state can be saved at any of these."""

    TRAINING = enum.auto()
    TRAINED = enum.auto()  # The iteration's steps are done.
    EVALUATING = enum.auto()  # Evaluation changes no state: a resumed run does it again.
    ITERATION_END = enum.auto()


@dataclass
class Position:
    """How far the run has come."""

    iteration: int = 0
    step: int = 0
    seconds: float = 0.0  # Spent training in this iteration.
    returns: list[float] = field(default_factory=list)  # Of this iteration's episodes.
    recent: list[float] = field(default_factory=list)
    best_return: float | None = None


class Loop:
    """Holds all that changes in a run. It knows nothing of signals, timers or mirrors."""

    def __init__(
        self, experiment: Experiment, folder: RunFolder, logs: Logs, checkpoints: Checkpoints
    ) -> None:
        self._runner, self._agent = experiment.runner, experiment.agent
        self._folder, self._logs, self._checkpoints = folder, logs, checkpoints
        rng = random_stream(self._runner.seed, Stream.AGENT)
        self.agent_state = self._agent.start(rng, folder.replay_dir)
        self.training = (
            Playing(experiment, self._agent)
            if isinstance(self._agent, Agent)
            else Staging(experiment, folder)
        )
        self.position = Position()
        self.averages = Averages()
        self.last_row: dict[str, Any] = {}
        self._best: Path | None = None
        self._evaluation: Evaluation | None = None

    @functools.cached_property
    def stores(self) -> list[ReplayStore]:
        return snapshot.stores_in(self.agent_state)

    def run(self) -> Generator[Point]:
        try:
            while self.position.iteration < self._runner.iterations:
                yield from self._train()
                yield Point.TRAINED
                episodes, seconds = yield from self._evaluate()
                self._finish_iteration(episodes, seconds)
                yield Point.ITERATION_END
        except NotFinite as error:
            where = "In the evaluation after" if self._evaluation else "At"
            step = self.position.step + (not self._evaluation)
            raise Failed(f"{where} step {step:,}, {error}.") from None

    def state(self) -> dict[str, Any]:
        """Returns what a checkpoint holds. Raises Failed if that is not fit to be saved."""
        self.averages.state_dict()  # The loss names the step where things went wrong.
        weights = self._agent.weights(self.agent_state)
        if not all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(weights)):
            raise Failed(f"At step {self.position.step:,}, the weights hold NaN or infinity.")
        return {**self.template(), "weights": weights}

    def template(self) -> dict[str, Any]:
        """Returns what `restore` takes from a checkpoint."""
        return {
            "agent": self.agent_state,
            "position": self.position,
            "averages": self.averages,
            "best": self._best,
            "logs": self._logs,
            **self.training.saved,
        }

    def restore(self, checkpoint: Path) -> None:
        state = self._checkpoints.load(checkpoint, self.template())
        # The rest is restored in place.
        self.agent_state, self.position, self._best = (
            state[k] for k in ("agent", "position", "best")
        )

    def inherit(self, inheritance: Weights | Stages) -> None:
        """Starts from another run's weights, or goes on after its first stages."""
        if not isinstance(inheritance, Stages):
            assert isinstance(self._agent, Agent)
            self._agent.adopt(self.agent_state, inheritance)
            return
        self.agent_state.update(inheritance.take(self._folder))
        while (stage := self._span.stage) and stage.name in inheritance.names:
            self.position.step = self._span.end
            self.position.iteration += 1

    def status(self) -> Status:
        position, span, stages, stage = self.position, self._span, self._runner.stages, None
        if span.stage:
            title = f"Stage {stages.index(span.stage) + 1} of {len(stages)}, {span.stage.name}"
            done = position.step - span.stage_start
            stage = StageStatus(title, done, span.stage.steps, span.stage.unit)
        return Status(
            iteration=position.iteration,
            step=position.step,
            recent_return=statistics.fmean(position.recent) if position.recent else None,
            stored=sum(map(len, self.stores)) if self.stores else None,
            evaluated_steps=self._evaluation.steps if self._evaluation else None,
            stage=stage,
            stall=self._agent.stall(self.agent_state),
        )

    def close(self) -> None:
        self.training.close()
        for store in self.stores:
            store.close()

    @property
    def _span(self) -> Span:
        """This iteration, or the last one once all are done."""
        return self._runner.span(min(self.position.iteration, self._runner.iterations - 1))

    def _train(self) -> Iterator[Point]:
        state, position, span = self.agent_state, self.position, self._span
        if span.stage and position.step == span.stage_start:
            position.recent = []
        while position.step < span.end:
            started = time.perf_counter()
            metrics, episodes, steps = self.training.advance(state, span, position.step)
            position.step += steps
            if metrics:
                self.averages.add(metrics, position.step)
            for episode in episodes:
                self._logs.add_episode("train", position.iteration, position.step, episode)
                self.averages.add(_means("train", [episode]), position.step)
                position.returns.append(episode.score)
                position.recent = [*position.recent, episode.score][-RECENT_EPISODES:]
            position.seconds += time.perf_counter() - started
            yield Point.TRAINING

    def _evaluate(self) -> Generator[Point, None, tuple[list[Episode], float]]:
        """Returns the episodes, and the seconds that they took."""
        runner, started = self._runner, time.perf_counter()
        if not self._span.evaluated:
            return [], 0.0
        self._evaluation = evaluation = Evaluation(
            self._agent,
            runner.environment,
            random_stream(runner.seed, Stream.EVALUATION, self.position.iteration),
            steps=math.inf if runner.evaluation_episodes else runner.evaluation_steps,
            episodes=runner.evaluation_episodes or math.inf,
        )
        for _ in evaluation.run(self.state()["weights"]):
            yield Point.EVALUATING
        self._evaluation = None
        return evaluation.episodes, time.perf_counter() - started

    def _finish_iteration(self, evaluated: list[Episode], seconds: float) -> None:
        position, span = self.position, self._span
        learned = self.averages.take() | _means("eval", evaluated)
        learned |= self._agent.gauges(self.agent_state)
        score = statistics.fmean(episode.score for episode in evaluated) if evaluated else None
        for episode in evaluated:
            self._logs.add_episode("eval", position.iteration, position.step, episode)
        evaluated_steps = sum(episode.length for episode in evaluated)
        row = {
            "iteration": position.iteration,
            "step": position.step,
            "train_return": statistics.fmean(position.returns) if position.returns else None,
            "eval_return": score,
            "loss": learned.pop("loss", None),
            "train_steps_per_second": _rate(span.end - span.start, position.seconds),
            "eval_steps_per_second": _rate(evaluated_steps, seconds) if evaluated else None,
            "train_episodes": len(position.returns),
            "eval_episodes": len(evaluated),
            "stored_steps": sum(map(len, self.stores)),
            "replay_bytes": sum(store.stored_bytes for store in self.stores),
            "ram_bytes": psutil.Process().memory_info().rss,
        }
        if span.stage:
            row["stage"] = self._runner.stages.index(span.stage)
        self.last_row = row | {f"agent_{k}" if k in row else k: v for k, v in learned.items()}
        self._logs.add_iteration(self.last_row)
        if score is not None and (position.best_return is None or score > position.best_return):
            weights = self._agent.weights(self.agent_state)
            self._best = self._checkpoints.save_best(weights, position.iteration)
            position.best_return = score
        position.iteration += 1
        position.seconds, position.returns = 0.0, []


def _means(phase: str, episodes: list[Episode]) -> dict[str, float]:
    """Returns the mean of each of the simulator's own measures."""
    names = episodes[0].measures if episodes else ()
    return {f"{phase}_{x}": statistics.fmean(e.measures[x] for e in episodes) for x in names}


def _rate(steps: int, seconds: float) -> float:
    return round(rate, 1) if (rate := steps / seconds) >= 10 else float(f"{rate:.3g}")
