"""The loop: iterations of training and then evaluation, as a generator of safe points."""

import enum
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

from ginrl.envs.player import Episode, NotFinite, Player, observations, play
from ginrl.errors import Failed
from ginrl.experiment import snapshot
from ginrl.experiment.checkpoints import Checkpoints
from ginrl.experiment.evaluation import Evaluation
from ginrl.experiment.metrics import Averages
from ginrl.experiment.plan import Experiment
from ginrl.experiment.progress import Status
from ginrl.replay import ReplayStore
from ginrl.results.logs import Logs

RECENT_EPISODES = 20


class Point(enum.Enum):
    """Where the loop has paused. Its state can be saved at any of these."""

    TRAINING = enum.auto()
    EVALUATING = enum.auto()  # Evaluation changes no state: a resumed run does it again.
    ITERATION_END = enum.auto()


class Stream(enum.IntEnum):
    """The independent random streams that follow from a run's seed."""

    AGENT = 0
    TRAINING = 1
    EVALUATION = 2


def random_stream(seed: int | None, stream: Stream, index: int = 0) -> np.random.Generator:
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(stream, index)))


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
        self, experiment: Experiment, logs: Logs, checkpoints: Checkpoints, replay_dir: Path
    ) -> None:
        self._runner, self._agent, self._task = experiment.runner, experiment.agent, experiment.task
        self._logs, self._checkpoints = logs, checkpoints
        seed = self._runner.seed
        self.agent_state = self._agent.start(random_stream(seed, Stream.AGENT), replay_dir)
        self.players = [
            Player(experiment.environment, self._task, random_stream(seed, Stream.TRAINING, i))
            for i in range(self._agent.num_envs)
        ]
        self.stores = [x for x in snapshot.walk(self.agent_state) if isinstance(x, ReplayStore)]
        self.position = Position()
        self.averages = Averages()
        self.last_row: dict[str, Any] = {}
        self._best: Path | None = None
        self._evaluation: Evaluation | None = None

    def run(self) -> Generator[Point, None, None]:
        try:
            while self.position.iteration < self._runner.num_iterations:
                yield from self._train()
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
            "players": self.players,
        }

    def restore(self, checkpoint: Path) -> None:
        state = self._checkpoints.load(checkpoint, self.template())
        # The rest is restored in place.
        self.agent_state, self.position, self._best = (
            state[k] for k in ("agent", "position", "best")
        )

    def status(self) -> Status:
        position = self.position
        return Status(
            iteration=position.iteration,
            step=position.step,
            recent_return=statistics.fmean(position.recent) if position.recent else None,
            stored=sum(map(len, self.stores)) if self.stores else None,
            evaluated_steps=self._evaluation.steps if self._evaluation else None,
        )

    def close(self) -> None:
        for store in self.stores:
            store.close()
        for player in self.players:
            player.simulator.close()

    def _train(self) -> Iterator[Point]:
        agent, state, players, position = self._agent, self.agent_state, self.players, self.position
        end = (position.iteration + 1) * self._runner.training_steps
        while position.step < end:
            started = time.perf_counter()
            observation = observations(players)
            step, episodes = play(players, observation, agent.act(state, observation), self._task)
            position.step += len(players)
            if metrics := agent.observe(state, step):
                self.averages.add(metrics, position.step)
            for episode in episodes:
                self._logs.add_episode("train", position.iteration, position.step, episode)
                position.returns.append(episode.score)
                position.recent = [*position.recent, episode.score][-RECENT_EPISODES:]
            position.seconds += time.perf_counter() - started
            yield Point.TRAINING

    def _evaluate(self) -> Generator[Point, None, tuple[list[Episode], float]]:
        """Returns the episodes, and the seconds that they took."""
        runner, started = self._runner, time.perf_counter()
        if not runner.evaluation_steps:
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
        position = self.position
        learned = self.averages.take()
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
            "train_steps_per_second": round(self._runner.training_steps / position.seconds, 1),
            "eval_steps_per_second": round(evaluated_steps / seconds, 1) if evaluated else None,
            "train_episodes": len(position.returns),
            "eval_episodes": len(evaluated),
            "stored_steps": sum(map(len, self.stores)),
            "replay_bytes": sum(store.stored_bytes for store in self.stores),
            "ram_bytes": psutil.Process().memory_info().rss,
        }
        self.last_row = row | {f"agent_{k}" if k in row else k: v for k, v in learned.items()}
        self._logs.add_iteration(self.last_row)
        if score is not None and (position.best_return is None or score > position.best_return):
            weights = self._agent.weights(self.agent_state)
            self._best = self._checkpoints.save_best(weights, position.iteration)
            position.best_return = score
        position.iteration += 1
        position.seconds, position.returns = 0.0, []
