"""Environments, one file a family."""

from ginrl.envs.atari import Atari
from ginrl.envs.board_games import ConnectFour, TicTacToe
from ginrl.envs.doom import TakeCover
from ginrl.envs.gym import Gym
from ginrl.envs.mario import Mario
from ginrl.envs.minatar import MinAtar
from ginrl.envs.pixels import Pixels
from ginrl.envs.terrain import Terrain

__all__ = [
    "Atari",
    "ConnectFour",
    "Gym",
    "Mario",
    "MinAtar",
    "Pixels",
    "TakeCover",
    "Terrain",
    "TicTacToe",
]
