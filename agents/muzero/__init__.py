"""MuZero: plans with a learned model of rewards, values and policies."""

from ginrl.agents.muzero.agent import MuZero
from ginrl.agents.muzero.networks import Architecture, FullyConnected, Residual
from ginrl.agents.muzero.search import PUCT, Gumbel, Search

__all__ = ["PUCT", "Architecture", "FullyConnected", "Gumbel", "MuZero", "Residual", "Search"]
