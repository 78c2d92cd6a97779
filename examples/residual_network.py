"""A network. It works with every agent and head, which add their own layers after `encode`."""

import flax.linen as nn

import ginrl
from ginrl.agents import Network
from ginrl.config.hints import Count


@ginrl.configurable
class Blocks(Network):
    width: Count = 64
    blocks: Count = 2

    def encode(self, x):
        x = nn.Dense(self.width)(x)
        for _ in range(self.blocks):
            x += nn.Dense(self.width)(nn.relu(nn.Dense(self.width)(nn.LayerNorm()(x))))
        return x
