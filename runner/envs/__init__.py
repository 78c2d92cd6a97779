"""Environments, one file a family."""

from ginrl.envs.atari import Atari
from ginrl.envs.gym import Gym

__all__ = ["Atari", "Gym"]
