"""The value-based agent: one acting step and one learning step, for every head and loss."""

import functools
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import chex
import jax
import jax.numpy as jnp
import numpy as np
import optax

from ginrl.agents.compiling import compiled, draw_seed
from ginrl.agents.dqn.augmentation import Augmentation
from ginrl.agents.dqn.exploration import Choice, EpsilonGreedy, Exploration
from ginrl.agents.dqn.heads import Head, Returns, Role, Scalar
from ginrl.agents.dqn.losses import MSE, Loss
from ginrl.agents.dqn.model import QModel
from ginrl.agents.dqn.naming import published_name
from ginrl.agents.dqn.targets import Estimates, Greedy, Target
from ginrl.agents.networks import NatureNetwork, Network, as_input
from ginrl.agents.optimizers import Adam, Optimizer, Trainable
from ginrl.agents.replay import (
    Batch,
    Memory,
    Replay,
    Sampler,
    Uniform,
    blank_transitions,
    never_comes_due,
    steps_for_a_transition,
)
from ginrl.config import names
from ginrl.config.findings import Finding, Note, Rule, Unused
from ginrl.config.hints import Count, Fraction, NonNegative, Positive, Whole
from ginrl.config.registry import configurable
from ginrl.envs.player import Step
from ginrl.experiment.agent import Agent, Metrics, Weights, Work
from ginrl.experiment.background import finished, in_background
from ginrl.replay import Transitions


class Learner(NamedTuple):
    """The networks, and the outcome of their last updates."""

    online: Trainable
    target: Weights
    losses: tuple[tuple[np.ndarray, np.ndarray], ...] = ()  # The ids and losses of each batch.
    metrics: Metrics | None = None


@dataclass
class DQNState:
    learner: Learner | Future[Learner]
    acting: Weights  # The parameters from before the updates that are under way.
    memory: Memory
    rng: np.random.Generator


@configurable
class DQN(Agent[DQNState]):
    """Q-learning from a replay, with a target network (Mnih et al., 2015).

    Periods count environment steps, over all environments. An update runs while the next period
    is played, and is acted with from that period's end.

    Attributes:
        gamma: the discount.
        update_horizon: the n of n-step returns.
        min_replay_history: the steps before the first update.
        update_period: the steps between updates.
        updates_per_period: the gradient steps that are taken each time.
        target_update_period: the steps between copies to the target network.
        batch_size: the transitions in a gradient step.
        network: from observations to features.
        head: from features to each action's return.
        dueling: predicts a state's value and the actions' advantages (Wang et al., 2016).
        noisy: makes the dense layers noisy, except in evaluation (Fortunato et al., 2018).
        initial_noise: their noise at the start, relative to their weights' bound.
        initial_output_scale: multiplies the last layer's weights at the start, if it is not noisy.
        loss: compares a predicted return with its target.
        target: how the target is bootstrapped.
        optimizer: takes the gradient steps.
        exploration: chooses actions from Q-values.
        replay: holds the steps.
        sampler: draws from them.
        augmentation: changes the images that are learned from.
    """

    action_kinds = ("discrete",)

    gamma: Fraction = 0.99
    update_horizon: Count = 1
    min_replay_history: Whole = 20_000
    update_period: Count = 4
    updates_per_period: Count = 1
    target_update_period: Count = 8_000
    batch_size: Count = 32
    network: Network = NatureNetwork()
    head: Head = Scalar()
    dueling: bool = False
    noisy: bool = False
    initial_noise: Positive = 0.1
    initial_output_scale: NonNegative = 1.0
    loss: Loss = MSE()
    target: Target = Greedy()
    optimizer: Optimizer = Adam()
    exploration: Exploration = EpsilonGreedy()
    replay: Replay = Replay()
    sampler: Sampler = Uniform()
    augmentation: Augmentation | None = None

    def start(self, rng: np.random.Generator, replay_dir: Path) -> DQNState:
        online = self._initialise(draw_seed(rng))
        memory = self.replay.open(
            self, replay_dir, self.sampler, horizon=self.update_horizon, gamma=self.gamma
        )
        return DQNState(Learner(online, online.params), online.params, memory, rng)

    def act(self, state: DQNState, observation: np.ndarray) -> np.ndarray:
        step = state.memory.store.added - self.warm_up_steps
        return self._choose(state.acting, observation, state.rng, step)

    def observe(self, state: DQNState, step: Step) -> Metrics | None:
        memory, warm_up = state.memory, self.warm_up_steps
        memory.add(step)
        updates = memory.times_due(self.update_period, warm_up) * self.updates_per_period
        copy_target = memory.times_due(self.target_update_period, warm_up) > 0
        if not (updates or copy_target):
            return None
        batches = [memory.sample(self.batch_size, state.rng) for _ in range(updates)]
        seeds = [draw_seed(state.rng) for _ in batches]
        following = in_background(self._learn, state.learner, batches, seeds, copy_target)
        learner, state.learner = finished(state.learner), following
        state.acting = learner.online.params
        for ids, losses in learner.losses:
            memory.draws.report(ids, losses)
        return learner.metrics

    def weights(self, state: DQNState) -> Weights:
        return finished(state.learner).online.params

    def policy(
        self, weights: Weights, observation: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        return self._choose(weights, observation, rng, step=None)

    def adopt(self, state: DQNState, weights: Weights) -> None:
        state.learner, state.acting = Learner(self.optimizer.start(weights), weights), weights

    @property
    def title(self) -> str:
        if type(self) is not DQN:
            return super().title
        return published_name(self.head, self.target, self.sampler)

    @functools.cached_property
    def warm_up_steps(self) -> int:
        return max(self.min_replay_history, steps_for_a_transition(self, self.update_horizon) - 1)

    def losses(
        self, params: Weights, target_params: Weights, batch: Transitions, key: jax.Array
    ) -> tuple[jax.Array, jax.Array]:
        """Returns each transition's loss [B], and the Q-value [B] of its action."""
        keys = iter(jax.random.split(key, 8))
        inputs = [as_input(self.task, x) for x in (batch.observation, batch.next_observation)]
        now, following = (
            self.augmentation(x, next(keys)) if self.augmentation else x for x in inputs
        )

        bootstrap = self._returns(target_params, following, "bootstrap", next(keys))

        def q_values(params: Weights, x: jax.Array) -> Callable[[], jax.Array]:
            fixed, key = jax.lax.stop_gradient(params), next(keys)
            return functools.cache(lambda: self._returns(fixed, x, "choose", key).mean)

        backup = self.target(
            Estimates(
                target_next=(
                    q_values(target_params, following)
                    if self.head.depends_on_role
                    else lambda: bootstrap.mean
                ),
                online_next=q_values(params, following),
                target_now=q_values(target_params, now),
                action=batch.action,
            )
        )
        future = bootstrap.under(backup.policy)
        offset = batch.reward + backup.reward_bonus + batch.discount * backup.value_bonus
        target = future._replace(atoms=offset[:, None] + batch.discount[:, None] * future.atoms)
        prediction = self._returns(params, now, "predict", next(keys)).of(batch.action)
        losses = self.loss(prediction, jax.lax.stop_gradient(target))
        chex.assert_shape(losses, batch.reward.shape)  # [B, 1] would broadcast to [B, B].
        return losses, prediction.mean

    def review(self, total_steps: int) -> Iterator[Finding]:
        yield from self.replay.review(
            self, horizon=self.update_horizon, min_history=self.min_replay_history
        )
        yield from self.network.review(self.task, "DQN.network")
        yield from self.head.review()
        if isinstance(self.loss, Loss) and self.loss.head_kind not in (None, self.head.kind):
            losses: list[Any] = names.of_kind(Loss)
            fitting = [f"@{x.name}()" for x in losses if x.target.head_kind == self.head.kind]
            cause = f"this loss does not train the {type(self.head).__name__} head."
            yield Rule("DQN.loss", False, cause, f"set DQN.loss = {' or '.join(fitting)}.")
        if self.augmentation:
            cause = "it changes images, and the observations are not images."
            yield Rule("DQN.augmentation", self.task.is_image, cause, "set it to None.")
        if self.noisy:
            yield Unused("DQN.initial_output_scale", "DQN.noisy is True")
        else:
            yield Unused("DQN.initial_noise", "DQN.noisy is False")
        for name, missed in (("update", "no update is made"), ("target_update", "it never moves")):
            period = getattr(self, f"{name}_period")
            if never_comes_due(period, self.warm_up_steps, total_steps):
                yield Note(f"DQN.{name}_period", f"the run ends before one is over, so {missed}")

    def workload(self, state: DQNState) -> Iterator[Work]:
        seed, weights = np.uint32(0), np.ones(self.batch_size, np.float32)
        batch = blank_transitions(self.task, self.batch_size)
        observation = self.task.blank_observations(self.num_envs)
        yield Work(self._q_values, (state.acting, observation, seed), 1 / self.num_envs)
        arguments = (*finished(state.learner).online, state.acting, batch, weights, seed)
        yield Work(self._update, arguments, self.updates_per_period / self.update_period)

    def _learn(
        self, learner: Learner, batches: list[Batch], seeds: list[np.uint32], copy_target: bool
    ) -> Learner:
        online, target, reports, metrics = learner.online, learner.target, [], None
        for (ids, weights, batch), seed in zip(batches, seeds, strict=True):
            online, losses, metrics = self._update(*online, target, batch, weights, seed)
            reports.append((ids, np.asarray(losses)))
        return Learner(online, online.params if copy_target else target, tuple(reports), metrics)

    def _choose(
        self, params: Weights, observation: np.ndarray, rng: np.random.Generator, step: int | None
    ) -> np.ndarray:
        q_values = self._plain_q_values if step is None and self.noisy else self._q_values
        return self.exploration(
            Choice(
                lambda: np.asarray(q_values(params, observation, draw_seed(rng))),
                len(observation),
                self.task.num_actions,
                rng,
                step,
                self.warm_up_steps,
            )
        )

    @functools.cached_property
    def _model(self) -> QModel:
        noise = self.initial_noise if self.noisy else None
        actions, scale = self.task.num_actions, self.initial_output_scale
        return QModel(self.network, self.head, actions, self.dueling, noise, scale)

    def _returns(
        self, params: Weights, x: jax.Array, role: Role, key: jax.Array, noisy: bool = True
    ) -> Returns:
        key, noise = jax.random.split(key)
        rngs = {"noise": noise} if noisy else {}
        return self._model.apply({"params": params}, x, role, key, rngs=rngs)  # type: ignore[return-value]

    @compiled()
    def _initialise(self, seed: jax.Array) -> Trainable:
        key, x = (
            jax.random.key(seed),
            as_input(self.task, jnp.array(self.task.blank_observations(1))),
        )
        return self.optimizer.start(self._model.init(key, x, "choose", key)["params"])

    @compiled()
    def _q_values(self, params: Weights, observation: jax.Array, seed: jax.Array) -> jax.Array:
        x = as_input(self.task, observation)
        return self._returns(params, x, "choose", jax.random.key(seed)).mean

    @compiled()
    def _plain_q_values(
        self, params: Weights, observation: jax.Array, seed: jax.Array
    ) -> jax.Array:
        x = as_input(self.task, observation)
        return self._returns(params, x, "choose", jax.random.key(seed), noisy=False).mean

    @compiled(donate="moments", learns=True)  # The parameters stay: they are being acted with.
    def _update(
        self,
        params: Weights,
        moments: optax.OptState,
        target_params: Weights,
        batch: Transitions,
        weights: jax.Array,
        seed: jax.Array,
    ) -> tuple[Trainable, jax.Array, Metrics]:
        def objective(params: Weights) -> tuple[jax.Array, tuple[jax.Array, jax.Array]]:
            losses, q = self.losses(params, target_params, batch, jax.random.key(seed))
            return (weights * losses).mean(), (losses, q)

        (loss, (losses, q)), gradients = jax.value_and_grad(objective, has_aux=True)(params)
        online = self.optimizer.step(Trainable(params, moments), gradients)
        return online, losses, {"loss": loss, "q_value": q.mean()}
