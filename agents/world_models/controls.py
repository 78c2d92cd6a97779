"""From a controller's outputs in [-1, 1] to an environment's actions."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ginrl.envs.base import Task


@dataclass(frozen=True)
class Controls:
    """A command is what is stored, and what the memory is told. Arrays may be NumPy's or JAX's.

    For continuous actions, it is the action. For discrete ones, it is one number in [-1, 1], and
    the actions share that range equally.

    Attributes:
        clipped: the actions that are clipped to their bounds. The rest are stretched over theirs.
    """

    task: Task
    clipped: tuple[int, ...] = ()

    @property
    def size(self) -> int:
        return 1 if self.task.num_actions else len(self.task.action_low)

    def command(self, output: Any) -> Any:
        if self.task.num_actions:
            return output
        low, high = self.task.finite_bounds.astype(np.float32)
        is_clipped = np.isin(range(self.size), self.clipped)
        scale, middle = (high - low) / 2, (high + low) / 2
        return (output * np.where(is_clipped, 1, scale) + middle * ~is_clipped).clip(low, high)

    def action(self, command: np.ndarray) -> np.ndarray:
        if not (count := self.task.num_actions):
            return command
        return np.minimum((command[..., 0] + 1) / 2 * count, count - 1).astype(np.int32)
