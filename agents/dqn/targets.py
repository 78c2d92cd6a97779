"""Targets: which next actions a return is bootstrapped from, and with what bonus."""

import abc
from collections.abc import Callable
from typing import Annotated, NamedTuple

import jax
import jax.numpy as jnp

from ginrl.config.hints import Fraction, Positive, Range
from ginrl.config.registry import configurable


class Estimates(NamedTuple):
    """Q-values [B, A] for a batch of transitions. Calling one costs a pass of a network."""

    target_next: Callable[[], jax.Array]
    online_next: Callable[[], jax.Array]
    target_now: Callable[[], jax.Array]
    action: jax.Array  # [B], the action taken.


class Backup(NamedTuple):
    """The target is: reward + reward_bonus + discount × (return under policy + value_bonus)."""

    policy: jax.Array  # [B, A], probabilities of the next actions.
    reward_bonus: jax.Array | float = 0.0  # [B]
    value_bonus: jax.Array | float = 0.0  # [B]


class Target(abc.ABC):
    @abc.abstractmethod
    def __call__(self, estimates: Estimates) -> Backup:
        """Says how to bootstrap."""


@configurable
class Greedy(Target):
    """The target network chooses the next action, and values it."""

    def __call__(self, estimates: Estimates) -> Backup:
        return Backup(_best(estimates.target_next()))


@configurable
class Double(Target):
    """The online network chooses, and the target network values (van Hasselt et al., 2016)."""

    def __call__(self, estimates: Estimates) -> Backup:
        return Backup(_best(estimates.online_next()))


@configurable
class Munchausen(Target):
    """A soft backup, with the taken action's log-probability as a bonus (Vieillard et al., 2020).

    Attributes:
        tau: the temperature of the policy.
        alpha: the scale of the bonus.
        clip_value_min: the lowest value of tau × the log-probability.
    """

    tau: Positive = 0.03
    alpha: Fraction = 0.9
    clip_value_min: Annotated[float, Range(-1e9, 0)] = -1.0

    def __call__(self, estimates: Estimates) -> Backup:
        log_now = jax.nn.log_softmax(estimates.target_now() / self.tau)
        log_taken = jnp.take_along_axis(log_now, estimates.action[:, None], axis=1)[:, 0]
        log_next = jax.nn.log_softmax(estimates.target_next() / self.tau)
        return Backup(
            policy=jnp.exp(log_next),
            reward_bonus=self.alpha * jnp.maximum(self.tau * log_taken, self.clip_value_min),
            value_bonus=-self.tau * (jnp.exp(log_next) * log_next).sum(axis=1),
        )


def _best(q: jax.Array) -> jax.Array:
    return jax.nn.one_hot(q.argmax(axis=1), q.shape[1])
