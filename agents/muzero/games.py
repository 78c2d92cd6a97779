"""MuZero's replay: steps in the store, and their changing values and priorities beside it."""

import dataclasses
from dataclasses import dataclass
from typing import Any

import numpy as np

from ginrl.agents.muzero.targets import Targets, unroll_targets, value_targets
from ginrl.envs.player import Step
from ginrl.replay import ReplayStore, SequenceReader, Sequences
from ginrl.replay.sum_tree import SumTree

MIN_ERROR = 1e-6  # Keeps a position drawable, and its weight finite.


class Priorities:
    """Draws positions in proportion to a power of the error in their values."""

    def __init__(self, capacity: int, exponent: float) -> None:
        self._capacity, self._exponent = capacity, exponent
        self._tree = SumTree(capacity)
        self.valid = range(0)

    @property
    def nbytes(self) -> int:
        return self._tree.leaves.nbytes

    def slide_to(self, valid: range) -> np.ndarray:
        """Forgets the positions before `valid`. Returns the new ones, which need a `report`."""
        left = np.arange(self.valid.start, min(valid.start, self.valid.stop))
        entered = np.arange(max(valid.start, self.valid.stop), valid.stop)
        if left.size:
            self._tree.set(left % self._capacity, 0.0)
        self.valid = valid
        return entered

    def report(self, ids: np.ndarray, errors: np.ndarray) -> None:
        """Sets the priorities of those ids that are valid."""
        keep = (ids >= self.valid.start) & (ids < self.valid.stop) & np.isfinite(errors)
        priorities = np.maximum(np.abs(errors[keep]), MIN_ERROR) ** self._exponent
        self._tree.set(ids[keep] % self._capacity, priorities)

    def draw(self, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Returns ids, and the weights that undo the bias of the draw. The largest is 1."""
        slots = self._tree.find(rng.random(count))
        priorities, first = self._tree.leaves[slots], self.valid.start
        return first + (slots - first) % self._capacity, priorities.min() / priorities

    def state_dict(self) -> dict[str, Any]:
        valid = self.valid
        return {"priorities": self._tree.leaves[: valid.stop], "valid": (valid.start, valid.stop)}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._tree, self.valid = SumTree(self._capacity), range(*state["valid"])
        self._tree.set(np.arange(len(state["priorities"])), state["priorities"])


@dataclass
class Games:
    """A position can be drawn once the steps that its targets need have been played.

    Attributes:
        store: has a "policy" column.
        values: of each step, by id modulo the capacity: the search's, until it is reanalysed.
        discount: negative for two players.
    """

    store: ReplayStore
    values: np.ndarray
    priorities: Priorities
    stack_size: int
    unroll_steps: int
    td_steps: int
    discount: float
    repeats_first: bool = False

    def add(self, step: Step, policy: np.ndarray, value: np.ndarray) -> None:
        """Stores a step with what the search found. The gap to its return is its first priority."""
        self.set_values(self.store.added + np.arange(len(value)), value)
        frame, following = step.observation[:, -1], step.next_observation[:, -1]
        ending = (step.terminated, step.truncated)
        self.store.add(frame, step.action, step.reward, *ending, following, policy)
        entered = self.priorities.slide_to(self._reader.valid_ids(self.store))
        if entered.size:
            sequences = SequenceReader(length=self.td_steps + 1).read(self.store, entered)
            errors = self.values[entered % len(self.values)] - self._returns(sequences)[:, 0]
            self.priorities.report(entered, errors)

    def read(
        self, ids: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, Targets, np.ndarray]:
        """Returns the positions' stacks and targets, and the ids [B, K + 1] that those are for.

        An id is -1 past the end of the game.
        """
        sequences = self._reader.read(self.store, ids)
        targets = unroll_targets(sequences, self._returns(sequences), rng)
        steps = np.arange(self.unroll_steps + 1)
        unrolled = np.where(steps < sequences.moves[:, None], sequences.ids[:, steps], -1)
        return sequences.observation, targets, unrolled

    def observations(self, ids: np.ndarray) -> np.ndarray:
        return dataclasses.replace(self._reader, length=1).read(self.store, ids).observation

    def set_values(self, ids: np.ndarray, values: np.ndarray) -> None:
        self.values[ids % len(self.values)] = values

    @property
    def _reader(self) -> SequenceReader:
        length = self.unroll_steps + self.td_steps + 1
        return SequenceReader(
            stack_size=self.stack_size, repeats_first=self.repeats_first, length=length
        )

    def _returns(self, sequences: Sequences) -> np.ndarray:
        values = self.values[sequences.ids % len(self.values)]
        return value_targets(sequences, values, td_steps=self.td_steps, discount=self.discount)
