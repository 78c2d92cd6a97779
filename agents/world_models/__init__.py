"""World Models (Ha and Schmidhuber, 2018), in five stages."""

from ginrl.agents.world_models.agent import WorldModel
from ginrl.agents.world_models.arenas import Arena, Dream, RealPlay
from ginrl.agents.world_models.collect import Collect, HeldActions, NoisyController, Wanderer
from ginrl.agents.world_models.evolve import Evolve
from ginrl.agents.world_models.memory import MDNRNN
from ginrl.agents.world_models.vae import VAE

__all__ = [
    "MDNRNN",
    "VAE",
    "Arena",
    "Collect",
    "Dream",
    "Evolve",
    "HeldActions",
    "NoisyController",
    "RealPlay",
    "Wanderer",
    "WorldModel",
]
