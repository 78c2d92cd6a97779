"""MinAtar's miniature Atari games. MinAtar is GPL, so users install it themselves."""

from typing import Any, Literal

import numpy as np

from ginrl.config.hints import Fraction
from ginrl.config.registry import configurable
from ginrl.envs.base import Ending, Environment, Simulator, Task, Unavailable

_ZOOM = 24  # Pixels along a cell's side in a video.


@configurable
class MinAtar(Environment):
    """A game on a 10×10 grid, with a channel for each kind of object (Young and Tian, 2019).

    Attributes:
        game: its name.
        sticky_action_prob: the chance that a step repeats the last action.
        difficulty_ramping: some games speed up as they go on.
    """

    game: Literal["asterix", "breakout", "freeway", "seaquest", "space_invaders"] = "breakout"
    sticky_action_prob: Fraction = 0.1
    difficulty_ramping: bool = True

    @property
    def title(self) -> str:
        return f"MinAtar {self.game}"

    def make(self, seed: int) -> Simulator:
        try:
            import minatar
        except ImportError as error:
            fix = "run: pip install minatar (its licence is the GPL)"
            raise Unavailable("game", "it needs MinAtar, which is not installed.", fix) from error
        return _Grid(
            minatar.Environment(self.game, self.sticky_action_prob, self.difficulty_ramping)
        )


class _Grid(Simulator):
    frames_per_second = 15.0

    def __init__(self, game: Any) -> None:
        self._game = game
        self.task = Task(
            observation_shape=tuple(game.state_shape()),
            observation_dtype=np.dtype(np.uint8),
            num_actions=game.num_actions(),
        )

    def reset(self, seed: int) -> np.ndarray:
        self._game.seed(seed % 2**32)
        self._game.last_action = 0  # MinAtar would carry it over from the last episode.
        self._game.reset()
        return self._frame()

    def step(self, action: int) -> tuple[np.ndarray, float, Ending]:
        reward, over = self._game.act(int(action))
        return self._frame(), float(reward), Ending.TERMINATED if over else Ending.NONE

    def render(self) -> np.ndarray:
        from matplotlib import colormaps

        state = self._game.state()
        topmost = (state * np.arange(1, state.shape[2] + 1)).max(axis=2) / state.shape[2]
        colours = colormaps["cubehelix"](topmost, bytes=True)[..., :3]
        return colours.repeat(_ZOOM, axis=0).repeat(_ZOOM, axis=1)

    def _frame(self) -> np.ndarray:
        return self._game.state().astype(np.uint8) * 255  # Networks divide images by 255.
