"""Films an episode as MP4 or GIF, in the environment's own colours."""

import contextlib
import math
import os
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import imageio_ffmpeg
import numpy as np

from ginrl.envs.base import Environment, Shot, Simulator
from ginrl.errors import Failed, Problem, Refused
from ginrl.results.outputs import drafting, format_of

FORMATS = ("mp4", "gif")
MP4_WIDTH = 480  # Narrower frames are enlarged by a whole factor, which keeps pixels sharp.
GIF_WIDTH = 320
GIF_RATE = 25  # Browsers slow down a GIF that is much faster.
GIF_SECONDS = 15
MAX_GIF_SECONDS = 60  # Its palette is chosen from all its frames, which wait in memory.
WIDTHS = range(16, 2049)


@dataclass(frozen=True)
class Clip:
    """What to film of an episode. Times are seconds of video.

    Attributes:
        seconds: if None, all of the episode for an MP4, and GIF_SECONDS for a GIF.
        width: in pixels. If None, one that suits the format.
    """

    path: Path
    start: float = 0.0
    seconds: float | None = None
    width: int | None = None

    def __post_init__(self) -> None:
        if not 0 <= self.start < math.inf:
            raise self.refusal(f"it cannot start at {self.start} seconds.", "use 0 or more.")
        if self.seconds is not None and not self.seconds > 0:
            raise self.refusal(f"it cannot last {self.seconds} seconds.", "use more than 0.")
        if self.is_gif and self.length > MAX_GIF_SECONDS:
            raise self.refusal(f"a GIF is limited to {MAX_GIF_SECONDS} seconds.", "write an .mp4.")
        if self.width is not None and self.width not in WIDTHS:
            fix = f"use {WIDTHS[0]} to {WIDTHS[-1]:,}."
            raise self.refusal(f"it cannot be {self.width} pixels wide.", fix)

    @property
    def is_gif(self) -> bool:
        return format_of(self.path) == "gif"

    @property
    def length(self) -> float:
        return self.seconds or (GIF_SECONDS if self.is_gif else math.inf)

    def refusal(self, cause: str, fix: str) -> Refused:
        return Refused(Problem(str(self.path), cause, fix))


@contextlib.contextmanager
def filming(environment: Environment, clip: Clip) -> Iterator[Any]:
    """Yields a stand-in for `environment`. The first episode that is started in it is filmed."""
    with drafting(clip.path) as draft:
        with _no_windows(), contextlib.closing(_Camera(clip, draft)) as camera:
            yield _FilmedEnvironment(environment, camera)
        if not camera.filmed:
            cause = f"the episode was over after {camera.seconds:.1f} seconds, before the start."
            raise clip.refusal(cause, "start the video earlier.")


@contextlib.contextmanager
def _no_windows() -> Iterator[None]:
    """Keeps Pygame, with which Gymnasium draws, from looking for a screen and speakers."""
    unset = {"SDL_VIDEODRIVER", "SDL_AUDIODRIVER"} - os.environ.keys()
    os.environ.update(dict.fromkeys(unset, "dummy"))
    try:
        yield
    finally:
        for name in unset:
            del os.environ[name]


class _Camera:
    """Streams pictures to FFmpeg."""

    def __init__(self, clip: Clip, draft: Path) -> None:
        self._clip, self._draft = clip, draft
        self._encoder: subprocess.Popen[bytes] | None = None
        self._shots = 0
        self.seconds = 0.0

    @property
    def filmed(self) -> bool:
        return self._encoder is not None

    def take(self, shot: Shot, rate: float) -> None:
        clip = self._clip
        stride = math.ceil(rate / GIF_RATE) if clip.is_gif else 1
        count, self.seconds = self._shots, self._shots / rate
        self._shots += 1
        if count % stride or not clip.start <= self.seconds < clip.start + clip.length:
            return
        picture = self._picture(shot)
        if self._encoder is None:
            self._encoder = self._open(picture, rate / stride)
        assert self._encoder.stdin
        with contextlib.suppress(OSError):  # FFmpeg has ended, and `close` says why.
            self._encoder.stdin.write(picture.data)

    def close(self) -> None:
        if self._encoder is not None:
            _, errors = self._encoder.communicate()
            if self._encoder.returncode:
                cause = errors.decode(errors="replace").strip()
                raise Failed(f"FFmpeg could not write {self._clip.path}: {cause}")

    def _picture(self, shot: Shot) -> np.ndarray:
        try:
            picture = shot()
        except Exception as error:  # Each graphics library has errors of its own.
            fix = "mend that. With no screen, MuJoCo needs MUJOCO_GL=egl or MUJOCO_GL=osmesa."
            raise self._clip.refusal(f"the environment could not draw: {error}.", fix) from error
        if picture is None or np.shape(picture)[2:] != (3,):
            fix = "give its simulator a render method that returns uint8 [H, W, 3]."
            raise self._clip.refusal("the environment draws no colour pictures.", fix)
        return np.ascontiguousarray(picture, np.uint8)

    def _open(self, picture: np.ndarray, rate: float) -> subprocess.Popen[bytes]:
        height, width, _ = picture.shape
        if self._clip.is_gif:
            wanted, codec, pixels = min(width, GIF_WIDTH), "gif", "pal8"
            then = "split[a][b];[a]palettegen[p];[b][p]paletteuse=dither=none"
        else:
            wanted, codec, pixels = width * math.ceil(MP4_WIDTH / width), "libx264", "yuv420p"
            then = "pad=ceil(iw/2)*2:ceil(ih/2)*2"  # H.264 needs even sides.
        wanted = self._clip.width or wanted
        scale = f"scale={wanted}:-1:flags={'neighbor' if wanted >= width else 'area'}"
        source = f"-f rawvideo -pix_fmt rgb24 -s {width}x{height} -r {rate} -i -"
        options = f"-loglevel error {source} -vf {scale},{then} -c:v {codec} -pix_fmt {pixels}"
        # imageio's own writer forks, which JAX's threads make unsafe.
        return subprocess.Popen(
            [imageio_ffmpeg.get_ffmpeg_exe(), *options.split(), self._draft],
            stdin=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,  # Ctrl-C is for us to handle.
        )


class _FilmedEnvironment:
    def __init__(self, environment: Environment, camera: _Camera) -> None:
        self._environment, self._cameras = environment, [camera]

    def __getattr__(self, name: str) -> Any:
        return getattr(self._environment, name)

    def for_evaluation(self) -> "_FilmedEnvironment":
        return _FilmedEnvironment(self._environment.for_evaluation(), *self._cameras)

    def make(self, seed: int) -> Any:
        if not self._cameras:
            return self._environment.make(seed)
        return _FilmedSimulator(self._environment.drawable().make(seed), self._cameras.pop())


class _FilmedSimulator:
    def __init__(self, simulator: Simulator, camera: _Camera) -> None:
        self._simulator, self._camera = simulator, camera
        self._episodes = 0

    def __getattr__(self, name: str) -> Any:
        return getattr(self._simulator, name)

    def reset(self, seed: int) -> Any:
        self._episodes += 1
        return self._filmed(self._simulator.reset(seed))

    def step(self, action: Any) -> Any:
        return self._filmed(self._simulator.step(action))

    def _filmed(self, result: Any) -> Any:
        if self._episodes == 1:
            for shot in self._simulator.shots():
                self._camera.take(shot, self._simulator.frames_per_second)
        return result
