"""The fourth stage: an LSTM learns a mixture over each number of the next latent."""

import itertools
import math
from collections.abc import Generator
from dataclasses import dataclass
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax

from ginrl.agents.compiling import compiled, draw_seed
from ginrl.agents.layers import initial
from ginrl.agents.optimizers import Adam, Optimizer, Trainable
from ginrl.agents.world_models.vae import draw_latent
from ginrl.config.hints import Count, Positive
from ginrl.config.registry import configurable
from ginrl.experiment.agent import Metrics, Weights
from ginrl.experiment.stages import Advance
from ginrl.replay import Episodes

FORGET_BIAS = 1.0


class Carry(NamedTuple):
    cell: jax.Array
    hidden: jax.Array

    def cleared(self, first: jax.Array) -> "Carry":
        return Carry(*(jnp.where(first[..., None], 0, x) for x in self))


class Prediction(NamedTuple):
    """For each latent number, a mixture of its own: [..., K, Z]."""

    logits: jax.Array
    means: jax.Array
    log_deviations: jax.Array
    end_logit: jax.Array  # [...], that this step ends the episode.

    def log_likelihood(self, z: jax.Array) -> jax.Array:
        """Returns [..., Z]."""
        errors = (z[..., None, :] - self.means) * jnp.exp(-self.log_deviations)
        log_densities = -(errors**2 + math.log(2 * math.pi)) / 2 - self.log_deviations
        return nn.logsumexp(nn.log_softmax(self.logits, axis=-2) + log_densities, axis=-2)

    def sample(self, temperature: float, uniform: jax.Array, normal: jax.Array) -> jax.Array:
        """Returns a latent [..., Z], from two draws of that shape."""
        chances = nn.softmax(self.logits / temperature, axis=-2)
        values = self.means + jnp.exp(self.log_deviations) * temperature**0.5 * normal[..., None, :]
        z, passed = values[..., 0, :], chances[..., 0, :]
        for k in range(1, self.logits.shape[-2]):
            z, passed = (
                jnp.where(uniform >= passed, values[..., k, :], z),
                passed + chances[..., k, :],
            )
        return z


class Recurrence(nn.Module):
    latent_size: int
    command_size: int
    units: int
    mixtures: int
    predicts_end: bool

    def setup(self) -> None:
        self.from_input = nn.Dense(4 * self.units, **initial("xavier"))
        shape = (self.units, 4 * self.units)
        self.from_hidden = self.param("from_hidden", nn.initializers.xavier_uniform(), shape)
        outputs = 3 * self.mixtures * self.latent_size + self.predicts_end
        self.head = nn.Dense(outputs, **initial("xavier"))

    @nn.nowrap
    def blank(self, *batch: int) -> Carry:
        return Carry(*jnp.zeros((2, *batch, self.units)))

    def __call__(
        self, carry: Carry, z: jax.Array, command: jax.Array, first: jax.Array
    ) -> tuple[Carry, Prediction]:
        """Takes sequences [T, B, ...]. A first step starts from a blank carry."""
        kernel = self.from_hidden

        def advance(carry: Carry, step: tuple[jax.Array, jax.Array]) -> tuple[Carry, jax.Array]:
            carry = _lstm(carry.cleared(step[1]), step[0], kernel)
            return carry, carry.hidden

        carry, hidden = jax.lax.scan(advance, carry, (self._gates(z, command, first), first))
        return carry, self.predict(hidden)

    def step(self, carry: Carry, z: jax.Array, command: jax.Array, first: jax.Array) -> Carry:
        """Takes one step [..., Z]. Clearing the carry is up to the caller."""
        return _lstm(carry, self._gates(z, command, first), self.from_hidden)

    def predict(self, hidden: jax.Array) -> Prediction:
        outputs, size = self.head(hidden), 3 * self.mixtures * self.latent_size
        mixture = outputs[..., :size].reshape(*hidden.shape[:-1], 3, self.mixtures, -1)
        end_logit = outputs[..., -1] if self.predicts_end else jnp.full(hidden.shape[:-1], -jnp.inf)
        logits, means, log_deviations = jnp.unstack(mixture, axis=-3)
        return Prediction(logits, means, log_deviations, end_logit)

    def _gates(self, z: jax.Array, command: jax.Array, first: jax.Array) -> jax.Array:
        inputs = [z, command, first[..., None]] if self.predicts_end else [z, command]
        return self.from_input(jnp.concatenate(inputs, axis=-1, dtype=jnp.float32))


def _lstm(carry: Carry, gates: jax.Array, kernel: jax.Array) -> Carry:
    admit, candidate, forget, emit = jnp.split(gates + carry.hidden @ kernel, 4, axis=-1)
    cell = carry.cell * nn.sigmoid(forget + FORGET_BIAS) + nn.sigmoid(admit) * nn.tanh(candidate)
    return Carry(cell, nn.sigmoid(emit) * nn.tanh(cell))


class Series(NamedTuple):
    """T + 1 steps of B lanes, time first."""

    codes: Any  # [T + 1, B, 2, Z]
    commands: Any
    first: Any
    terminated: Any


@dataclass
class Recollection:
    learner: Trainable
    carry: Carry  # Of each lane, from the last batch.
    rng: np.random.Generator
    seed: int  # Of the shuffles.


@configurable
class MDNRNN:
    """Learns what follows a latent and an action.

    Attributes:
        units: of the LSTM.
        mixtures: the Gaussians for each latent number.
        predicts_end: it also learns when an episode ends, which a dream needs.
        end_weight: how many times an ending step counts in that loss.
        updates: how many.
        batch_size: the lanes that the joined episodes are cut into.
        sequence_length: the steps of each lane in an update. The LSTM's state carries over.
        optimizer: takes the gradient steps.
    """

    units: Count = 512
    mixtures: Count = 5
    predicts_end: bool = True
    end_weight: Positive = 10.0
    updates: Count = 24_400
    batch_size: Count = 100
    sequence_length: Count = 500
    optimizer: Optimizer = Adam(learning_rate=1e-3, eps=1e-8, max_gradient_value=1.0)

    def network(self, latent_size: int, command_size: int) -> Recurrence:
        return Recurrence(latent_size, command_size, self.units, self.mixtures, self.predicts_end)


@dataclass(frozen=True)
class MemoryTrainer:
    settings: MDNRNN
    network: Recurrence

    def start(self, rng: np.random.Generator) -> Recollection:
        learner = self._initialise(draw_seed(rng))
        carry = self.network.blank(self.settings.batch_size)
        return Recollection(learner, carry, rng, int(draw_seed(rng)))

    def work(self, state: Recollection, latents: Episodes, done: int) -> Generator[Advance]:
        lanes, length = self.settings.batch_size, self.settings.sequence_length
        for number in itertools.count(done):
            rows, first, follows = latents.joined(number, lanes, length, state.seed)
            rows, carry = rows.T, state.carry if follows else self.network.blank(lanes)
            series = Series(rows["observation"], rows["action"], first.T, rows["terminated"])
            state.learner, state.carry, metrics = self.update(
                state.learner, carry, series, draw_seed(state.rng)
            )
            yield Advance(metrics)

    def blank_series(self, length: int, lanes: int) -> Series:
        shape, network = (length + 1, lanes), self.network
        codes = np.zeros((*shape, 2, network.latent_size), np.float16)
        commands = np.zeros((*shape, network.command_size), np.float32)
        return Series(codes, commands, np.zeros(shape, bool), np.zeros(shape, bool))

    def losses(
        self, params: Weights, carry: Carry, series: Series, key: jax.Array
    ) -> tuple[jax.Array, tuple[Carry, Metrics]]:
        codes = series.codes.astype(jnp.float32)
        z = draw_latent(codes[:, :, 0], codes[:, :, 1], key)
        inputs = (z[:-1], series.commands[:-1], series.first[:-1])
        outputs: Any = self.network.apply({"params": params}, carry, *inputs)
        carry, prediction = outputs
        goes_on = ~series.first[1:]  # Nothing is known of another episode's first frame.
        surprise = -prediction.log_likelihood(z[1:]).mean(axis=-1)
        metrics = {"latent_loss": (surprise * goes_on).sum() / jnp.maximum(1, goes_on.sum())}
        if self.settings.predicts_end:
            ends = series.terminated[:-1]
            errors = optax.sigmoid_binary_cross_entropy(prediction.end_logit, ends)
            metrics["end_loss"] = (jnp.where(ends, self.settings.end_weight, 1) * errors).mean()
        loss = jnp.asarray(sum(metrics.values()))
        return loss, (carry, {"loss": loss, **metrics})

    @compiled(donate="learner", learns=True)
    def update(
        self, learner: Trainable, carry: Carry, series: Series, seed: jax.Array
    ) -> tuple[Trainable, Carry, Metrics]:
        gradient = jax.grad(self.losses, has_aux=True)
        gradients, (carry, metrics) = gradient(learner.params, carry, series, jax.random.key(seed))
        return self.settings.optimizer.step(learner, gradients), carry, metrics

    @compiled()
    def _initialise(self, seed: jax.Array) -> Trainable:
        codes, commands, first, _ = self.blank_series(0, 1)
        inputs = (self.network.blank(1), codes[:, :, 0], commands, first)
        return self.settings.optimizer.start(
            self.network.init(jax.random.key(seed), *inputs)["params"]
        )
