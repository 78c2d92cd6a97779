"""The second and third stages: a variational autoencoder is trained, and encodes every frame."""

import functools
import itertools
from collections.abc import Generator
from dataclasses import dataclass
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from ginrl.agents.compiling import compiled, draw_seed
from ginrl.agents.layers import initial
from ginrl.agents.optimizers import Adam, Optimizer, Trainable
from ginrl.agents.world_models.strided import Convolution, Deconvolution
from ginrl.config.hints import Count, NonNegative
from ginrl.config.registry import configurable
from ginrl.experiment.agent import Metrics, Weights
from ginrl.experiment.stages import Advance
from ginrl.replay import Episodes

SIDE = 64
ENCODE_BATCH = 32


class Autoencoder(nn.Module):
    channels: tuple[int, ...]
    latent_size: int
    frame_shape: tuple[int, ...]

    def setup(self) -> None:
        *widths, widest = self.channels
        self.down = [Convolution(width, 4) for width in self.channels]
        self.heads = [nn.Dense(self.latent_size, **initial("xavier")) for _ in range(2)]
        self.widen = nn.Dense(4 * widest, **initial("xavier"))
        colours = np.prod(self.frame_shape[2:], dtype=int)
        self.up = list(map(Deconvolution, [*widths[::-1], colours], (5, 5, 6, 6)))

    def encode(self, frames: jax.Array) -> tuple[jax.Array, jax.Array]:
        """Returns the means and the log variances [B, Z] of uint8 frames."""
        x = frames.reshape(len(frames), SIDE, SIDE, -1) / 255
        for layer in self.down:
            x = nn.relu(layer(x))
        mean, log_variance = (head(x.reshape(len(x), -1)) for head in self.heads)
        return mean, log_variance

    def decode(self, z: jax.Array) -> jax.Array:
        """Returns frames in [0, 1]."""
        x = self.widen(z)[:, None, None]
        for layer in self.up[:-1]:
            x = nn.relu(layer(x))
        return nn.sigmoid(self.up[-1](x)).reshape(len(z), *self.frame_shape)

    def __call__(self, frames: jax.Array, key: jax.Array) -> tuple[jax.Array, jax.Array]:
        """Returns each frame's summed squared error, and its KL divergence."""
        mean, log_variance = self.encode(frames)
        errors = jnp.square(self.decode(draw_latent(mean, log_variance, key)) - frames / 255)
        divergence = (mean**2 + jnp.exp(log_variance) - log_variance - 1).sum(axis=1) / 2
        return errors.reshape(len(frames), -1).sum(axis=1), divergence


def draw_latent(mean: jax.Array, log_variance: jax.Array, key: jax.Array) -> jax.Array:
    return mean + jnp.exp(log_variance / 2) * jax.random.normal(key, mean.shape)


@dataclass
class Vision:
    learner: Trainable
    rng: np.random.Generator
    seed: int  # Of the shuffles.


@configurable
class VAE:
    """Learns to turn a 64×64 frame into a few numbers, and back.

    Attributes:
        latent_size: those numbers.
        channels: of the encoder's four convolutions. The decoder mirrors them.
        kl_floor: nats for each latent number. A frame's total KL below this costs nothing.
        updates: how many.
        batch_size: the frames in each.
        optimizer: takes the gradient steps.
    """

    latent_size: Count = 64
    channels: tuple[Count, Count, Count, Count] = (32, 64, 128, 256)
    kl_floor: NonNegative = 0.5
    updates: Count = 300_000
    batch_size: Count = 100
    optimizer: Optimizer = Adam(learning_rate=1e-4, eps=1e-8)

    def network(self, frame_shape: tuple[int, ...]) -> Autoencoder:
        return Autoencoder(self.channels, self.latent_size, frame_shape)


@dataclass(frozen=True)
class VisionTrainer:
    settings: VAE
    network: Autoencoder

    def start(self, rng: np.random.Generator) -> Vision:
        return Vision(self._initialise(draw_seed(rng)), rng, int(draw_seed(rng)))

    def work(self, state: Vision, frames: Episodes, done: int) -> Generator[Advance]:
        for number in itertools.count(done):
            batch = frames.shuffled(number, self.settings.batch_size, state.seed)["observation"]
            state.learner, metrics = self.update(state.learner, batch, draw_seed(state.rng))
            yield Advance(metrics)

    def encode_all(
        self, params: Weights, frames: Episodes, latents: Episodes
    ) -> Generator[Advance]:
        """Encodes an episode at each step. Episodes that were not stored take an empty one."""
        for index in range(len(latents), len(frames)):
            rows = frames.episode(index)
            codes = self.encode(params, rows["observation"])
            latents.add(codes, rows["action"], rows["reward"], rows["terminated"][-1])
            yield Advance()
        yield from itertools.repeat(Advance())

    def encode(self, params: Weights, frames: np.ndarray) -> np.ndarray:
        """Returns each frame's mean and log variance: [B, 2, Z]."""
        return _in_batches(functools.partial(self.encode_batch, params), frames)

    def decode(self, params: Weights, z: np.ndarray) -> np.ndarray:
        """Returns uint8 frames."""
        return _in_batches(functools.partial(self._decode_batch, params), np.asarray(z, np.float32))

    def losses(self, params: Weights, frames: jax.Array, key: jax.Array) -> tuple[Any, Metrics]:
        outputs: Any = self.network.apply({"params": params}, frames, key)
        error, divergence = outputs
        floor = self.settings.kl_floor * self.settings.latent_size
        loss = (error + jnp.maximum(divergence, floor)).mean()
        return loss, {
            "loss": loss,
            "reconstruction_loss": error.mean(),
            "divergence": divergence.mean(),
        }

    @compiled(donate="learner", learns=True)
    def update(
        self, learner: Trainable, frames: jax.Array, seed: jax.Array
    ) -> tuple[Trainable, Metrics]:
        gradient = jax.grad(self.losses, has_aux=True)
        gradients, metrics = gradient(learner.params, frames, jax.random.key(seed))
        return self.settings.optimizer.step(learner, gradients), metrics

    @compiled()
    def encode_batch(self, params: Weights, frames: jax.Array) -> jax.Array:
        code: Any = self.network.apply({"params": params}, frames, method="encode")
        return jnp.stack(code, axis=1)

    @compiled()
    def _decode_batch(self, params: Weights, z: jax.Array) -> jax.Array:
        frames: Any = self.network.apply({"params": params}, z, method="decode")
        return (255 * frames).round().astype(jnp.uint8)

    @compiled()
    def _initialise(self, seed: jax.Array) -> Trainable:
        key, frames = jax.random.key(seed), jnp.zeros((1, *self.network.frame_shape))
        return self.settings.optimizer.start(self.network.init(key, frames, key)["params"])


def _in_batches(function: Any, items: np.ndarray) -> np.ndarray:
    """Pads the last batch, so that one compiled shape serves every length."""
    padded = np.resize(items, (len(items) + -len(items) % ENCODE_BATCH, *items.shape[1:]))
    batches = np.split(padded, len(padded) // ENCODE_BATCH)
    return np.concatenate([function(batch) for batch in batches])[: len(items)]
