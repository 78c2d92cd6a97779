"""MACE: a mixture of actor-critic experts."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

import jax
import numpy as np

from ginrl.agents.compiling import compiled, copy, draw_seed
from ginrl.agents.optimizers import Trainable
from ginrl.agents.replay import blank_transitions
from ginrl.agents.terrain.gaits import Gaits, draw_from
from ginrl.agents.terrain.model import Model
from ginrl.agents.terrain.pools import Lessons, Pool
from ginrl.agents.terrain.practice import Annealed, Experience, Practice
from ginrl.config.findings import Finding
from ginrl.config.hints import Count, NonNegative, Positive, Range
from ginrl.config.registry import configurable
from ginrl.envs.player import Step
from ginrl.experiment.agent import Agent, Metrics, Weights, Work
from ginrl.replay import Transitions


@dataclass
class MACEState:
    learner: Trainable
    target: Weights
    experience: Experience
    plain: Pool = field(default_factory=Pool)  # The steps that were not exploratory.
    lessons: Lessons = field(default_factory=Lessons)


@configurable
class MACE(Agent[MACEState]):
    """Several actors, each starting from a gait, and a value for each (Peng et al., 2016).

    Critics learn from plain steps, and actors from exploratory ones that went well.

    Attributes:
        num_actors: they take the base gaits in turn.
        base_probability: of a random base action. Pairs are annealed from start to end.
        temperature: otherwise, an actor is drawn by the softmax of the values over this.
        epsilon: the probability of noise on that actor's action.
        noise: its deviation, as a share of the base actions' reach.
        target_update_period: the critic updates between copies to the target network.
        practice: the network, the replay and the schedule.
    """

    action_kinds = ("continuous",)

    num_actors: Annotated[int, Range(1, 64)] = 3
    base_probability: Annealed = (0.9, 0.002)
    temperature: tuple[Positive, Positive] = (20.0, 0.025)
    epsilon: Annealed = (0.9, 0.2)
    noise: NonNegative = 0.2
    target_update_period: Count = 500
    practice: Practice = Practice()

    def start(self, rng: np.random.Generator, replay_dir: Path) -> MACEState:
        learner = self._initialise(draw_seed(rng))
        return MACEState(learner, copy(learner.params), self.practice.start(self, rng, replay_dir))

    def act(self, state: MACEState, observation: np.ndarray) -> np.ndarray:
        experience, rng, count = state.experience, state.experience.rng, len(observation)
        base_probability, temperature, epsilon = (
            self.practice.annealed(ends, experience)
            for ends in (self.base_probability, self.temperature, self.epsilon)
        )
        values, outputs = map(np.asarray, self._propose(self.weights(state), observation))
        actor = draw_from(np.exp((values - values.max(axis=1, keepdims=True)) / temperature), rng)
        is_base, is_noisy = rng.random((2, count)) < [[base_probability], [epsilon]]
        output = outputs[np.arange(count), actor]
        output += self.noise * is_noisy[:, None] * rng.normal(size=output.shape)
        base, credited = self._gaits.draw_base(count, rng)
        experience.choices = np.where(is_base, credited, actor)
        experience.explored = is_base | is_noisy
        return np.where(is_base[:, None], base, self._gaits.actions(actor, output))

    def observe(self, state: MACEState, step: Step) -> Metrics | None:
        experience = state.experience
        rounds = self.practice.record(self, experience, step)
        state.plain.add(experience.memory, ~experience.explored)
        state.lessons.pool.add(experience.memory, experience.explored)
        shares = np.bincount(experience.choices, minlength=self.num_actors) / self.num_envs
        metrics: dict[str, Any] = {f"actor_{i}_share": share for i, share in enumerate(shares)}
        for _ in range(rounds):
            metrics |= self._train_critic(state) | self._train_actors(state)
        return metrics

    def weights(self, state: MACEState) -> Weights:
        return {"params": state.learner.params, "scaling": state.experience.scaling}

    def policy(
        self, weights: Weights, observation: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        values, outputs = map(np.asarray, self._propose(weights, observation))
        actor = values.argmax(axis=1)
        return self._gaits.actions(actor, outputs[np.arange(len(actor)), actor])

    def adopt(self, state: MACEState, weights: Weights) -> None:
        state.learner = self.practice.optimizer.start(copy(weights["params"]))
        state.target = weights["params"]
        state.experience.adopt(weights["scaling"])

    @functools.cached_property
    def warm_up_steps(self) -> int:
        return self.practice.warm_up_steps(self)

    def gauges(self, state: MACEState) -> Metrics:
        experience = state.experience
        return {
            "critic_updates": experience.critic_updates,
            "critic_pool": state.plain.size(experience.memory),
            **state.lessons.gauges(experience.memory),
        }

    def stall(self, state: MACEState) -> str | None:
        memory, size = state.experience.memory, self.practice.batch_size
        if memory.store.added <= self.warm_up_steps:
            return None
        if shortage := state.plain.shortage(memory, size, "plain"):
            return f"the critic waits, since {shortage}. Less exploration would supply them"
        return state.lessons.stall(memory, size)

    def review(self, total_steps: int) -> Iterator[Finding]:
        yield from self.practice.review(self, total_steps)
        # Only the critic's updates anneal these, so it must be fed from the start.
        start, end = (1 - np.array(self.base_probability)) * (1 - np.array(self.epsilon))
        culprit = "base_probability" if self.base_probability[0] > self.epsilon[0] else "epsilon"
        yield self.practice.pool_rule(f"MACE.{culprit}", start, "plain", "start it lower")
        yield self.practice.pool_rule(
            "MACE.epsilon", 1 - min(start, end), "exploratory", "raise it"
        )

    def workload(self, state: MACEState) -> Iterator[Work]:
        batch = blank_transitions(self.task, self.practice.batch_size)
        actor, scaling = np.zeros(len(batch.reward), np.int16), state.experience.scaling
        rate = 1 / self.practice.update_period
        observation = self.task.blank_observations(self.num_envs)
        yield Work(self._propose, (self.weights(state), observation), 1 / self.num_envs)
        yield Work(self._went_well, (state.target, scaling, batch), rate)
        # An actor's update costs about as much, and comes about half as often.
        yield Work(
            self._fit_critic, (state.learner, state.target, scaling, batch, actor), 1.5 * rate
        )

    def _train_critic(self, state: MACEState) -> dict[str, jax.Array]:
        experience, memory = state.experience, state.experience.memory
        if (ids := state.plain.draw(memory, self.practice.batch_size, experience.rng)) is None:
            return {}
        state.learner, loss = self._fit_critic(
            state.learner,
            state.target,
            experience.scaling,
            memory.read(ids),
            experience.choices_at(ids),
        )
        experience.critic_updates += 1
        if experience.critic_updates % self.target_update_period == 0:
            state.target = copy(state.learner.params)
        return {"loss": loss}

    def _train_actors(self, state: MACEState) -> dict[str, jax.Array]:
        experience, memory = state.experience, state.experience.memory
        judge = functools.partial(self._went_well, state.target, experience.scaling)
        ids = state.lessons.next_batch(memory, self.practice.batch_size, experience.rng, judge)
        if ids is None:
            return {}
        batch, actor = memory.read(ids), experience.choices_at(ids)
        outputs = self._gaits.outputs(actor, batch.action)
        state.learner, loss = self._fit_actors(
            state.learner, experience.scaling, batch.observation, actor, outputs
        )
        return {"actor_loss": loss}

    @functools.cached_property
    def _gaits(self) -> Gaits:
        return Gaits.of(self.task, self.num_actors)

    @functools.cached_property
    def _model(self) -> Model:
        actors = self.task.action_shape * self.num_actors
        return self.practice.model(self.task, self.num_actors, *actors)

    def _targets(self, target: Weights, scaling: Weights, batch: Transitions) -> jax.Array:
        best = self._model.values(target, scaling, batch.next_observation).max(axis=1)
        return self.practice.targets(batch, best)

    @compiled()
    def _initialise(self, seed: jax.Array) -> Trainable:
        return self._model.start(jax.random.key(seed))

    @compiled()
    def _propose(self, weights: Weights, observation: jax.Array) -> tuple[jax.Array, jax.Array]:
        arguments = (weights["params"], weights["scaling"], observation)
        return self._model.values(*arguments), self._model.actors(*arguments)

    @compiled()
    def _went_well(self, target: Weights, scaling: Weights, batch: Transitions) -> jax.Array:
        """It must beat the best actor's value, and not only its own actor's."""
        best = self._model.values(target, scaling, batch.observation).max(axis=1)
        return self._targets(target, scaling, batch) > best

    @compiled(donate="learner", learns=True)
    def _fit_critic(
        self,
        learner: Trainable,
        target: Weights,
        scaling: Weights,
        batch: Transitions,
        actor: jax.Array,
    ) -> tuple[Trainable, jax.Array]:
        targets = self._targets(target, scaling, batch)
        return self._model.fit_values(learner, scaling, batch, actor, targets)

    @compiled(donate="learner", learns=True)
    def _fit_actors(self, learner: Trainable, *arguments: Any) -> tuple[Trainable, jax.Array]:
        return self._model.fit_actions(learner, *arguments)
