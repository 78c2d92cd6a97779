"""The last stage: CMA-ES evolves a linear controller."""

import functools
import itertools
from collections.abc import Generator
from dataclasses import dataclass, field
from typing import Annotated

import numpy as np

from ginrl.agents.compiling import draw_seed
from ginrl.agents.world_models.arenas import Arena, Dream, World
from ginrl.agents.world_models.search import Search
from ginrl.config.hints import Count, Positive, Range
from ginrl.config.registry import configurable
from ginrl.experiment.stages import Advance


@dataclass
class Evolution:
    """The search, and the best controller so far.

    Attributes:
        returns: so far, of the controllers that are being scored.
        fitness: the last generation's mean.
    """

    search: Search
    seed: int
    best: np.ndarray
    best_return: float | None = None
    returns: list[float] = field(default_factory=list)
    fitness: float = 0.0


@configurable
class Evolve:
    """Evolves a controller that is linear in the latent and in the memory's state.

    Attributes:
        arena: where controllers are scored.
        generations: how many.
        population: the controllers in each.
        rollouts: a controller's fitness is its mean return in this many.
        initial_deviation: of the search, about weights of 0.
        selection_period: the generations between scorings of the search's mean. The best is kept.
        selection_rollouts: in such a scoring.
        sees_cell: the controller sees the LSTM's cell, as well as its output.
        has_bias: it has a bias.
    """

    arena: Arena = Dream()
    generations: Count = 200
    population: Annotated[int, Range(4, 100_000)] = 64
    rollouts: Count = 16
    initial_deviation: Positive = 0.1
    selection_period: Count = 25
    selection_rollouts: Count = 1_024
    sees_cell: bool = True
    has_bias: bool = False

    @property
    def total_rollouts(self) -> int:
        selections = -(-self.generations // self.selection_period)
        searched = self.generations * self.population * self.rollouts
        return searched + selections * self.selection_rollouts

    def start(self, size: int, rng: np.random.Generator) -> Evolution:
        search = Search(size, self.initial_deviation, self.population, int(draw_seed(rng)))
        return Evolution(search, int(draw_seed(rng)), np.zeros(size, np.float32))

    def work(self, state: Evolution, world: World) -> Generator[Advance]:
        search, score = state.search, functools.partial(self._score, state, world)
        for generation in itertools.count(world.workshop.done + 1):
            if search.generation < generation:  # If not, it was saved during the selection.
                fitness = yield from score(search.ask(), self.rollouts, generation)
                search.tell(fitness)
                state.fitness = float(fitness.mean())
            metrics = {"population_return": state.fitness, "search_deviation": search.deviation}
            if generation % self.selection_period == 0 or generation == self.generations:
                # Always the same episodes, so that the best is not merely the luckiest.
                (mean,) = yield from score(search.mean[None], self.selection_rollouts, 0)
                if state.best_return is None or mean > state.best_return:
                    state.best, state.best_return = search.mean, float(mean)
                metrics[self.arena.score_name] = state.best_return
            yield Advance(metrics)

    def _score(
        self, state: Evolution, world: World, controllers: np.ndarray, rollouts: int, number: int
    ) -> Generator[Advance, None, np.ndarray]:
        """Returns each controller's mean return."""
        seed, done = [state.seed, number], len(state.returns)
        for portion in self.arena.returns(world, controllers, rollouts, seed, done):
            state.returns += portion
            yield Advance(steps=0)
        returns, state.returns = state.returns, []
        return np.reshape(returns, (-1, rollouts)).mean(axis=1)
