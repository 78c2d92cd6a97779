"""A planar quadruped that crosses generated terrain, after Peng et al. (2016)."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Annotated, Any

import gymnasium

from ginrl.config.findings import Finding, Unused
from ginrl.config.hints import Positive, Range
from ginrl.config.registry import configurable
from ginrl.envs.base import Environment, Shot, Simulator, Unavailable
from ginrl.envs.gym import GymSimulator, route_mujoco_warnings
from ginrl.envs.terrain.ground import Kind
from ginrl.errors import install_command

GYM_ID = "ginrl/Terrain-v0"
gymnasium.register(GYM_ID, f"{__name__}.track:Track", max_episode_steps=1_000)


@configurable
class Terrain(Environment):
    """A quadruped on a track of 200 m. An action sets its controller for one gait cycle.

    Attributes:
        kind: the obstacles. 'mixed' has gaps, steps and walls.
        difficulty: scales the gaps' widths, and all heights and slopes.
        num_heights: the ground's heights in an observation, every 0.1 m from 0.5 m behind.
        target_speed: in m/s. The reward is highest there.
    """

    kind: Kind = "mixed"
    difficulty: Annotated[float, Range(0, 1, open_low=True)] = 1.0
    num_heights: Annotated[int, Range(1, 200)] = 200
    target_speed: Positive = 3.0

    @property
    def title(self) -> str:
        return f"Terrain ({self.kind})"

    def make(self, seed: int) -> Simulator:
        try:
            route_mujoco_warnings()
        except ImportError as error:
            raise Unavailable("kind", "it needs mujoco.", install_command("mujoco")) from error
        env = gymnasium.make(
            GYM_ID,
            disable_env_checker=True,
            kind=self.kind,
            difficulty=self.difficulty,
            num_heights=self.num_heights,
            target_speed=self.target_speed,
        )
        return _Course(env, self.num_heights)

    def review(self) -> Iterator[Finding]:
        yield Unused("Terrain.clip_rewards", "its rewards lie between 0 and 1")
        if self.kind == "flat":
            yield Unused("Terrain.difficulty", "flat ground has no obstacles")


class _Course(GymSimulator):
    def __init__(self, env: Any, num_heights: int) -> None:
        from ginrl.envs.terrain.track import REPERTOIRE

        super().__init__(env)
        self._track = env.unwrapped
        self.task = dataclasses.replace(self.task, repertoire=REPERTOIRE, num_heights=num_heights)

    def shots(self) -> Sequence[Shot]:
        return self._track.shots()

    def measures(self) -> dict[str, float]:
        return {name: float(value) for name, value in self.info.items()}
