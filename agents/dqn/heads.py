"""Heads: how a network's outputs describe the return of each action."""

import abc
from collections.abc import Callable, Iterator
from typing import ClassVar, Literal, NamedTuple, Protocol

import jax
import jax.numpy as jnp

from ginrl.agents.layers import Layer
from ginrl.config.findings import Finding, Rule
from ginrl.config.hints import Count
from ginrl.config.registry import configurable

Role = Literal["choose", "predict", "bootstrap"]


class Returns(NamedTuple):
    """Distributions over K returns. The leading axes are [B, A], or [B] for chosen actions."""

    atoms: jax.Array  # [..., K]
    log_probabilities: jax.Array | None = None  # [..., K]. None: the atoms are equally likely.
    fractions: jax.Array | None = None  # [B, K], the quantile that each atom estimates.

    @property
    def mean(self) -> jax.Array:
        """The expected return: the Q-value."""
        if self.log_probabilities is None:
            return self.atoms.mean(axis=-1)
        return (self.atoms * jnp.exp(self.log_probabilities)).sum(axis=-1)

    def under(self, policy: jax.Array) -> "Returns":
        """Returns the distributions [B] when actions have the probabilities `policy` [B, A]."""
        weights, logs = policy[..., None], self.log_probabilities
        if logs is not None:
            logs = jax.nn.logsumexp(logs, axis=1, where=weights > 0, b=weights)
        return Returns((self.atoms * weights).sum(axis=1), logs, self.fractions)

    def of(self, action: jax.Array) -> "Returns":
        """Returns the distributions [B] of one action each."""
        chosen = jax.nn.one_hot(action, self.atoms.shape[1])[..., None]
        logs = None if self.log_probabilities is None else (self.log_probabilities * chosen).sum(1)
        return Returns((self.atoms * chosen).sum(axis=1), logs, self.fractions)


class Trunk(Protocol):
    """Runs the network. It returns `units` numbers for each action: [B, ..., A, units]."""

    def __call__(self, units: int, mix: Callable[[jax.Array], jax.Array] = ...) -> jax.Array: ...


class Head(abc.ABC):
    """Its methods run inside a compact Flax module."""

    kind: ClassVar[str]  # What it predicts, which a loss must be able to use.
    depends_on_role: ClassVar[bool] = False

    @abc.abstractmethod
    def returns(self, trunk: Trunk, dense: Layer, role: Role, key: jax.Array) -> Returns:
        """Returns the distributions [B, A]."""

    def review(self) -> Iterator[Finding]:
        yield from ()


@configurable
class Scalar(Head):
    """One expected return for each action."""

    kind = "mean"

    def returns(self, trunk: Trunk, dense: Layer, role: Role, key: jax.Array) -> Returns:
        return Returns(trunk(1))


@configurable
class Categorical(Head):
    """Probabilities of evenly spaced returns, as in C51 (Bellemare et al., 2017).

    Attributes:
        num_atoms: how many returns.
        vmin: the lowest. If None, -vmax.
        vmax: the highest.
    """

    kind = "probabilities"

    num_atoms: Count = 51
    vmin: float | None = None
    vmax: float = 10.0

    def returns(self, trunk: Trunk, dense: Layer, role: Role, key: jax.Array) -> Returns:
        logits = trunk(self.num_atoms)
        support = jnp.linspace(self._lowest, self.vmax, self.num_atoms)
        return Returns(jnp.broadcast_to(support, logits.shape), jax.nn.log_softmax(logits))

    def review(self) -> Iterator[Finding]:
        cause = "one atom leaves nothing to learn."
        yield Rule("Categorical.num_atoms", self.num_atoms > 1, cause, "use 2 or more.")
        cause = f"the returns would run from {self._lowest} down to {self.vmax}."
        yield Rule("Categorical.vmax", self._lowest < self.vmax, cause, "use a number above vmin.")

    @property
    def _lowest(self) -> float:
        return -self.vmax if self.vmin is None else self.vmin


@configurable
class Quantiles(Head):
    """Returns at evenly spaced quantiles, as in QR-DQN (Dabney et al., 2018).

    Attributes:
        num_atoms: how many quantiles.
    """

    kind = "quantiles"

    num_atoms: Count = 200

    def returns(self, trunk: Trunk, dense: Layer, role: Role, key: jax.Array) -> Returns:
        atoms = trunk(self.num_atoms)
        midpoints = (jnp.arange(self.num_atoms) + 0.5) / self.num_atoms
        return Returns(atoms, fractions=jnp.broadcast_to(midpoints, (len(atoms), self.num_atoms)))


@configurable
class ImplicitQuantiles(Head):
    """Returns at quantiles that are drawn at random, as in IQN (Dabney et al., 2018).

    Attributes:
        num_tau_samples: quantiles of the prediction.
        num_tau_prime_samples: quantiles of the target.
        num_quantile_samples: quantiles from which an action is chosen.
        quantile_embedding_dim: the cosines that describe a quantile to the network.
    """

    kind = "quantiles"
    depends_on_role = True

    num_tau_samples: Count = 64
    num_tau_prime_samples: Count = 64
    num_quantile_samples: Count = 32
    quantile_embedding_dim: Count = 64

    def returns(self, trunk: Trunk, dense: Layer, role: Role, key: jax.Array) -> Returns:
        count = {
            "predict": self.num_tau_samples,
            "bootstrap": self.num_tau_prime_samples,
            "choose": self.num_quantile_samples,
        }[role]

        def fractions(batch_size: int) -> jax.Array:
            return jax.random.uniform(key, (batch_size, count))

        def mix(features: jax.Array) -> jax.Array:
            frequencies = jnp.pi * jnp.arange(1, self.quantile_embedding_dim + 1)
            cosines = jnp.cos(fractions(len(features))[..., None] * frequencies)
            return features[:, None] * jax.nn.relu(dense(features.shape[-1])(cosines))

        atoms = trunk(1, mix)[..., 0].swapaxes(1, 2)
        return Returns(atoms, fractions=fractions(len(atoms)))
