"""The terrain task as a Gymnasium environment."""

import functools
import math
import typing
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np

from ginrl.envs.base import Repertoire, Shot
from ginrl.envs.terrain import ground
from ginrl.envs.terrain.drawing import side_view
from ginrl.envs.terrain.quadruped import SCALES, SHOT_TICKS, STATE_SIZE, TICK, Quadruped

LOOK_BEHIND = 0.5
_SLOWING, _JUMPING = (0, 1 / 3, 2 / 3, 1), (0.25, 0.5, 0.75, 1)
REPERTOIRE = Repertoire(
    gaits=tuple(map(tuple, np.loadtxt(Path(__file__).with_name("gaits.csv"), delimiter=","))),
    blends=(*((1 - x, x, 0) for x in _SLOWING), *((1 - x, 0, x) for x in _JUMPING)),
)


class Track(gymnasium.Env):
    """One step is one gait cycle. docs/terrain.md describes the task, and `Terrain` the options."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": round(1 / (SHOT_TICKS * TICK))}  # noqa: RUF012

    def __init__(
        self,
        kind: ground.Kind = "mixed",
        difficulty: float = 1.0,
        num_heights: int = 200,
        target_speed: float = 3.0,
        render_mode: str | None = None,
    ) -> None:
        if kind not in typing.get_args(ground.Kind):
            raise ValueError(f"kind is {kind!r}, and not one of {typing.get_args(ground.Kind)}")
        self._kind, self._difficulty, self._target_speed = kind, difficulty, target_speed
        self._offsets = np.arange(num_heights) * ground.SPACING - LOOK_BEHIND
        self._body = Quadruped()
        self.render_mode = render_mode
        self.action_space = gymnasium.spaces.Box(-1, 1, SCALES.shape)
        self.observation_space = gymnasium.spaces.Box(-1e3, 1e3, (num_heights + STATE_SIZE,))

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """A random base action comes first, so that episodes start in different strides."""
        super().reset(seed=seed)
        self._body.reset(ground.generate(self._kind, self._difficulty, self.np_random))
        self._distance = self._body.cycle(self.np_random.choice(REPERTOIRE.actions)).metres
        return self._observation(), {"distance": self._distance}

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        cycle = self._body.cycle(np.clip(action, -1, 1))
        self._distance += cycle.metres
        pace = math.exp(-0.5 * (self._target_speed - cycle.metres / cycle.seconds) ** 2)
        reward = 0.0 if cycle.fell else 0.8 * pace + 0.2 / (1 + 10 * cycle.stumbling)
        has_arrived = self._distance >= ground.LENGTH and not cycle.fell
        info = {"distance": self._distance, "unstable": cycle.unstable}
        return self._observation(), reward, cycle.fell, has_arrived, info

    def render(self) -> Any:
        return side_view(self._body, self._body.data.qpos) if self.render_mode else None

    def shots(self) -> list[Shot]:
        """Returns what draws each picture of the last cycle."""
        return [functools.partial(side_view, self._body, pose) for pose in self._body.poses]

    def _observation(self) -> np.ndarray:
        x, terrain = self._body.x, self._body.ground
        heights = terrain.height_at(x + self._offsets) - terrain.level_at(x)
        return np.concatenate([heights, self._body.state()], dtype=np.float32).clip(-1e3, 1e3)
