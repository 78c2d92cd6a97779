"""The three agents of Peng et al. (2016), which learn to vary a few base gaits."""

from ginrl.agents.terrain.cacla import CACLA
from ginrl.agents.terrain.mace import MACE
from ginrl.agents.terrain.network import TerrainNetwork
from ginrl.agents.terrain.practice import Practice
from ginrl.agents.terrain.q import GaitQ

__all__ = ["CACLA", "MACE", "GaitQ", "Practice", "TerrainNetwork"]
