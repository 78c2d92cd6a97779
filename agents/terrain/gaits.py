"""How actors' outputs become actions, and how those are varied."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ginrl.config.findings import Finding, Rule
from ginrl.envs.base import Task

MIN_REACH = 0.01  # Of an action's range. A number that all gaits share could otherwise never move.


@dataclass(frozen=True)
class Gaits:
    """Actor i plays `centres[i] + reach × output`, so that outputs of any unit weigh alike.

    Attributes:
        base_actions: [B, A].
        centres: [actors, A], the gaits in turn.
        reach: [A], the farthest that a base action goes from the first gait.
        credit: [B, actors], the chance that an actor is credited with a base action.
    """

    base_actions: np.ndarray
    centres: np.ndarray
    reach: np.ndarray
    credit: np.ndarray
    low: np.ndarray
    high: np.ndarray

    @classmethod
    def of(cls, task: Task, actors: int) -> "Gaits":
        assert task.repertoire
        gaits, base = np.array(task.repertoire.gaits, np.float32), task.repertoire.actions
        low, high = np.array([task.action_low, task.action_high], np.float32)
        reach = np.maximum(np.abs(base - gaits[0]).max(axis=0), MIN_REACH * (high - low))
        own = np.arange(actors) % len(gaits)
        related = np.array(task.repertoire.blends)[:, own] > 0
        related |= ~related.any(axis=1, keepdims=True)
        return cls(base, gaits[own], reach, related / related.sum(axis=1, keepdims=True), low, high)

    def actions(self, actor: Any, output: np.ndarray) -> np.ndarray:
        return np.clip(self.centres[actor] + self.reach * output, self.low, self.high)

    def outputs(self, actor: Any, actions: np.ndarray) -> np.ndarray:
        return (actions - self.centres[actor]) / self.reach

    def draw_base(self, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Returns random base actions, and the actor that each is credited to."""
        chosen = rng.integers(len(self.base_actions), size=count)
        return self.base_actions[chosen], draw_from(self.credit[chosen], rng)


def draw_from(chances: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Returns an index for each row of `chances`, which need not sum to 1."""
    sums = chances.cumsum(axis=1)
    return (sums <= rng.random((len(sums), 1)) * sums[:, -1:]).sum(axis=1)


def review_repertoire(task: Task) -> Iterator[Finding]:
    cause, fix = "this agent varies base gaits, and the environment has none.", "use @Terrain()."
    yield Rule("Runner.environment", task.repertoire is not None, cause, fix)
    if task.repertoire:
        size, needed = len(task.repertoire.gaits[0]), len(task.action_low)
        cause = f"its gaits have {size} numbers, and its actions {needed}."
        yield Rule("Runner.environment", size == needed, cause, "mend its Task.repertoire.")
