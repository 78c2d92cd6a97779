"""Environments, one file a family."""

from ginrl.envs.atari import Atari
from ginrl.envs.board_games import ConnectFour, TicTacToe
from ginrl.envs.gym import Gym
from ginrl.envs.minatar import MinAtar

__all__ = ["Atari", "ConnectFour", "Gym", "MinAtar", "TicTacToe"]
