"""The network that reads the ground ahead."""

from collections.abc import Iterator

import flax.linen as nn
import jax
import jax.numpy as jnp

from ginrl.agents.layers import Initializer, initial
from ginrl.agents.networks import Network
from ginrl.config.findings import Finding, Rule
from ginrl.config.hints import Count
from ginrl.config.registry import configurable
from ginrl.envs.base import Task


@configurable
class TerrainNetwork(Network):
    """Convolves the ground's profile, and joins the result to the rest of the observation.

    Attributes:
        num_heights: the profile's length, which must be the environment's.
        convolutions: the channels and width of each.
        profile_features: the width of the dense layer after them.
    """

    num_heights: Count = 200
    convolutions: tuple[tuple[Count, Count], ...] = ((16, 8), (32, 4), (32, 4))
    profile_features: Count = 64
    hidden: tuple[Count, ...] = (256,)
    initializer: Initializer = "caffe"

    def encode(self, x: jax.Array) -> jax.Array:
        profile, body = x[:, : self.num_heights, None], x[:, self.num_heights :]
        for channels, width in self.convolutions:
            layer = nn.Conv(channels, (width,), padding="VALID", **initial(self.initializer))
            profile = self.activate(layer(profile))
        profile = self.activate(self.dense(self.profile_features)(profile.reshape(len(x), -1)))
        return jnp.concatenate([profile, body], axis=1)

    def review(self, task: Task, binding: str) -> Iterator[Finding]:
        yield Rule(
            "TerrainNetwork.num_heights",
            self.num_heights == task.num_heights,
            f"the network reads {self.num_heights} heights, "
            f"and the environment gives {task.num_heights}.",
            f"set it to {task.num_heights}." if task.num_heights else f"set {binding} = @MLP().",
        )
        span = 1 + sum(width - 1 for _, width in self.convolutions)
        cause = f"they span {span} heights, and the network reads {self.num_heights}."
        yield Rule("TerrainNetwork.convolutions", span <= self.num_heights, cause, "narrow them.")
        cause = f"this network reads 1 frame, and the environment stacks {task.stack_size}."
        yield Rule(binding, task.stack_size == 1, cause, "set the environment's stack_size to 1.")
