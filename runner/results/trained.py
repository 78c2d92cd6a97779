"""A run's agent, rebuilt from its folder. Nothing here writes to the run or takes its lock."""

import contextlib
import functools
import statistics
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
from tqdm import tqdm

from ginrl.errors import Damaged, Problem, Refused
from ginrl.experiment import compute
from ginrl.experiment.agent import BaseAgent, Weights
from ginrl.experiment.checkpoints import Checkpoints
from ginrl.experiment.evaluation import Evaluation
from ginrl.experiment.folder import RunFolder
from ginrl.experiment.plan import plan, saved_resolution
from ginrl.results.score import Score
from ginrl.results.stats import mean_interval
from ginrl.results.video import Clip, filming

Which = Literal["last", "best"]


@dataclass(frozen=True, kw_only=True)
class RandomPlay(BaseAgent[None]):
    """What any trained agent should beat."""

    def start(self, rng: np.random.Generator, replay_dir: Path) -> None:
        return None

    def weights(self, state: None) -> Weights:
        return {}

    def policy(
        self, weights: Weights, observation: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        if not self.task.legal_actions:
            return self.task.random_actions(len(observation), rng)
        legal = self.task.legal(observation)
        return np.where(legal, rng.random(legal.shape), -1).argmax(axis=1)


class Trained:
    def __init__(self, folder: RunFolder) -> None:
        self._folder, self._checkpoints = folder, Checkpoints(folder)
        self._experiment = plan(saved_resolution(folder))
        self.agent = self._experiment.agent
        compute.set_up(self._experiment.runner.threads or 1)

    def evaluate(self, which: Which | None, episodes: int, seed: int, clip: Clip | None) -> Score:
        """With no weights, it plays at random."""
        experiment = self._experiment
        agent = experiment.agent if which else RandomPlay(task=experiment.task)
        weights = self._checkpoints.weights(which) if which else {}
        with contextlib.ExitStack() as stack:
            stack.enter_context(experiment.config.visible_to_gin())
            environment = experiment.environment
            if clip:
                environment = stack.enter_context(filming(environment, clip))
            evaluation = Evaluation(
                agent, environment, np.random.default_rng(seed), episodes=episodes
            )
            bar = tqdm(total=episodes, unit="episode", leave=False, disable=None, miniters=0)
            stack.enter_context(bar)
            for _ in evaluation.run(weights):
                bar.update(len(evaluation.episodes) - bar.n)
        returns = [episode.score for episode in evaluation.episodes]
        distances = [
            e.measures["distance"] for e in evaluation.episodes if "distance" in e.measures
        ]
        return Score(
            mean=statistics.fmean(returns),
            interval=mean_interval(returns),
            returns=returns,
            lengths=[episode.length for episode in evaluation.episodes],
            distances=distances or None,
            agent=type(agent).__name__,
            algorithm=agent.title,
            environment=experiment.environment.title,
            weights=which,
            seed=seed,
            video=clip.path if clip else None,
        )

    def policy(self, which: Which, seed: int) -> Callable[..., Any]:
        agent, task, config = self._experiment.agent, self._experiment.task, self._experiment.config
        weights, rng = self._checkpoints.weights(which), np.random.default_rng(seed)
        stack = (task.stack_size, *task.observation_shape)
        single = (stack, task.observation_shape) if task.stack_size == 1 else (stack,)

        actor = functools.cache(lambda batch_size: agent.stateful_policy(weights, rng))

        def policy(observation: Any, first: Any = False) -> Any:
            """Returns the action for one stack of frames, or the actions for a batch of them."""
            array = np.asarray(observation, task.observation_dtype)
            if array.shape not in single and array.shape[1:] not in single:
                wanted = " or ".join(map(str, single))
                raise ValueError(f"expected shape {wanted}, or a batch of those, not {array.shape}")
            with config.visible_to_gin():
                stacks = array.reshape(-1, *stack)
                actions = np.asarray(
                    actor(len(stacks))(stacks, np.broadcast_to(first, len(stacks)))
                )
            if array.shape not in single:
                return actions
            return int(actions[0]) if task.num_actions else actions[0]

        return policy

    def state(self) -> Any:
        cause = "it has no checkpoint yet."
        for path in self._folder.checkpoints():
            with self._experiment.config.visible_to_gin():
                blank = self._experiment.agent.start(
                    np.random.default_rng(0), self._folder.replay_dir
                )
            try:
                return self._checkpoints.load(path, {"agent": blank})["agent"]
            except Damaged as error:
                cause = f"{error}."
        raise Refused(Problem(str(self._folder.path), cause, "train it further, or name another."))
