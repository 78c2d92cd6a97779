"""CACLA: one actor, which imitates its own exploratory actions when they went well."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import jax
import numpy as np

from ginrl.agents.compiling import compiled, draw_seed
from ginrl.agents.optimizers import Trainable
from ginrl.agents.replay import blank_transitions
from ginrl.agents.terrain.gaits import Gaits
from ginrl.agents.terrain.model import Model
from ginrl.agents.terrain.pools import Lessons
from ginrl.agents.terrain.practice import Annealed, Experience, Practice
from ginrl.config.findings import Finding
from ginrl.config.hints import NonNegative
from ginrl.config.registry import configurable
from ginrl.envs.player import Step
from ginrl.experiment.agent import Agent, Metrics, Weights, Work
from ginrl.replay import Transitions


@dataclass
class CACLAState:
    critic: Trainable
    actor: Trainable
    experience: Experience
    lessons: Lessons = field(default_factory=Lessons)


@configurable
class CACLA(Agent[CACLAState]):
    """An actor that starts from the first gait, and a critic (van Hasselt and Wiering, 2007).

    Attributes:
        epsilon: the probability of exploring. Pairs are annealed from start to end.
        base_probability: the share of that which is a random base action. The rest is noise.
        noise: its deviation, as a share of the base actions' reach.
        practice: the networks, the replay and the schedule.
    """

    action_kinds = ("continuous",)

    epsilon: Annealed = (1.0, 0.2)
    base_probability: Annealed = (1.0, 0.01)
    noise: NonNegative = 0.2
    practice: Practice = Practice()

    def start(self, rng: np.random.Generator, replay_dir: Path) -> CACLAState:
        critic, actor = self._initialise(draw_seed(rng))
        return CACLAState(critic, actor, self.practice.start(self, rng, replay_dir))

    def act(self, state: CACLAState, observation: np.ndarray) -> np.ndarray:
        experience, rng, count = state.experience, state.experience.rng, len(observation)
        chances = [
            [self.practice.annealed(x, experience)] for x in (self.epsilon, self.base_probability)
        ]
        experience.explored, prefers_base = rng.random((2, count)) < chances
        output = np.array(self._propose(self.weights(state), observation))
        output += self.noise * experience.explored[:, None] * rng.normal(size=output.shape)
        base, _ = self._gaits.draw_base(count, rng)
        is_base = experience.explored & prefers_base
        return np.where(is_base[:, None], base, self._gaits.actions(0, output))

    def observe(self, state: CACLAState, step: Step) -> Metrics | None:
        experience, memory, size = (
            state.experience,
            state.experience.memory,
            self.practice.batch_size,
        )
        rounds, metrics = self.practice.record(self, experience, step), {}
        state.lessons.pool.add(memory, experience.explored)
        for _ in range(rounds):
            batch, scaling = memory.sample(size, experience.rng).transitions, experience.scaling
            state.critic, metrics["loss"] = self._fit_critic(state.critic, scaling, batch)
            experience.critic_updates += 1
            judge = functools.partial(self._went_well, state.critic.params, scaling)
            if (ids := state.lessons.next_batch(memory, size, experience.rng, judge)) is not None:
                batch = memory.read(ids)
                outputs = self._gaits.outputs(0, batch.action)
                state.actor, metrics["actor_loss"] = self._fit_actor(
                    state.actor, scaling, batch.observation, outputs
                )
        return metrics

    def weights(self, state: CACLAState) -> Weights:
        scaling = state.experience.scaling
        return {"actor": state.actor.params, "critic": state.critic.params, "scaling": scaling}

    def policy(
        self, weights: Weights, observation: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        return self._gaits.actions(0, np.asarray(self._propose(weights, observation)))

    def adopt(self, state: CACLAState, weights: Weights) -> None:
        state.critic = self.practice.optimizer.start(weights["critic"])
        state.actor = self.practice.optimizer.start(weights["actor"])
        state.experience.adopt(weights["scaling"])

    @functools.cached_property
    def warm_up_steps(self) -> int:
        return self.practice.warm_up_steps(self)

    def gauges(self, state: CACLAState) -> Metrics:
        experience = state.experience
        return {
            "critic_updates": experience.critic_updates,
            **state.lessons.gauges(experience.memory),
        }

    def stall(self, state: CACLAState) -> str | None:
        return state.lessons.stall(state.experience.memory, self.practice.batch_size)

    def review(self, total_steps: int) -> Iterator[Finding]:
        yield from self.practice.review(self, total_steps)
        yield self.practice.pool_rule("CACLA.epsilon", max(self.epsilon), "exploratory", "raise it")

    def workload(self, state: CACLAState) -> Iterator[Work]:
        batch = blank_transitions(self.task, self.practice.batch_size)
        scaling, rate = state.experience.scaling, 1 / self.practice.update_period
        observation = self.task.blank_observations(self.num_envs)
        yield Work(self._propose, (self.weights(state), observation), 1 / self.num_envs)
        yield Work(self._went_well, (state.critic.params, scaling, batch), rate)
        # The actor's update costs about as much, and comes about half as often.
        yield Work(self._fit_critic, (state.critic, scaling, batch), 1.5 * rate)

    @functools.cached_property
    def _gaits(self) -> Gaits:
        return Gaits.of(self.task, 1)

    @functools.cached_property
    def _critic(self) -> Model:
        return self.practice.model(self.task, 1)

    @functools.cached_property
    def _actor(self) -> Model:
        return self.practice.model(self.task, *self.task.action_shape)

    def _targets(self, critic: Weights, scaling: Weights, batch: Transitions) -> jax.Array:
        following = self._critic.values(critic, scaling, batch.next_observation)
        return self.practice.targets(batch, following[:, 0])

    @compiled()
    def _initialise(self, seed: jax.Array) -> tuple[Trainable, Trainable]:
        first, second = jax.random.split(jax.random.key(seed))
        return self._critic.start(first), self._actor.start(second)

    @compiled()
    def _propose(self, weights: Weights, observation: jax.Array) -> jax.Array:
        return self._actor.actors(weights["actor"], weights["scaling"], observation)[:, 0]

    @compiled()
    def _went_well(self, critic: Weights, scaling: Weights, batch: Transitions) -> jax.Array:
        expected = self._critic.values(critic, scaling, batch.observation)[:, 0]
        return self._targets(critic, scaling, batch) > expected

    @compiled(donate="critic", learns=True)
    def _fit_critic(
        self, critic: Trainable, scaling: Weights, batch: Transitions
    ) -> tuple[Trainable, jax.Array]:
        targets = self._targets(critic.params, scaling, batch)
        return self._critic.fit_values(critic, scaling, batch, 0, targets)

    @compiled(donate="actor", learns=True)
    def _fit_actor(
        self, actor: Trainable, scaling: Weights, observation: jax.Array, outputs: jax.Array
    ) -> tuple[Trainable, jax.Array]:
        return self._actor.fit_actions(actor, scaling, observation, 0, outputs)
