"""Soft Actor-Critic."""

import functools
import math
from collections.abc import Iterator
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax

from ginrl.agents.compiling import compiled, copy, draw_seed
from ginrl.agents.distributions import squashed_gaussian
from ginrl.agents.networks import MLP, Network, as_input
from ginrl.agents.optimizers import Adam, Optimizer, Trainable
from ginrl.agents.replay import (
    Batch,
    Memory,
    Replay,
    Uniform,
    blank_transitions,
    steps_for_a_transition,
)
from ginrl.config.findings import Finding, Rule
from ginrl.config.hints import Count, Fraction, Positive, Range, Whole
from ginrl.config.registry import configurable
from ginrl.envs.player import Step
from ginrl.experiment.agent import Agent, Metrics, Weights, Work
from ginrl.experiment.background import finished, in_background
from ginrl.replay import Transitions

LOG_STD_RANGE = (-20.0, 2.0)


class Actor(nn.Module):
    """Returns the mean and the log deviation [B, D] of the action, before it is squashed."""

    network: Network
    action_size: int

    @nn.compact
    def __call__(self, x: jax.Array) -> tuple[jax.Array, jax.Array]:
        hidden = self.network(x)
        mean, log_std = jnp.split(self.network.dense(2 * self.action_size)(hidden), 2, axis=1)
        return mean, jnp.clip(log_std, *LOG_STD_RANGE)


class TwinCritics(nn.Module):
    """Returns two independent values [2, B] of actions in [-1, 1]."""

    network: Network

    @nn.compact
    def __call__(self, x: jax.Array, action: jax.Array) -> jax.Array:
        def value() -> jax.Array:
            hidden = self.network.deepen(jnp.hstack([self.network.features(x), action]))
            return self.network.dense(1)(hidden)[:, 0]

        return jnp.stack([value(), value()])


class Learner(NamedTuple):
    online: Trainable  # "actor", "critics" and "log_alpha".
    target_critics: Weights
    metrics: Metrics | None = None  # Of the last update.


@dataclass
class SACState:
    learner: Learner | Future[Learner]
    actor: Weights  # From before the updates that are under way.
    memory: Memory
    rng: np.random.Generator


@configurable
class SAC(Agent[SACState]):
    """Soft Actor-Critic, with twin critics and a learned temperature (Haarnoja et al., 2018).

    It acts at random in the warm-up, and takes its mean action in evaluation. An update runs
    while the next period is played.

    Attributes:
        gamma: the discount.
        update_horizon: the n of n-step returns.
        min_replay_history: the steps before the first update.
        update_period: the steps between updates.
        batch_size: the transitions in an update.
        reward_scale_factor: multiplies rewards for learning.
        target_smoothing_coefficient: how far the target critics move at each update.
        target_entropy: of actions scaled to [-1, 1]. If None, -0.5 for each dimension.
        initial_alpha: the temperature at the start.
        network: the form of the actor and of each critic, which share no weights.
        optimizer: of the networks and the temperature.
        replay: holds the steps.
    """

    action_kinds = ("continuous",)

    gamma: Fraction = 0.99
    update_horizon: Count = 1
    min_replay_history: Whole = 10_000
    update_period: Count = 1
    batch_size: Count = 256
    reward_scale_factor: Positive = 1.0
    target_smoothing_coefficient: Annotated[float, Range(0, 1, open_low=True)] = 0.005
    target_entropy: float | None = None
    initial_alpha: Positive = 1.0
    network: Network = MLP(hidden=(256, 256))
    optimizer: Optimizer = Adam(learning_rate=3e-4, eps=1e-8)
    replay: Replay = Replay()

    def start(self, rng: np.random.Generator, replay_dir: Path) -> SACState:
        memory = self.replay.open(
            self, replay_dir, Uniform(), horizon=self.update_horizon, gamma=self.gamma
        )
        learner = self._initialise(draw_seed(rng))
        return SACState(learner, learner.online.params["actor"], memory, rng)

    def act(self, state: SACState, observation: np.ndarray) -> np.ndarray:
        if state.memory.store.added < self.warm_up_steps:
            return self.task.random_actions(len(observation), state.rng)
        noise = state.rng.standard_normal((len(observation), *self.task.action_shape), np.float32)
        return np.asarray(self._action(state.actor, observation, noise))

    def observe(self, state: SACState, step: Step) -> Metrics | None:
        state.memory.add(step)
        updates = state.memory.times_due(self.update_period, self.warm_up_steps)
        if not updates:
            return None
        batches = [state.memory.sample(self.batch_size, state.rng) for _ in range(updates)]
        shape = (updates, 2, self.batch_size, *self.task.action_shape)
        noises = state.rng.standard_normal(shape, np.float32)
        following = in_background(self._learn, state.learner, batches, noises)
        learner, state.learner = finished(state.learner), following
        state.actor = learner.online.params["actor"]
        return learner.metrics

    def weights(self, state: SACState) -> Weights:
        return finished(state.learner).online.params

    def policy(
        self, weights: Weights, observation: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        noise = np.zeros((len(observation), *self.task.action_shape), np.float32)
        return np.asarray(self._action(weights["actor"], observation, noise))

    def adopt(self, state: SACState, weights: Weights) -> None:
        state.learner = Learner(self.optimizer.start(weights), copy(weights["critics"]))
        state.actor = weights["actor"]

    @functools.cached_property
    def warm_up_steps(self) -> int:
        return max(self.min_replay_history, steps_for_a_transition(self, self.update_horizon) - 1)

    def losses(
        self, params: Weights, target_critics: Weights, batch: Transitions, noise: jax.Array
    ) -> tuple[jax.Array, Metrics]:
        """Returns the sum of three losses, each of which trains only its own parameters.

        `noise` is standard normal [2, B, D], for the actions now and next.
        """
        now, following = (
            as_input(self.task, x) for x in (batch.observation, batch.next_observation)
        )
        fixed = jax.lax.stop_gradient(params)
        alpha = jnp.exp(fixed["log_alpha"])

        action, log_probability = self._draw(fixed["actor"], following, noise[1])
        value = self._values(target_critics, following, action).min(0) - alpha * log_probability
        target = self.reward_scale_factor * batch.reward + batch.discount * value
        taken = (batch.action - self._centre) / self._radius
        q = self._values(params["critics"], now, taken)
        critic_loss = 0.5 * ((q - target) ** 2).sum(axis=0).mean()

        action, log_probability = self._draw(params["actor"], now, noise[0])
        value = self._values(fixed["critics"], now, action).min(0) - alpha * log_probability
        actor_loss = -value.mean()

        entropy = -jax.lax.stop_gradient(log_probability).mean()
        wanted = -0.5 * action.shape[1] if self.target_entropy is None else self.target_entropy
        alpha_loss = params["log_alpha"] * (entropy - wanted)
        metrics = {
            "loss": critic_loss,
            "actor_loss": actor_loss,
            "alpha": alpha,
            "entropy": entropy,
        }
        return critic_loss + actor_loss + alpha_loss, metrics

    def review(self, total_steps: int) -> Iterator[Finding]:
        yield from self.replay.review(
            self, horizon=self.update_horizon, min_history=self.min_replay_history
        )
        yield from self.network.review(self.task, "SAC.network")
        yield Rule(
            "Runner.agent",
            all(0 < radius < math.inf for radius in self._radius),
            "SAC needs a finite range for each action, and this environment lacks one.",
            "use a config of @PPO(), or bound the environment's actions.",
        )

    def workload(self, state: SACState) -> Iterator[Work]:
        batch, acting = (blank_transitions(self.task, n) for n in (self.batch_size, self.num_envs))
        arguments = (state.actor, acting.observation, acting.action)
        yield Work(self._action, arguments, 1 / self.num_envs)
        noise = np.stack([batch.action] * 2)
        online, targets, _ = finished(state.learner)
        learning = (online.params, (online.moments, targets), batch, noise)
        yield Work(self._update, learning, 1 / self.update_period)

    def _learn(self, learner: Learner, batches: list[Batch], noises: np.ndarray) -> Learner:
        for batch, noise in zip(batches, noises, strict=True):
            (params, moments), targets, _ = learner
            learner = self._update(params, (moments, targets), batch.transitions, noise)
        return learner

    @property
    def _centre(self) -> np.ndarray:
        return np.add(self.task.action_high, self.task.action_low, dtype=np.float32) / 2

    @property
    def _radius(self) -> np.ndarray:
        return np.subtract(self.task.action_high, self.task.action_low, dtype=np.float32) / 2

    @property
    def _actor(self) -> Actor:
        return Actor(self.network, *self.task.action_shape)

    def _draw(self, actor: Weights, x: jax.Array, noise: jax.Array) -> tuple[jax.Array, jax.Array]:
        outputs: Any = self._actor.apply({"params": actor}, x)
        mean, log_std = outputs
        return squashed_gaussian(mean, log_std, noise)

    def _values(self, critics: Weights, x: jax.Array, action: jax.Array) -> Any:
        return TwinCritics(self.network).apply({"params": critics}, x, action)

    @compiled()
    def _initialise(self, seed: jax.Array) -> Learner:
        actor_key, critic_key = jax.random.split(jax.random.key(seed))
        blank = blank_transitions(self.task, 1)
        x = as_input(self.task, blank.observation)
        params = {
            "actor": self._actor.init(actor_key, x)["params"],
            "critics": TwinCritics(self.network).init(critic_key, x, blank.action)["params"],
            "log_alpha": jnp.float32(math.log(self.initial_alpha)),
        }
        return Learner(self.optimizer.start(params), copy(params["critics"]))

    @compiled()
    def _action(self, actor: Weights, observation: jax.Array, noise: jax.Array) -> jax.Array:
        action, _ = self._draw(actor, as_input(self.task, observation), noise)
        return self._centre + self._radius * action

    @compiled(donate="spent", learns=True)  # The parameters stay: they are being acted with.
    def _update(
        self, params: Weights, spent: tuple[Any, Weights], batch: Transitions, noise: jax.Array
    ) -> Learner:
        moments, targets = spent
        gradients, metrics = jax.grad(self.losses, has_aux=True)(params, targets, batch, noise)
        online = self.optimizer.step(Trainable(params, moments), gradients)
        step_size = self.target_smoothing_coefficient
        targets = optax.incremental_update(online.params["critics"], targets, step_size)
        return Learner(online, targets, metrics)
