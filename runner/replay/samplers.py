"""Ways to pick steps from a store. They see ids, and never an observation."""

from typing import Any, Protocol

import numpy as np

from ginrl.replay.sum_tree import SumTree


class Draws(Protocol):
    """Picks ids, and hears how the learner did on them."""

    def draw(
        self, valid: range, count: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Returns `count` ids from `valid`, and the weight of each one's loss."""

    def report(self, ids: np.ndarray, losses: np.ndarray) -> None:
        """Takes the losses of an earlier draw."""

    def state_dict(self) -> dict[str, Any]: ...

    def load_state_dict(self, state: dict[str, Any]) -> None: ...


class UniformDraws:
    """Every valid step is equally likely. If `distinct`, none is drawn twice in a batch."""

    def __init__(self, distinct: bool = False) -> None:
        self._distinct = distinct

    def draw(
        self, valid: range, count: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        weights = np.ones(count, np.float32)
        if self._distinct and count <= len(valid):
            return valid.start + rng.choice(len(valid), count, replace=False), weights
        return rng.integers(valid.start, valid.stop, count), weights

    def report(self, ids: np.ndarray, losses: np.ndarray) -> None:
        pass

    def state_dict(self) -> dict[str, Any]:
        return {}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        pass


class PrioritizedDraws:
    """Draws in proportion to priority, one from each slice of the total (Schaul et al., 2016).

    A step enters with the highest priority yet seen. After an update its priority is
    `loss ** priority_exponent`, and its loss is weighted by `priority ** -importance_exponent`,
    scaled so that the batch's largest weight is 1.
    """

    TINY = 1e-10  # Keeps a step with no loss drawable, and its weight finite.

    def __init__(
        self, capacity: int, priority_exponent: float = 0.5, importance_exponent: float = 0.5
    ) -> None:
        self._capacity = capacity
        self._priority_exponent = priority_exponent
        self._importance_exponent = importance_exponent
        self._tree = SumTree(capacity)
        self._known = range(0)  # The ids that the tree holds.
        self._highest = 1.0

    def draw(
        self, valid: range, count: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        self._slide_to(valid)
        slots = self._tree.find((np.arange(count) + rng.random(count)) / count)
        weights = self._tree.leaves[slots] ** -self._importance_exponent
        return valid.start + (slots - valid.start) % self._capacity, weights / weights.max()

    def report(self, ids: np.ndarray, losses: np.ndarray) -> None:
        priorities = (np.abs(losses) + self.TINY) ** self._priority_exponent
        keep = (ids >= self._known.start) & np.isfinite(priorities)
        self._tree.set(ids[keep] % self._capacity, priorities[keep])
        self._highest = float(priorities[keep].max(initial=self._highest))

    @property
    def nbytes(self) -> int:
        return self._tree.leaves.nbytes

    def priorities(self, ids: np.ndarray) -> np.ndarray:
        """Returns the priorities of steps that were valid at the last draw."""
        return self._tree.leaves[ids % self._capacity]

    def state_dict(self) -> dict[str, Any]:
        return {
            "priorities": self._tree.leaves[: self._known.stop],
            "known": (self._known.start, self._known.stop),
            "highest": self._highest,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._tree = SumTree(self._capacity)
        self._tree.set(np.arange(len(state["priorities"])), state["priorities"])
        self._known, self._highest = range(*state["known"]), state["highest"]

    def _slide_to(self, valid: range) -> None:
        left = np.arange(self._known.start, min(valid.start, self._known.stop))
        entered = np.arange(max(valid.start, self._known.stop), valid.stop)
        # Where one slot is in both, the later assignment holds.
        weights = np.repeat([0.0, self._highest], [len(left), len(entered)])
        self._tree.set(np.concatenate([left, entered]) % self._capacity, weights)
        self._known = valid
