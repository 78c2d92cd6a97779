"""Atari 2600 games, on the Arcade Learning Environment."""

import functools
import re
from typing import Annotated

import ale_py
import cv2
import numpy as np
from ale_py import roms

from ginrl.config.hints import Count, Invalid, Range
from ginrl.config.registry import configurable
from ginrl.envs.base import Ending, Environment, Simulator, Task
from ginrl.errors import closest

STICKY_PROBABILITY = 0.25
FRAME_LIMIT = 108_000  # Thirty minutes of play.
_TWO_PLAYERS_ONLY = ("combat", "joust", "maze_craze", "warlords")  # Loading one ends the process.
_GYM_DECORATION = re.compile(r"^ale/|(noframeskip|deterministic)?-v\d$")


@functools.cache
def rom_ids() -> dict[str, str]:
    """Returns each game's ROM id by its name: "space_invaders" for "SpaceInvaders"."""
    playable = (rom for rom in roms.get_all_rom_ids() if rom not in _TWO_PLAYERS_ONLY)
    return {rom.title().replace("_", ""): rom for rom in playable}


def game_name(spelling: str) -> str:
    """Returns "SpaceInvaders" for "space_invaders", "ALE/SpaceInvaders-v5" and the like."""
    letters = re.sub(r"[\W_]", "", _GYM_DECORATION.sub("", spelling.strip().lower()))
    match = closest(letters, rom_ids())
    if match and match.lower() == letters:
        return match
    raise Invalid(
        "there is no such Atari game.",
        f"did you mean {match!r}?" if match else "name one, such as 'Pong' or 'SpaceInvaders'.",
    )


@configurable
class Atari(Environment):
    """An Atari game, by default under the protocol of Machado et al. (2018).

    Attributes:
        game: its name, in any usual spelling.
        sticky_actions: each frame repeats the last action with probability 0.25.
        terminal_on_life_loss: the agent sees a lost life as an end. Returns are of whole games.
        max_noops: an episode starts with fewer than this many idle frames, drawn at random.
        frame_skip: the frames that an action lasts. The agent sees the maximum of the last two.
        screen_size: the side of the square frame. If None, the screen as it is.
        colour: frames are RGB, and not grey.
        action_plane: a frame gets one more channel, filled with the action that led to it.
    """

    game: Annotated[str, game_name] = "Pong"
    sticky_actions: bool = True
    terminal_on_life_loss: bool = False
    max_noops: Annotated[int, Range(0, 1000)] = 0
    frame_skip: Count = 4
    screen_size: Annotated[int, Range(8, 256)] | None = 84
    colour: bool = False
    action_plane: bool = False
    stack_size: Annotated[int, Range(1, 1024)] = 4
    clip_rewards: bool = True

    @property
    def title(self) -> str:
        return self.game

    def make(self, seed: int) -> Simulator:
        return _Console(self, seed)


class _Console(Simulator):
    """Drives the emulator directly, which is a quarter faster than going through Gymnasium."""

    def __init__(self, settings: Atari, seed: int) -> None:
        self._settings = settings
        ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)
        self._ale = ale = ale_py.ALEInterface()
        ale.setInt("random_seed", seed % 2**31)
        ale.setFloat("repeat_action_probability", STICKY_PROBABILITY * settings.sticky_actions)
        ale.loadROM(str(roms.get_rom_path(rom_ids()[game_name(settings.game)])))
        self._actions = ale.getMinimalActionSet()
        self._grab = ale.getScreenRGB if settings.colour else ale.getScreenGrayscale
        self._screens = [self._grab() for _ in range(2)]
        self._lives = 0
        self.frames_per_second = 60 / settings.frame_skip
        self.task = Task(
            observation_shape=self._frame(self._screens[0], 0).shape,
            observation_dtype=np.dtype(np.uint8),
            num_actions=len(self._actions),
            time_limit=max(1, FRAME_LIMIT // settings.frame_skip),
        )

    def reset(self, seed: int) -> np.ndarray:
        self._ale.reset_game()
        for _ in range(seed % max(1, self._settings.max_noops)):
            self._ale.act(ale_py.Action.NOOP)
            if self._ale.game_over():
                self._ale.reset_game()
        self._lives = self._ale.lives()
        self._grab(self._screens[0])
        return self._frame(self._screens[0], 0)

    def step(self, action: int) -> tuple[np.ndarray, float, Ending]:
        ale, button, (last, before) = self._ale, self._actions[action], self._screens
        reward, ending, pooled = 0, Ending.NONE, False
        for frames_left in reversed(range(self._settings.frame_skip)):
            reward += ale.act(button)
            ending = self._ending()
            if ending is not Ending.NONE:
                break
            if frames_left == 1:
                self._grab(before)
                pooled = True
        self._grab(last)
        screen = np.maximum(last, before, out=last) if pooled else last
        return self._frame(screen, action), reward, ending

    def render(self) -> np.ndarray:
        return self._ale.getScreenRGB()

    def bookmark(self) -> bytes:
        # A clone lacks the sticky action, so only one taken just before a reset restores exactly.
        return self._ale.cloneState(include_rng=True).serialize()

    def rewind(self, bookmark: bytes) -> None:
        self._ale.restoreState(ale_py.ALEState(bookmark))

    def _ending(self) -> Ending:
        if self._ale.game_over():
            return Ending.TERMINATED
        if self._settings.terminal_on_life_loss:
            before, self._lives = self._lives, self._ale.lives()
            if self._lives < before:
                return Ending.LIFE_LOST
        return Ending.NONE

    def _frame(self, screen: np.ndarray, action: int) -> np.ndarray:
        side = self._settings.screen_size
        size = (side, side) if side else screen.shape[1::-1]
        frame = cv2.resize(screen, size, interpolation=cv2.INTER_AREA)
        if not self._settings.action_plane:
            return frame
        shade = 255 * int(action) // len(self._actions)
        return np.dstack([frame, np.full(frame.shape[:2], shade, np.uint8)])
