"""Critics and actors as heads on one network, and the gradient steps that fit them."""

from dataclasses import dataclass
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax

from ginrl.agents.networks import Network
from ginrl.agents.optimizers import Optimizer, Trainable
from ginrl.envs.base import Task
from ginrl.experiment.agent import Weights
from ginrl.replay import Transitions


class Heads(nn.Module):
    """A shared network, and a small one on top of it for each of `sizes`."""

    network: Network
    width: int
    sizes: tuple[int, ...]
    output_scale: float

    @nn.compact
    def __call__(self, x: jax.Array) -> list[jax.Array]:
        network, features = self.network, self.network(x)
        return [
            network.dense(size, self.output_scale)(
                network.activate(network.dense(self.width)(features))
            )
            for size in self.sizes
        ]


@dataclass(frozen=True)
class Model:
    """Heads on scaled observations. Its methods run inside compiled code."""

    optimizer: Optimizer
    task: Task
    heads: Heads

    def start(self, key: jax.Array) -> Trainable:
        x = jnp.asarray(self.task.blank_observations(1), jnp.float32).reshape(1, -1)
        return self.optimizer.start(self.heads.init(key, x)["params"])

    def __call__(self, params: Weights, scaling: Weights, observation: jax.Array) -> Any:
        x = (observation - scaling["mean"]) * scaling["scale"]
        return self.heads.apply({"params": params}, x.reshape(len(x), -1))

    def values(self, params: Weights, scaling: Weights, observation: jax.Array) -> jax.Array:
        """Reads the first head as values."""
        return 0.5 + self(params, scaling, observation)[0] / 2

    def fit_values(
        self, learner: Trainable, scaling: Weights, batch: Transitions, which: Any, targets: Any
    ) -> tuple[Trainable, jax.Array]:
        """Moves one of each step's values towards its target. The loss is in the outputs' units."""

        def errors(params: Weights) -> jax.Array:
            values = self.values(params, scaling, batch.observation)
            return 2 * (values[jnp.arange(len(values)), which] - targets)

        return self._descend(learner, errors)

    def fit_actions(
        self, learner: Trainable, scaling: Weights, observation: Any, head: Any, outputs: Any
    ) -> tuple[Trainable, jax.Array]:
        """Moves one actor for each step towards `outputs`. The actors are the last heads."""

        def errors(params: Weights) -> jax.Array:
            return (
                self.actors(params, scaling, observation)[jnp.arange(len(outputs)), head] - outputs
            )

        return self._descend(learner, errors)

    def actors(self, params: Weights, scaling: Weights, observation: jax.Array) -> jax.Array:
        """Returns [B, actors, A], from every head but the values'."""
        heads = self(params, scaling, observation)
        return jnp.stack(heads[1:] or heads, axis=1)

    def _descend(self, learner: Trainable, errors: Any) -> tuple[Trainable, jax.Array]:
        def loss(params: Weights) -> jax.Array:
            each = optax.l2_loss(errors(params))
            return each.sum() / len(each)

        value, gradients = jax.value_and_grad(loss)(learner.params)
        return self.optimizer.step(learner, gradients), value
