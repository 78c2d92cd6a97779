"""CartPole that crawls or breaks in mid-run, so that a run can be caught there."""

import time
from pathlib import Path

import gymnasium
from gymnasium.envs.classic_control import CartPoleEnv

FREE_STEPS = 700  # Past the first checkpoint of tests/shrunken/dqn.gin.


class Hindered(CartPoleEnv):
    """Crawls for as long as the file `gate` exists. With no gate, it breaks."""

    def __init__(self, gate=None):
        super().__init__()
        self._gate, self._steps = gate and Path(gate), 0

    def step(self, action):
        self._steps += 1
        if self._steps > FREE_STEPS:
            if not self._gate:
                raise RuntimeError("the pole snapped")
            if self._gate.exists():
                time.sleep(0.3)
        return super().step(action)


gymnasium.register("Hindered-v0", Hindered, max_episode_steps=500)


def bindings(gate):
    """Closes the gate. The episodes are those of CartPole-v1."""
    gate.touch()
    name, options = f"{__name__}:Hindered-v0", {"gate": str(gate)}
    return [f"Gym.name = {name!r}", f"Gym.options = {options!r}"]
