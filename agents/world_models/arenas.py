"""Where controllers are scored: in the dream, or in the real environment."""

import abc
import functools
import itertools
from collections.abc import Iterator
from typing import Any, ClassVar, NamedTuple

import jax
import numpy as np

from ginrl.agents.compiling import draw_seed
from ginrl.agents.world_models.driver import Driver
from ginrl.config.hints import Count, Positive
from ginrl.config.registry import configurable
from ginrl.envs.player import Player
from ginrl.experiment.agent import Weights
from ginrl.experiment.stages import Workshop
from ginrl.replay import Episodes


class World(NamedTuple):
    """What the earlier stages have made."""

    driver: Driver
    weights: Weights
    latents: Episodes
    step_reward: float  # The mean, in random play.
    workshop: Workshop


class Arena(abc.ABC):
    score_name: ClassVar[str]

    @abc.abstractmethod
    def returns(
        self, world: World, controllers: np.ndarray, rollouts: int, seed: list[int], skip: int
    ) -> Iterator[list[float]]:
        """Yields each controller's returns in turn, after the first `skip`, in any portions.

        The run may be saved between portions.
        """


@configurable
class Dream(Arena):
    """The memory plays the game. A step earns what one did on average in random play.

    Attributes:
        temperature: above 1, the dream is less predictable, and so harder to cheat.
        starts: dreams begin from the first frames of this many episodes.
    """

    score_name = "dream_return"

    temperature: Positive = 1.25
    starts: Count = 1_000

    def returns(
        self, world: World, controllers: np.ndarray, rollouts: int, seed: list[int], skip: int
    ) -> Iterator[list[float]]:
        rng = np.random.default_rng(seed)
        codes = rng.choice(world.latents.first_steps(self.starts)["observation"], rollouts)
        lengths = world.driver.dream_lengths(
            world.weights["memory"], controllers, codes, self.temperature, draw_seed(rng)
        )
        yield (np.ravel(lengths)[skip:] * world.step_reward).tolist()


@configurable
class RealPlay(Arena):
    """Controllers play the environment, on all the cores. They all meet the same episodes."""

    score_name = "selection_return"

    def returns(
        self, world: World, controllers: np.ndarray, rollouts: int, seed: list[int], skip: int
    ) -> Iterator[list[float]]:
        play = functools.partial(_play, world.driver, jax.device_get(world.weights))
        jobs = itertools.product(controllers, ([*seed, index] for index in range(rollouts)))
        for score in world.workshop.play(play, itertools.islice(jobs, skip, None)):
            yield [score]


def _play(driver: Driver, weights: Weights, player: Player, job: Any) -> float:
    controller, seed = job
    rng = np.random.default_rng(seed)
    player.restart(rng)
    actor = driver.actor({**weights, "controller": controller}, rng)
    while not (episode := player.follow(actor).episode):
        pass
    return episode.score
