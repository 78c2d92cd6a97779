"""The first stage: episodes of random play."""

import abc
import functools
import itertools
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ginrl.agents.compiling import draw_seed
from ginrl.agents.world_models.controls import Controls
from ginrl.config.hints import Count, Positive, Whole
from ginrl.config.registry import configurable
from ginrl.envs.player import Episode, Player
from ginrl.errors import Failed
from ginrl.experiment.stages import Advance, Workshop
from ginrl.replay import Episodes, ReplayStore

CHUNK_STEPS = 4  # Frames are read one by one, and a read decodes its whole chunk.


class Wanderer(abc.ABC):
    """A way to play at random."""

    @abc.abstractmethod
    def outputs(self, size: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
        """Yields `size` numbers in [-1, 1] for each step of an episode."""


@configurable
class HeldActions(Wanderer):
    """Uniform actions, each drawn again at the next multiple of a random period.

    Attributes:
        longest_period: in steps.
    """

    longest_period: Count = 10

    def outputs(self, size: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
        period = 1
        for step in itertools.count():
            if step % period == 0:
                output = rng.uniform(-1, 1, size)
                period = int(rng.integers(self.longest_period)) + 1
            yield output


@configurable
class NoisyController(Wanderer):
    """A new random controller for each episode, which sees noise, as it would in an untrained VAE.

    Attributes:
        largest_scale: its weights are Cauchy, times a uniform draw up to this.
        inputs: the numbers that it sees.
    """

    largest_scale: Positive = 0.01
    inputs: Count = 32

    def outputs(self, size: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
        weights = rng.standard_cauchy((size, self.inputs + 1)) * rng.uniform(0, self.largest_scale)
        while True:
            yield np.tanh(weights @ [*rng.normal(size=self.inputs), 1])


class Recording(NamedTuple):
    frames: np.ndarray
    commands: np.ndarray
    rewards: np.ndarray
    terminated: bool
    episode: Episode


@dataclass
class Collection:
    """The frames, and the totals of all that was played, kept or not."""

    frames: Episodes
    seed: int
    episodes: int = 0
    steps: int = 0
    score: float = 0.0


@configurable
class Collect:
    """Plays at random, on all the cores, and stores the frames.

    Attributes:
        episodes: how many are played.
        min_steps: shorter ones are not stored, though they count in random play's score.
        policy: how it plays.
    """

    episodes: Count = 10_000
    min_steps: Whole = 0
    policy: Wanderer = HeldActions()

    def start(self, controls: Controls, rng: np.random.Generator, directory: Path) -> Collection:
        task = controls.task
        frames = self.data_set(controls, directory, task.observation_shape, task.observation_dtype)
        return Collection(frames, int(draw_seed(rng)))

    def data_set(
        self, controls: Controls, directory: Path, shape: tuple[int, ...], dtype: type
    ) -> Episodes:
        """Returns an empty one, with room for every episode."""
        store = ReplayStore(
            directory,
            capacity=self.episodes * controls.task.time_limit,
            observation_shape=shape,
            observation_dtype=dtype,
            action_shape=(controls.size,),
            action_dtype=np.float32,
            frame_chunk_steps=CHUNK_STEPS,
        )
        return Episodes(store)

    def work(self, controls: Controls, state: Collection, workshop: Workshop) -> Generator[Advance]:
        record = functools.partial(_record, self.policy, controls)
        seeds = ([state.seed, index] for index in range(workshop.done, self.episodes))
        for frames, commands, rewards, terminated, episode in workshop.play(record, seeds):
            if episode.length >= self.min_steps:
                state.frames.add(frames, commands, rewards, terminated)
            state.episodes += 1
            state.steps += episode.length
            state.score += episode.score
            if state.episodes == self.episodes and not state.frames:
                raise Failed(
                    f"No episode lasted Collect.min_steps = {self.min_steps:,} steps, so nothing "
                    "is stored. Lower it, in a new run."
                )
            yield Advance(episodes=[episode])


def _record(policy: Wanderer, controls: Controls, player: Player, seed: list[int]) -> Recording:
    rng, steps = np.random.default_rng(seed), []
    player.restart(rng)
    for output in policy.outputs(controls.size, rng):
        frame, command = player.observation[-1], controls.command(output).astype(np.float32)
        outcome = player.step(controls.action(command))
        steps.append((frame, command, outcome.reward))
        if outcome.episode:
            frames, commands, rewards = map(np.array, zip(*steps, strict=True))
            return Recording(frames, commands, rewards, outcome.terminated, outcome.episode)
    raise Failed(f"{type(policy).__name__} ran out of actions before its episode ended.")
