"""PPO's pure functions. T is time, and N the environments."""

from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp

CLIP = 10.0  # Normalised observations and rewards are limited to this many deviations.


def generalized_advantages(
    rewards: jax.Array,
    values: jax.Array,
    next_values: jax.Array,
    ended: jax.Array,
    *,
    gamma: float,
    lambda_: float,
) -> jax.Array:
    """Returns advantages [T, N] (Schulman et al., 2016).

    Args:
        rewards: [T, N].
        values: [T, N], of the observations that were acted on.
        next_values: [T, N], of what followed in the same episode; 0 after a terminal state.
        ended: [T, N] bool, whether the step ended its episode in any way.
        gamma: the discount.
        lambda_: the decay of the trace.
    """
    chex.assert_equal_shape([rewards, values, next_values, ended])

    def step(later: jax.Array, now: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        error, ended = now
        advantage = error + gamma * lambda_ * jnp.where(ended, 0, later)
        return advantage, advantage

    errors = rewards + gamma * next_values - values
    return jax.lax.scan(step, jnp.zeros_like(errors[0]), (errors, ended), reverse=True)[1]


def clipped_policy_loss(log_ratio: jax.Array, advantage: jax.Array, *, epsilon: float) -> jax.Array:
    """Returns losses [B], given log(new probability / old) [B] (Schulman et al., 2017)."""
    chex.assert_equal_shape([log_ratio, advantage])
    ratio = jnp.exp(log_ratio)
    return -jnp.minimum(ratio * advantage, jnp.clip(ratio, 1 - epsilon, 1 + epsilon) * advantage)


def value_loss(
    value: jax.Array, old_value: jax.Array, target: jax.Array, *, epsilon: float | None
) -> jax.Array:
    """Returns half the squared errors [B]. Moving further than `epsilon` gains nothing."""
    chex.assert_equal_shape([value, old_value, target])
    near = value if epsilon is None else jnp.clip(value, old_value - epsilon, old_value + epsilon)
    return 0.5 * jnp.maximum((value - target) ** 2, (near - target) ** 2)


def running_returns(
    carried: jax.Array, rewards: jax.Array, ended: jax.Array, *, gamma: float
) -> tuple[jax.Array, jax.Array]:
    """Returns what to carry [N] into the next rollout, and the discounted sums so far [T, N]."""

    def step(before: jax.Array, now: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        reward, ended = now
        total = gamma * before + reward
        return jnp.where(ended, 0, total), total

    return jax.lax.scan(step, carried, (rewards, ended))


class Moments(NamedTuple):
    """A running mean and variance."""

    total: jax.Array  # How many values they are of.
    mean: jax.Array
    variance: jax.Array

    @classmethod
    def start(cls, shape: tuple[int, ...]) -> "Moments":
        return cls(jnp.zeros(()), jnp.zeros(shape), jnp.ones(shape))

    def including(self, values: jax.Array) -> "Moments":
        """Returns the moments with `values` [B, ...] added (Chan et al., 1979)."""
        total = self.total + len(values)
        share, shift = len(values) / total, values.mean(axis=0) - self.mean
        variance = (1 - share) * (self.variance + share * shift**2) + share * values.var(axis=0)
        return Moments(total, self.mean + share * shift, variance)

    def scaled(self, values: jax.Array) -> jax.Array:
        return jnp.clip(values / jnp.sqrt(self.variance + 1e-8), -CLIP, CLIP)
