"""Q-learning over the base actions."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np

from ginrl.agents.compiling import compiled, copy, draw_seed
from ginrl.agents.dqn.exploration import Choice, epsilon_greedy
from ginrl.agents.optimizers import Trainable
from ginrl.agents.replay import blank_transitions
from ginrl.agents.terrain.model import Model
from ginrl.agents.terrain.practice import Annealed, Experience, Practice
from ginrl.config.findings import Finding
from ginrl.config.registry import configurable
from ginrl.envs.player import Step
from ginrl.experiment.agent import Agent, Metrics, Weights, Work
from ginrl.replay import Transitions


@dataclass
class GaitQState:
    twins: list[Trainable]  # The first one acts.
    experience: Experience


@configurable
class GaitQ(Agent[GaitQState]):
    """Chooses among the base actions, by double Q-learning (van Hasselt, 2010).

    Each of two networks learns from its own batch. It picks the next action, and the other
    network values it.

    Attributes:
        epsilon: the probability of a random base action, annealed from start to end.
        practice: the networks, the replay and the schedule.
    """

    action_kinds = ("continuous",)

    epsilon: Annealed = (1.0, 0.2)
    practice: Practice = Practice()

    def start(self, rng: np.random.Generator, replay_dir: Path) -> GaitQState:
        twins = [self._initialise(draw_seed(rng)) for _ in range(2)]
        return GaitQState(twins, self.practice.start(self, rng, replay_dir))

    def act(self, state: GaitQState, observation: np.ndarray) -> np.ndarray:
        experience = state.experience
        choice = Choice(
            lambda: np.asarray(self._values(self.weights(state), observation)),
            len(observation),
            len(self._actions),
            experience.rng,
            step=None,
        )
        experience.choices = epsilon_greedy(
            choice, self.practice.annealed(self.epsilon, experience)
        )
        return self._actions[experience.choices]

    def observe(self, state: GaitQState, step: Step) -> Metrics | None:
        experience, twins, metrics = state.experience, state.twins, {}
        for _ in range(self.practice.record(self, experience, step)):
            for own, other in ((0, 1), (1, 0)):
                ids, _, batch = experience.memory.sample(self.practice.batch_size, experience.rng)
                chosen = experience.choices_at(ids)
                twins[own], metrics["loss"] = self._fit(
                    twins[own], twins[other].params, experience.scaling, batch, chosen
                )
            experience.critic_updates += 1
        return metrics

    def weights(self, state: GaitQState) -> Weights:
        return {"params": state.twins[0].params, "scaling": state.experience.scaling}

    def policy(
        self, weights: Weights, observation: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        return self._actions[np.asarray(self._values(weights, observation)).argmax(axis=1)]

    def adopt(self, state: GaitQState, weights: Weights) -> None:
        state.twins = [self.practice.optimizer.start(copy(weights["params"])) for _ in range(2)]
        state.experience.adopt(weights["scaling"])

    @functools.cached_property
    def warm_up_steps(self) -> int:
        return self.practice.warm_up_steps(self)

    def gauges(self, state: GaitQState) -> Metrics:
        return {"critic_updates": state.experience.critic_updates}

    def review(self, total_steps: int) -> Iterator[Finding]:
        yield from self.practice.review(self, total_steps)

    def workload(self, state: GaitQState) -> Iterator[Work]:
        batch, own = blank_transitions(self.task, self.practice.batch_size), state.twins[0]
        observation = self.task.blank_observations(self.num_envs)
        yield Work(self._values, (self.weights(state), observation), 1 / self.num_envs)
        chosen = np.zeros(len(batch.reward), np.int16)
        arguments = (own, own.params, state.experience.scaling, batch, chosen)
        yield Work(self._fit, arguments, 2 / self.practice.update_period)

    @functools.cached_property
    def _actions(self) -> np.ndarray:
        assert self.task.repertoire
        return self.task.repertoire.actions

    @functools.cached_property
    def _model(self) -> Model:
        return self.practice.model(self.task, len(self._actions))

    @compiled()
    def _initialise(self, seed: jax.Array) -> Trainable:
        return self._model.start(jax.random.key(seed))

    @compiled()
    def _values(self, weights: Weights, observation: jax.Array) -> jax.Array:
        return self._model.values(weights["params"], weights["scaling"], observation)

    @compiled(donate="own", learns=True)
    def _fit(
        self,
        own: Trainable,
        other: Weights,
        scaling: Weights,
        batch: Transitions,
        chosen: jax.Array,
    ) -> tuple[Trainable, jax.Array]:
        picks, values = (
            self._model.values(params, scaling, batch.next_observation)
            for params in (own.params, other)
        )
        following = values[jnp.arange(len(values)), picks.argmax(axis=1)]
        targets = self.practice.targets(batch, following)
        return self._model.fit_values(own, scaling, batch, chosen, targets)
