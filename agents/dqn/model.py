"""Joins a network and a head into one Flax module."""

from collections.abc import Callable

import flax.linen as nn
import jax

from ginrl.agents.dqn.heads import Head, Returns, Role
from ginrl.agents.layers import NoisyDense
from ginrl.agents.networks import Network


class QModel(nn.Module):
    network: Network
    head: Head
    num_actions: int
    dueling: bool
    initial_noise: float | None  # None for plain dense layers.
    output_scale: float = 1.0

    @nn.compact
    def __call__(self, x: jax.Array, role: Role, key: jax.Array) -> Returns:
        def layer(width: int, scale: float = 1.0) -> nn.Module:
            if self.initial_noise is None:
                return self.network.dense(width, scale)
            return NoisyDense(width, self.initial_noise)

        def trunk(units: int, mix: Callable[[jax.Array], jax.Array] = lambda x: x) -> jax.Array:
            hidden = self.network.deepen(self.network.features(x), layer, mix)
            outputs = layer(self.num_actions * units, self.output_scale)(hidden)
            outputs = outputs.reshape(*hidden.shape[:-1], self.num_actions, units)
            if not self.dueling:
                return outputs
            value = layer(units, self.output_scale)(hidden)[..., None, :]
            return value + outputs - outputs.mean(axis=-2, keepdims=True)

        return self.head.returns(trunk, self.network.dense, role, key)
