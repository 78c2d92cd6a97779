"""Super Mario Bros. Its package carries proprietary ROMs, so users install it themselves."""

from typing import Annotated, Any, Literal

import numpy as np

from ginrl.config.hints import Range
from ginrl.config.registry import configurable
from ginrl.envs.base import Ending, Environment, Simulator, Task, Unavailable

Button = Literal["A", "B", "select", "start", "up", "down", "left", "right"]
_BITS = {"A": 1, "B": 2, "select": 4, "start": 8, "up": 16, "down": 32, "left": 64, "right": 128}
_FRAME_LIMIT = 12_000  # Longer than the game's own clock.
_LONGEST_STRIDE = 5  # Pixels in a frame. A longer one is a pipe or a restart.
_REWARD_BOUND = 15


@configurable
class Mario(Environment):
    """One life in one stage, frame by frame, from `gym-super-mario-bros`. Wrap it in `Pixels`.

    The reward is that of the package's version 7: progress in pixels, less the clock's ticks and
    a penalty for dying. Version 9 adds points and coins, which are left out here.

    Attributes:
        world: from 1 to 8.
        stage: from 1 to 4.
        actions: for each action, the buttons that it holds. A jumps, and B runs.
    """

    world: Annotated[int, Range(1, 8)] = 1
    stage: Annotated[int, Range(1, 4)] = 1
    actions: tuple[tuple[Button, ...], ...] = (("right",), ("right", "A"))

    @property
    def title(self) -> str:
        return f"Mario {self.world}-{self.stage}"

    def make(self, seed: int) -> Simulator:
        if not self.actions:
            raise Unavailable("actions", "there are none.", "list some, such as [['right']].")
        try:
            # Older versions, which fail on NumPy 2, lack `tasks`.
            from gym_super_mario_bros import SuperMarioBrosEnv, tasks  # noqa: F401
        except ImportError as error:
            fix = 'run: pip install "gym-super-mario-bros>=9.1" (it carries proprietary ROMs)'
            cause = "it needs gym-super-mario-bros 9.1 or later, which is not installed."
            raise Unavailable("world", cause, fix) from error
        presses = [sum(_BITS[button] for button in set(buttons)) for buttons in self.actions]
        return _Console(SuperMarioBrosEnv(target=(self.world, self.stage)), presses)


class _Console(Simulator):
    frames_per_second = 60.0

    def __init__(self, game: Any, presses: list[int]) -> None:
        self._game, self._presses = game, presses
        self._start = self._position = 0
        self.task = Task(
            observation_shape=game.observation_space.shape,
            observation_dtype=np.dtype(np.uint8),
            num_actions=len(presses),
            time_limit=_FRAME_LIMIT,
        )

    def reset(self, seed: int) -> np.ndarray:
        _, info = self._game.reset()
        self._start = self._position = info["x_pos"]
        return self.render()

    def step(self, action: int) -> tuple[np.ndarray, float, Ending]:
        _, _, over, _, info = self._game.step(self._presses[action])
        stride, self._position = info["x_pos"] - self._position, info["x_pos"]
        terms = info["reward_components"]
        reward = stride * (abs(stride) <= _LONGEST_STRIDE) + terms["time"] + terms["death"]
        reward = max(-_REWARD_BOUND, min(_REWARD_BOUND, reward))
        return self.render(), float(reward), Ending.TERMINATED if over else Ending.NONE

    def measures(self) -> dict[str, float]:
        return {"distance": self._position - self._start}

    def render(self) -> np.ndarray:
        return self._game.observation("rgb_array_contiguous")

    def close(self) -> None:
        self._game.close()
