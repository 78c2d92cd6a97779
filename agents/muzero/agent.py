"""MuZero: search to act, store what the search found, and train the model to predict it."""

import functools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import jax
import jax.numpy as jnp
import mctx
import numpy as np

from ginrl.agents.compiling import compiled, copy, draw_seed
from ginrl.agents.muzero import support
from ginrl.agents.muzero.games import Games, Priorities
from ginrl.agents.muzero.model import Model, unrolled_losses
from ginrl.agents.muzero.networks import Architecture, FullyConnected
from ginrl.agents.muzero.search import PUCT, Decision, Search
from ginrl.agents.muzero.targets import Targets, blank_targets
from ginrl.agents.optimizers import Adam, Optimizer, Trainable
from ginrl.agents.replay import Replay, stacking, steps_for_a_transition
from ginrl.config.findings import Finding, Rule
from ginrl.config.hints import Count, Fraction, NonNegative, Positive, Range, Whole
from ginrl.config.registry import configurable
from ginrl.envs.player import Step
from ginrl.experiment.agent import Agent, Metrics, Weights, Work

MICRO_BATCH_BYTES = 4 << 30  # A constant, so that results do not depend on the machine.


@dataclass
class MuZeroState:
    trainable: Trainable
    statistics: Weights  # Batch normalisation's.
    games: Games
    rng: np.random.Generator
    updates: int = 0
    decision: Decision | None = None  # From `act`, for the next `observe`.


@configurable
class MuZero(Agent[MuZeroState]):
    """Tree search in a learned model (Schrittwieser et al., 2020), for one player or two.

    Attributes:
        gamma: the discount.
        reward_scale_factor: multiplies rewards for learning.
        unroll_steps: the steps that the model is trained to look ahead.
        td_steps: the rewards in a value target, before it bootstraps.
        time_limit_is_terminal: nothing is worth anything after an episode is cut short, as in
            muzero-general. Otherwise targets bootstrap from its last step.
        support_size: values and rewards are classes from minus this to this, on a square-root
            scale. 10 reaches about 117, and 300 about 58,000.
        value_weight: of the value loss, beside the policy and reward losses.
        min_replay_history: the steps before the first update.
        updates_per_step: gradient steps for each environment step, over all environments.
        batch_size: the positions in a gradient step.
        micro_batch_size: the positions that pass through the network at once. If None, the
            largest divisor of `batch_size` whose activations stay within 4 GiB.
        priority_exponent: positions are drawn by this power of their value's error. 0 is uniform.
        reanalysed_per_update: stored positions whose values the network renews after each update.
        network: the layers of the model.
        search: chooses the moves.
        optimizer: takes the gradient steps.
        replay: holds the steps.
    """

    action_kinds = ("discrete", "masked", "two-player")

    gamma: Fraction = 0.997
    reward_scale_factor: Positive = 1.0
    unroll_steps: Annotated[int, Range(1, 1_000)] = 5
    td_steps: Annotated[int, Range(1, 10_000)] = 10
    time_limit_is_terminal: bool = False
    support_size: Annotated[int, Range(1, 10_000)] = 10
    value_weight: NonNegative = 0.25
    min_replay_history: Whole = 0
    updates_per_step: Positive = 0.25
    batch_size: Count = 128
    micro_batch_size: Count | None = None
    priority_exponent: Fraction = 0.5
    reanalysed_per_update: Whole = 32
    network: Architecture = FullyConnected()
    search: Search = PUCT()
    optimizer: Optimizer = Adam(learning_rate=5e-3, eps=1e-8, weight_decay=1e-4)
    replay: Replay = Replay()

    def start(self, rng: np.random.Generator, replay_dir: Path) -> MuZeroState:
        policy = ("policy", np.float32, (self.task.num_actions,))
        games = Games(
            self.replay.store(self, replay_dir, [policy]),
            np.zeros(self.replay.capacity, np.float32),
            Priorities(self.replay.capacity, self.priority_exponent),
            **stacking(self.task),
            unroll_steps=self.unroll_steps,
            td_steps=self.td_steps,
            discount=self._discount,
        )
        trainable, statistics = self._initialise(draw_seed(rng))
        return MuZeroState(trainable, statistics, games, rng)

    def act(self, state: MuZeroState, observation: np.ndarray) -> np.ndarray:
        step = state.games.store.added
        state.decision = self.decide(self.weights(state), observation, state.rng, step)
        return state.decision.action

    def observe(self, state: MuZeroState, step: Step) -> Metrics | None:
        assert state.decision is not None, "a step follows an act"
        step = step._replace(reward=self.reward_scale_factor * step.reward)
        if self.time_limit_is_terminal:
            over = step.terminated | step.truncated
            step = step._replace(terminated=over, truncated=np.zeros_like(over))
        state.games.add(step, state.decision.policy, state.decision.value)
        state.decision, metrics = None, None
        due = (state.games.store.added - self.warm_up_steps) * self.updates_per_step
        while state.updates < math.ceil(due):
            metrics = self.learn(state)
            self.reanalyse(state)
        return metrics

    def weights(self, state: MuZeroState) -> Weights:
        return {"params": state.trainable.params, "batch_stats": state.statistics}

    def policy(
        self, weights: Weights, observation: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        return self.decide(weights, observation, rng, step=None).action

    def adopt(self, state: MuZeroState, weights: Weights) -> None:
        state.trainable = self.optimizer.start(copy(weights["params"]))
        state.statistics = copy(weights["batch_stats"])

    @functools.cached_property
    def warm_up_steps(self) -> int:
        needed = steps_for_a_transition(self, self.unroll_steps + self.td_steps)
        return max(self.min_replay_history, needed - 1)

    def decide(
        self, weights: Weights, observation: np.ndarray, rng: np.random.Generator, step: int | None
    ) -> Decision:
        """Searches from stacks [B, S, ...], at this step of training or (None) in evaluation."""
        legal = self.task.legal(observation)
        chance = self.search.chance(legal, rng, step)
        return Decision(*map(np.asarray, self._search(weights, observation, legal, chance)))

    def root(self, weights: Weights, observation: jax.Array) -> mctx.RootFnOutput:
        """Returns the model's view of stacks [B, S, ...]."""
        model = self._model.bind(weights)
        state = model.represent(observation)
        value, policy = model.predict(state)
        return mctx.RootFnOutput(prior_logits=policy, value=support.decode(value), embedding=state)

    def expand(
        self, weights: Weights, state: jax.Array, action: jax.Array
    ) -> tuple[mctx.RecurrentFnOutput, jax.Array]:
        """Returns what the model expects of actions [B], and the states that they lead to."""
        model = self._model.bind(weights)
        state, reward = model.advance(state, action)
        value, policy = model.predict(state)
        output = mctx.RecurrentFnOutput(
            reward=support.decode(reward),
            discount=jnp.full(len(action), self._discount),
            prior_logits=policy,
            value=support.decode(value),
        )
        return output, state

    def learn(self, state: MuZeroState) -> Metrics:
        """Takes one gradient step. Frames are read a micro-batch at a time."""
        games, params, total = state.games, state.trainable.params, None
        ids, importance = games.priorities.draw(self.batch_size, state.rng)
        for part in _slices(self.batch_size, self.micro_batch):
            observation, targets, unrolled = games.read(ids[part], state.rng)
            share, state.statistics, errors = self._gradients(
                params, state.statistics, observation, targets, importance[part]
            )
            total = share if total is None else _add(total, share)
            games.priorities.report(unrolled, np.asarray(errors))
        assert total is not None
        gradients, metrics = total
        state.trainable = self._descend(state.trainable, gradients)
        state.updates += 1
        return metrics

    def reanalyse(self, state: MuZeroState) -> None:
        """Renews some positions' values, which targets bootstrap from, with the network's."""
        games, valid = state.games, state.games.priorities.valid
        ids = state.rng.integers(valid.start, valid.stop, self.reanalysed_per_update)
        for part in _slices(len(ids), self.micro_batch):
            values = self._values(self.weights(state), games.observations(ids[part]))
            games.set_values(ids[part], np.asarray(values))

    @functools.cached_property
    def micro_batch(self) -> int:
        """The positions that pass through the network at once."""
        if self.micro_batch_size:
            return self.micro_batch_size
        most = MICRO_BATCH_BYTES // self._model.activation_bytes(self.unroll_steps)
        sizes = range(min(most, self.batch_size), 0, -1)
        return next((size for size in sizes if self.batch_size % size == 0), 1)

    def review(self, total_steps: int) -> Iterator[Finding]:
        horizon = self.unroll_steps + self.td_steps
        yield from self.replay.review(self, horizon=horizon, min_history=self.min_replay_history)
        yield from self.network.review(self.task)
        yield from self.search.review(total_steps)
        yield Rule(
            "MuZero.micro_batch_size",
            self.batch_size % (self.micro_batch_size or 1) == 0,
            f"a batch of {self.batch_size:,} does not split into parts of this size.",
            "use a divisor of MuZero.batch_size, or None.",
        )

    def workload(self, state: MuZeroState) -> Iterator[Work]:
        weights, task, size = self.weights(state), self.task, self.micro_batch
        legal = np.ones((self.num_envs, task.num_actions), bool)
        chance = self.search.chance(legal, np.random.default_rng(0), 0)
        arguments = (weights, task.blank_observations(self.num_envs), legal, chance)
        yield Work(self._search, arguments, 1 / self.num_envs)

        observation, targets = (
            task.blank_observations(size),
            blank_targets(task, size, self.unroll_steps),
        )
        batch = (observation, targets, np.ones(size, np.float32))
        calls = self.updates_per_step * self.batch_size / size
        yield Work(self._gradients, (weights["params"], state.statistics, *batch), calls)
        if count := self.reanalysed_per_update:
            observation = observation[:count]
            calls = self.updates_per_step * count / len(observation)
            yield Work(self._values, (weights, observation), calls)

    @property
    def _discount(self) -> float:
        """With two players, what follows a move is the opponent's to gain."""
        return self.gamma if self.task.num_players == 1 else -self.gamma

    @functools.cached_property
    def _model(self) -> Model:
        return Model(self.network, self.task, self.support_size)

    @compiled()
    def _initialise(self, seed: jax.Array) -> tuple[Trainable, Weights]:
        # The default generator would take seconds longer to compile, for so many small layers.
        weights = self._model.initial_weights(jax.random.key(seed, impl="rbg"))
        return self.optimizer.start(weights["params"]), weights.get("batch_stats", {})

    @compiled()
    def _search(
        self, weights: Weights, observation: jax.Array, legal: jax.Array, chance: Any
    ) -> Decision:
        expand = functools.partial(self.expand, weights)
        return self.search(self.root(weights, observation), expand, legal, chance)

    @compiled()
    def _values(self, weights: Weights, observation: jax.Array) -> jax.Array:
        return jnp.asarray(self.root(weights, observation).value)

    @compiled()
    def _gradients(
        self,
        params: Weights,
        statistics: Weights,
        observation: jax.Array,
        targets: Targets,
        importance: jax.Array,
    ) -> tuple[tuple[Weights, Metrics], Weights, jax.Array]:
        """Returns a micro-batch's share of the gradients and metrics, the statistics after it,
        and the errors [B, K + 1] of its values."""

        def objective(params: Weights) -> tuple[jax.Array, Any]:
            logits, changed = self._model.clone(training=True).apply(
                {"params": params, "batch_stats": statistics},
                observation,
                targets.action,
                mutable="batch_stats",
            )
            parts = unrolled_losses(logits, targets)
            losses = self.value_weight * parts["value_loss"]
            losses += parts["policy_loss"] + parts["reward_loss"]
            parts["loss"] = importance * losses
            metrics = {name: part.sum() / self.batch_size for name, part in parts.items()}
            errors = support.decode(logits.value) - targets.value
            return metrics["loss"], (metrics, changed["batch_stats"], errors)

        gradients, (metrics, statistics, errors) = jax.grad(objective, has_aux=True)(params)
        return (gradients, metrics), statistics, errors

    @compiled(donate="trainable")
    def _descend(self, trainable: Trainable, gradients: Weights) -> Trainable:
        return self.optimizer.step(trainable, gradients)


@functools.partial(jax.jit, donate_argnames="total")
def _add(total: Any, share: Any) -> Any:
    return jax.tree.map(jnp.add, total, share)


def _slices(count: int, size: int) -> Iterator[slice]:
    return (slice(first, first + size) for first in range(0, count, size))
