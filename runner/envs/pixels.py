"""The frame pipeline for any environment whose observations are pictures."""

import dataclasses
import math
from collections.abc import Iterator, Sequence
from typing import Annotated, Any

import cv2
import numpy as np

from ginrl.config.findings import Finding, Unused
from ginrl.config.hints import Count, Fraction, Range
from ginrl.config.registry import configurable
from ginrl.envs.base import Ending, Environment, Shot, Simulator, Task, Unavailable


@configurable
class Pixels(Environment):
    """Repeats each action, then crops, greys and shrinks the last frame.

    Attributes:
        source: an environment whose observations are uint8 pictures, grey or RGB.
        frame_skip: the frames that an action lasts. Their rewards are summed.
        crop: the top and bottom of what is kept, as shares of the picture's height.
        colour: frames stay RGB, and are not made grey.
        screen_size: the side of the square frame. Shrinking averages over areas.
    """

    source: Environment
    frame_skip: Count = 4
    crop: tuple[Fraction, Fraction] = (0.0, 1.0)
    colour: bool = False
    screen_size: Annotated[int, Range(8, 256)] = 84
    stack_size: Annotated[int, Range(1, 1024)] = 4

    @property
    def title(self) -> str:
        return self.source.title

    @property
    def random_episode_steps(self) -> float | None:
        frames = self.source.random_episode_steps
        return frames and frames / self.frame_skip

    def make(self, seed: int) -> Simulator:
        try:
            source = self.source.make(seed)
        except Unavailable as error:
            raise Unavailable(error.binding(self._source_name), error.cause, error.fix) from error
        try:
            return _Pipeline(self, source, self._rows(source.task))
        except Unavailable:
            source.close()
            raise

    def drawable(self) -> Environment:
        return dataclasses.replace(self, source=self.source.drawable())

    def for_evaluation(self) -> Environment:
        return dataclasses.replace(self, source=self.source.for_evaluation())

    def review(self) -> Iterator[Finding]:
        yield from self.source.review()
        for field in dataclasses.fields(Environment):
            yield Unused(f"{self._source_name}.{field.name}", f"Pixels.{field.name} sets it")

    def _rows(self, task: Task) -> slice:
        """Returns the rows to keep. Raises Unavailable if these settings do not suit the task."""
        if not task.is_image or task.observation_shape[2:] not in ((), (3,)):
            kind = f"{np.dtype(task.observation_dtype)} of shape {task.observation_shape}"
            cause = f"its observations are {kind}, not uint8 pictures, grey or RGB."
            raise Unavailable("source", cause, "bind it to Runner.environment instead.")
        if self.colour and len(task.observation_shape) == 2:
            raise Unavailable("colour", "the source's pictures are grey.", "set it to False.")
        top, bottom = (round(share * task.observation_shape[0]) for share in self.crop)
        if top >= bottom:
            raise Unavailable("crop", "it keeps no rows.", "give the top first, as in (0, 0.9).")
        return slice(top, bottom)

    @property
    def _source_name(self) -> str:
        return type(self.source).__name__


class _Pipeline(Simulator):
    def __init__(self, settings: Pixels, source: Simulator, rows: slice) -> None:
        self._settings, self._source = settings, source
        self._rows = rows
        self.frames_per_second = source.frames_per_second / settings.frame_skip
        self.task = dataclasses.replace(
            source.task,
            observation_shape=(settings.screen_size,) * 2 + (3,) * settings.colour,
            time_limit=math.ceil(source.task.time_limit / settings.frame_skip),
        )

    def reset(self, seed: int) -> np.ndarray:
        return self._frame(self._source.reset(seed))

    def step(self, action: Any) -> tuple[np.ndarray, float, Ending]:
        total = 0.0
        for _ in range(self._settings.frame_skip):
            picture, reward, ending = self._source.step(action)
            total += reward
            if ending is not Ending.NONE:
                break
        return self._frame(picture), total, ending

    def measures(self) -> dict[str, float]:
        return self._source.measures()

    def shots(self) -> Sequence[Shot]:
        return self._source.shots()[-1:]

    def bookmark(self) -> bytes:
        return self._source.bookmark()

    def rewind(self, bookmark: bytes) -> None:
        self._source.rewind(bookmark)

    def close(self) -> None:
        self._source.close()

    def _frame(self, picture: np.ndarray) -> np.ndarray:
        picture = picture[self._rows]
        if picture.ndim == 3 and not self._settings.colour:
            picture = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)
        return cv2.resize(picture, (self._settings.screen_size,) * 2, interpolation=cv2.INTER_AREA)
