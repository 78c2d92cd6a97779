"""The distributions that policies draw actions from. Parameters are arrays [..., size]."""

import math
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np

_LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)


def gaussian_log_probability(noise: jax.Array, log_std: jax.Array) -> jax.Array:
    """Returns the log-density [...] of the draw `mean + exp(log_std) * noise` [..., D]."""
    return (-0.5 * noise**2 - log_std - _LOG_ROOT_TWO_PI).sum(axis=-1)


def squashed_gaussian(
    mean: jax.Array, log_std: jax.Array, noise: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """Returns the tanh [..., D] of a Gaussian draw, and its log-density [...]."""
    raw = mean + jnp.exp(log_std) * noise
    log_slope = 2 * (math.log(2) - raw - jax.nn.softplus(-2 * raw))  # log(1 - tanh²), stably.
    return jnp.tanh(raw), gaussian_log_probability(noise, log_std) - log_slope.sum(axis=-1)


@dataclass(frozen=True)
class Softmax:
    """Over discrete actions. Its parameters are logits."""

    def sample(self, logits: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return (logits + rng.gumbel(size=logits.shape)).argmax(axis=-1)

    def mode(self, logits: np.ndarray) -> np.ndarray:
        return logits.argmax(axis=-1)

    def log_probability(self, logits: jax.Array, action: jax.Array) -> jax.Array:
        return (jax.nn.log_softmax(logits) * jax.nn.one_hot(action, logits.shape[-1])).sum(axis=-1)

    def entropy(self, logits: jax.Array) -> jax.Array:
        return -(jax.nn.softmax(logits) * jax.nn.log_softmax(logits)).sum(axis=-1)


@dataclass(frozen=True)
class Gaussian:
    """Over vectors of `size`. Its parameters are the means, and then the logs of the deviations."""

    size: int

    def sample(self, parameters: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        mean, log_std = parameters[..., : self.size], parameters[..., self.size :]
        return mean + np.exp(log_std) * rng.standard_normal(mean.shape, np.float32)

    def mode(self, parameters: np.ndarray) -> np.ndarray:
        return parameters[..., : self.size]

    def log_probability(self, parameters: jax.Array, action: jax.Array) -> jax.Array:
        mean, log_std = jnp.split(parameters, 2, axis=-1)
        return gaussian_log_probability((action - mean) * jnp.exp(-log_std), log_std)

    def entropy(self, parameters: jax.Array) -> jax.Array:
        return (parameters[..., self.size :] + 0.5 + _LOG_ROOT_TWO_PI).sum(axis=-1)
