"""Any Gymnasium environment."""

import dataclasses
import warnings
from collections.abc import Callable
from typing import Annotated, Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.envs.registration import EnvSpec

from ginrl.config.hints import Invalid
from ginrl.config.registry import configurable
from ginrl.envs.base import Ending, Environment, Simulator, Task, Unavailable
from ginrl.errors import closest, install_command

_EXTRAS = {  # By the package that an environment is in.
    "gymnasium.envs.mujoco": "mujoco",
    "gymnasium.envs.box2d": "box2d",
    "ginrl.envs.terrain": "mujoco",
}


def environment_id(spelling: str) -> str:
    """Returns the registered id in any letter case; with no version, the newest one."""
    spelling = spelling.strip()
    if ":" in spelling:  # Gymnasium imports the module before the colon, which registers it.
        return spelling
    by_spelling = {}
    for spec in sorted(gymnasium.registry.values(), key=lambda spec: spec.version or 0):
        by_spelling[spec.id.lower()] = by_spelling[spec.id.lower().split("-v")[0]] = spec.id
    if spelling.lower() in by_spelling:
        return by_spelling[spelling.lower()]
    match = closest(spelling, by_spelling)
    raise Invalid(
        "Gymnasium has no such environment.",
        f"did you mean {by_spelling[match]!r}?"
        if match
        else "if a package provides it, import that package in the gin file.",
    )


@configurable
class Gym(Environment):
    """A Gymnasium environment. Box observations keep their shape; others are flattened.

    Attributes:
        name: its registered id, such as 'CartPole-v1'.
        options: keyword arguments for `gymnasium.make`.
    """

    name: Annotated[str, environment_id]
    options: dict[str, Any] | None = None

    @property
    def title(self) -> str:
        return self.name

    def make(self, seed: int) -> Simulator:
        try:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", ".*is out of date")  # Baselines need old ones.
                if _extra_for(gymnasium.registry.get(self.name)) == "mujoco":
                    route_mujoco_warnings()
                env = gymnasium.make(self.name, disable_env_checker=True, **(self.options or {}))
        except TypeError as error:
            raise Unavailable("options", f"{error}.", "see the environment's own page.") from error
        except (gymnasium.error.Error, ImportError) as error:
            raise self._missing(error) from error
        is_walker = type(env.unwrapped).__name__ == "BipedalWalker"
        return _Remade(env) if is_walker else GymSimulator(env)

    def drawable(self) -> Environment:
        options = {**(self.options or {}), "render_mode": "rgb_array"}
        return dataclasses.replace(self, options=options)

    def _missing(self, error: Exception) -> Unavailable:
        if extra := _extra_for(gymnasium.registry.get(self.name)):
            return Unavailable("name", f"it needs {extra}.", install_command(extra))
        return Unavailable("name", str(error), "install what it needs, or name another.")


class GymSimulator(Simulator):
    """Adapts a `gymnasium.Env`.

    Attributes:
        info: what its last reset or step gave.
    """

    info: dict[str, Any]

    def __init__(self, env: gymnasium.Env) -> None:
        limit, self._env = _time_limit(env), _without_time_limit(env)
        self.frames_per_second = env.metadata.get("render_fps") or self.frames_per_second
        shape, dtype, self._to_frame = _observations(env.observation_space)
        actions, self._from_action = _actions(env.action_space)
        self.task = Task(
            observation_shape=shape,
            observation_dtype=dtype,
            time_limit=limit or Task.time_limit,
            is_limit_fixed=bool(limit) and _time_limit(self._env) == limit,
            **actions,
        )

    def reset(self, seed: int) -> np.ndarray:
        observation, self.info = self._env.reset(seed=seed)
        return self._to_frame(observation)

    def step(self, action: Any) -> tuple[np.ndarray, float, Ending]:
        outcome = self._env.step(self._from_action(action))
        observation, reward, terminated, truncated, self.info = outcome
        ending = Ending.TERMINATED if terminated else Ending.TRUNCATED if truncated else Ending.NONE
        return self._to_frame(observation), float(reward), ending

    def render(self) -> Any:
        return self._env.render()

    def close(self) -> None:
        self._env.close()


class _Remade(GymSimulator):
    """BipedalWalker's physics remembers earlier episodes, so no seed alone would repeat one."""

    def reset(self, seed: int) -> np.ndarray:
        assert self._env.spec
        self._env.close()
        self._env = _without_time_limit(gymnasium.make(self._env.spec))
        return super().reset(seed)


def _time_limit(env: gymnasium.Env) -> int | None:
    return env.spec.max_episode_steps if env.spec else None


def _without_time_limit(env: gymnasium.Env) -> gymnasium.Env:
    """The runner applies the limit, so that a binding can lengthen it too.

    One that lies under other wrappers stays, since they may rely on it or count steps otherwise.
    """
    return env.env if isinstance(env, gymnasium.wrappers.TimeLimit) else env


def route_mujoco_warnings() -> None:
    """Left alone, MuJoCo writes a log file into the working directory at each warning."""
    import mujoco

    # Deprecations concern Gymnasium's model files, which users cannot mend.
    mujoco.set_mju_user_warning(
        lambda text: "deprecated" in text or warnings.warn(text, stacklevel=1)
    )


def _extra_for(spec: EnvSpec | None) -> str | None:
    entry_point = str(spec and spec.entry_point)
    return next((extra for package, extra in _EXTRAS.items() if package in entry_point), None)


def _observations(space: spaces.Space) -> tuple[tuple[int, ...], np.dtype, Callable[..., Any]]:
    if isinstance(space, spaces.Box):
        # JAX computes in 32 bits, so wider numbers would be stored for nothing.
        dtype = np.dtype(space.dtype if np.dtype(space.dtype).itemsize <= 4 else np.float32)
        return space.shape, dtype, lambda observation: np.asarray(observation, dtype)
    if not space.is_np_flattenable:
        raise Unavailable(
            "name",
            f"its observations, {space}, have no fixed size.",
            "register a wrapped copy whose observations are a Box, a Discrete, or a Dict of them.",
        )
    return (
        (spaces.flatdim(space),),
        np.dtype(np.float32),
        lambda observation: np.asarray(spaces.flatten(space, observation), np.float32),
    )


def _actions(space: spaces.Space) -> tuple[dict[str, Any], Callable[..., Any]]:
    if isinstance(space, spaces.Discrete):
        start = int(space.start)
        return {"num_actions": int(space.n)}, lambda action: start + int(action)
    if isinstance(space, spaces.Box):
        low, high, shape = space.low, space.high, space.shape
        bounds = {"action_low": low.ravel().tolist(), "action_high": high.ravel().tolist()}
        return (
            {name: tuple(values) for name, values in bounds.items()},
            lambda action: np.minimum(np.maximum(action.reshape(shape), low), high),
        )
    raise Unavailable(
        "name",
        f"its actions are {space}, and agents choose only Discrete or Box ones.",
        "register a wrapped copy with one of those.",
    )
