"""Doom's TakeCover scenario, on ViZDoom."""

import contextlib
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import psutil

from ginrl.config.hints import Range
from ginrl.config.registry import configurable
from ginrl.envs.base import Ending, Environment, Simulator, Task, Unavailable
from ginrl.errors import install_command

TIC_LIMIT = 2_100
_BUTTONS = ([1, 0], [0, 0], [0, 1])
# The engine is a process of its own, which outlives a killed run. This waits for the end of its
# input, however that comes, and then clears the engine away with its files.
_JANITOR = """
import contextlib, glob, os, shutil, signal, sys
if hasattr(os, "fork") and os.fork():
    sys.exit()  # As no one's child, it survives the killing of a whole tree of processes.
for number in (signal.SIGINT, signal.SIGTERM):
    signal.signal(number, signal.SIG_IGN)
folder, pid, instance = sys.argv[1:]
if not sys.stdin.read():
    with contextlib.suppress(OSError):
        os.kill(int(pid), 9)
    for path in glob.glob(f"/dev/shm/ViZDoom*{instance}"):
        os.unlink(path)
shutil.rmtree(folder, ignore_errors=True)
"""


@configurable
class TakeCover(Environment):
    """Dodge fireballs by going left (0), staying (1) or going right (2). Wrap it in `Pixels`.

    A step is one tic, and earns 1. An episode lasts at most 2,100.

    Attributes:
        skill: Doom's difficulty. At 4, random play lasts about as long as in the World Models
            paper. At 5 it lasts less than half as long.
        resolution: of the screen.
    """

    skill: Annotated[int, Range(1, 5)] = 4
    resolution: Literal["160x120", "320x240", "640x480"] = "640x480"

    @property
    def title(self) -> str:
        return "Doom TakeCover"

    @property
    def random_episode_steps(self) -> float:
        return 300 if self.skill < 5 else 100

    def make(self, seed: int) -> Simulator:
        try:
            import vizdoom
        except ImportError as error:
            raise Unavailable("skill", "it needs vizdoom.", install_command("doom")) from error
        game = vizdoom.DoomGame()
        game.load_config(str(Path(vizdoom.scenarios_path, "take_cover.cfg")))
        game.set_doom_skill(self.skill)
        game.set_window_visible(False)
        game.set_screen_format(vizdoom.ScreenFormat.RGB24)
        game.set_screen_resolution(
            getattr(vizdoom.ScreenResolution, f"RES_{self.resolution.upper()}")
        )
        return _Engine(game)


class _Engine(Simulator):
    frames_per_second = 35.0

    def __init__(self, game: Any) -> None:
        self._game, folder = game, tempfile.mkdtemp(prefix="ginrl-doom-")
        with contextlib.chdir(folder), _signals_blocked():  # It writes where it is started.
            game.init()
        instance = game.get_instance_id()
        (engine,) = (p for p in psutil.Process().children() if instance in _arguments(p))
        command = [sys.executable, "-IS", "-c", _JANITOR, folder, str(engine.pid), instance]
        self._janitor = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True
        )
        self._screen = game.get_state().screen_buffer
        self.task = Task(
            observation_shape=self._screen.shape,
            observation_dtype=np.dtype(np.uint8),
            num_actions=len(_BUTTONS),
            time_limit=TIC_LIMIT,
        )

    def reset(self, seed: int) -> np.ndarray:
        self._game.set_seed(seed)
        self._game.new_episode()
        self._screen = self._game.get_state().screen_buffer
        return self._screen

    def step(self, action: int) -> tuple[np.ndarray, float, Ending]:
        reward = self._game.make_action(_BUTTONS[action])
        if self._game.is_episode_finished():  # It draws no last frame.
            return self._screen, reward, Ending.TERMINATED
        self._screen = self._game.get_state().screen_buffer
        return self._screen, reward, Ending.NONE

    def render(self) -> np.ndarray:
        return self._screen

    def close(self) -> None:
        if self._janitor.stdin and not self._janitor.stdin.closed:
            self._game.close()
            self._janitor.communicate(b"closed")  # Its output closes when it is done.


def _arguments(process: psutil.Process) -> list[str]:
    try:
        return process.cmdline()
    except psutil.Error:  # It has just ended.
        return []


@contextlib.contextmanager
def _signals_blocked() -> Iterator[None]:
    """The engine inherits this, so Ctrl-C leaves it running while the run saves."""
    if sys.platform == "win32":
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
