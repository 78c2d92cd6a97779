"""Losses: pure functions of a predicted and a target distribution, one value for each example."""

import abc
from typing import ClassVar

import chex
import jax
import jax.numpy as jnp
import optax

from ginrl.agents.dqn.heads import Returns
from ginrl.config.hints import Positive
from ginrl.config.registry import configurable


class Loss(abc.ABC):
    """A plain function of the same two arguments will do as well."""

    head_kind: ClassVar[str | None] = None  # The kind of head that it trains, if it matters.

    @abc.abstractmethod
    def __call__(self, prediction: Returns, target: Returns) -> jax.Array:
        """Returns losses [B], given the taken actions' returns. `target` carries no gradient."""


@configurable
class MSE(Loss):
    """The squared error of the expected return."""

    head_kind = "mean"

    def __call__(self, prediction: Returns, target: Returns) -> jax.Array:
        return optax.squared_error(prediction.mean, target.mean)


@configurable
class Huber(Loss):
    """Half the squared error while it is small, and linear beyond (Mnih et al., 2015).

    Attributes:
        delta: the error at which the loss turns linear.
    """

    head_kind = "mean"

    delta: Positive = 1.0

    def __call__(self, prediction: Returns, target: Returns) -> jax.Array:
        return optax.huber_loss(prediction.mean, target.mean, delta=self.delta)


@configurable
class CrossEntropy(Loss):
    """Against the target, projected onto the prediction's atoms (Bellemare et al., 2017)."""

    head_kind = "probabilities"

    def __call__(self, prediction: Returns, target: Returns) -> jax.Array:
        assert prediction.log_probabilities is not None and target.log_probabilities is not None
        projected = project(target.atoms, jnp.exp(target.log_probabilities), prediction.atoms[0])
        return -(projected * prediction.log_probabilities).sum(axis=1)


@configurable
class QuantileHuber(Loss):
    """Quantile regression, summed over predicted quantiles (Dabney et al., 2018).

    Attributes:
        kappa: the error at which the loss turns linear.
    """

    head_kind = "quantiles"

    kappa: Positive = 1.0

    def __call__(self, prediction: Returns, target: Returns) -> jax.Array:
        assert prediction.fractions is not None
        chex.assert_rank([prediction.atoms, target.atoms], 2)
        errors = target.atoms[:, None, :] - prediction.atoms[:, :, None]
        weights = jnp.abs(prediction.fractions[:, :, None] - (errors < 0))
        losses = weights * optax.huber_loss(errors, delta=self.kappa) / self.kappa
        return losses.mean(axis=2).sum(axis=1)


def project(atoms: jax.Array, probabilities: jax.Array, support: jax.Array) -> jax.Array:
    """Returns probabilities [B, K] on `support`: each atom's is split between its two neighbours.

    Args:
        atoms: [B, J] returns. Those beyond the support go to its nearer end.
        probabilities: [B, J], of the atoms.
        support: [K] evenly spaced, rising returns.
    """
    chex.assert_equal_shape([atoms, probabilities])
    last = len(support) - 1
    positions = jnp.clip((atoms - support[0]) / (support[-1] - support[0]) * last, 0, last)
    shares = jnp.maximum(0, 1 - jnp.abs(positions[:, None, :] - jnp.arange(last + 1)[:, None]))
    return (shares * probabilities[:, None, :]).sum(axis=2)
