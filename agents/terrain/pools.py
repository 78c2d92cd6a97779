"""Subsets of the replay to draw from. Steps leave them as they leave the ring."""

import bisect
from array import array
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ginrl.agents.replay import Memory
from ginrl.replay import Transitions

PATIENCE = 500  # Rounds without an actor's update, after which it counts as stalled.


class Pool:
    """The ids of some steps, in order."""

    def __init__(self) -> None:
        self._ids = array("q")

    def add(self, memory: Memory, members: np.ndarray) -> None:
        """Takes those of the newest steps that `members` marks."""
        self._ids.extend((memory.store.added - len(members) + members.nonzero()[0]).tolist())
        if 2 * (gone := bisect.bisect_left(self._ids, memory.store.oldest)) > len(self._ids):
            del self._ids[:gone]

    def size(self, memory: Memory) -> int:
        return len(self._readable(memory))

    def draw(self, memory: Memory, count: int, rng: np.random.Generator) -> np.ndarray | None:
        """Returns `count` ids, or None if the pool has fewer."""
        places = self._readable(memory)
        if len(places) < count:
            return None
        return np.array([self._ids[i] for i in rng.integers(places.start, places.stop, count)])

    def shortage(self, memory: Memory, count: int, kind: str) -> str | None:
        size = self.size(memory)
        return (
            f"the replay holds {size} {kind} steps, and a batch is {count}"
            if size < count
            else None
        )

    def state_dict(self) -> dict[str, Any]:
        return {"ids": np.array(self._ids)}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._ids = array("q", state["ids"].tobytes())

    def _readable(self, memory: Memory) -> range:
        valid = memory.reader.valid_ids(memory.store)
        return range(*(bisect.bisect_left(self._ids, end) for end in (valid.start, valid.stop)))


@dataclass
class Lessons:
    """An actor learns only from exploratory steps that went better than the critic expected.

    Attributes:
        pool: the exploratory steps.
        queue: good ones that wait until they make a batch.
        batches: how many have been handed out.
        idle_rounds: since the last of them.
    """

    pool: Pool = field(default_factory=Pool)
    queue: list[int] = field(default_factory=list)
    batches: int = 0
    idle_rounds: int = 0

    def next_batch(
        self,
        memory: Memory,
        count: int,
        rng: np.random.Generator,
        went_well: Callable[[Transitions], Any],
    ) -> np.ndarray | None:
        """Judges `count` more steps. Returns the ids of a batch, if one is then ready."""
        first = memory.reader.valid_ids(memory.store).start
        self.queue = [step for step in self.queue if step >= first]
        self.idle_rounds += 1
        if (ids := self.pool.draw(memory, count, rng)) is not None:
            good = ids[np.asarray(went_well(memory.read(ids)))]
            self.queue = list(dict.fromkeys([*self.queue, *good.tolist()]))
        if len(self.queue) < count:
            return None
        batch, self.queue = self.queue[:count], self.queue[count:]
        self.batches, self.idle_rounds = self.batches + 1, 0
        return np.array(batch)

    def gauges(self, memory: Memory) -> dict[str, int]:
        return {"actor_updates": self.batches, "actor_pool": self.pool.size(memory)}

    def stall(self, memory: Memory, count: int) -> str | None:
        if self.idle_rounds and (shortage := self.pool.shortage(memory, count, "exploratory")):
            return f"the actor waits, since {shortage}. More exploration would supply them"
        if self.idle_rounds >= PATIENCE:
            return (
                f"in {self.idle_rounds:,} rounds, only {len(self.queue)} exploratory steps did "
                f"better than the critic expected, and the actor's batch is {count}"
            )
        return None
