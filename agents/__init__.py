"""The shipped agents, and the parts that they are assembled from."""

from ginrl.agents.dqn import DQN
from ginrl.agents.muzero import MuZero
from ginrl.agents.networks import MLP, FourierBasis, ImpalaNetwork, NatureNetwork, Network
from ginrl.agents.optimizers import SGD, Adam, Muon, Optimizer, RMSProp
from ginrl.agents.ppo import PPO
from ginrl.agents.replay import Prioritized, Replay, Sampler, Uniform
from ginrl.agents.sac import SAC
from ginrl.agents.terrain import CACLA, MACE, GaitQ
from ginrl.agents.world_models import WorldModel

__all__ = [
    "CACLA",
    "DQN",
    "MACE",
    "MLP",
    "PPO",
    "SAC",
    "SGD",
    "Adam",
    "FourierBasis",
    "GaitQ",
    "ImpalaNetwork",
    "MuZero",
    "Muon",
    "NatureNetwork",
    "Network",
    "Optimizer",
    "Prioritized",
    "RMSProp",
    "Replay",
    "Sampler",
    "Uniform",
    "WorldModel",
]
