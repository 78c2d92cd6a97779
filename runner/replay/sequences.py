"""Cuts a frame stack and the steps that follow it from a store, at read time."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ginrl.replay.store import ReplayStore


class Sequences(NamedTuple):
    """B sequences of L steps. Those after the first `moves` belong to later episodes."""

    observation: np.ndarray  # [B, S, ...], exactly what the first step acted on.
    ids: np.ndarray  # [B, L]
    rows: np.ndarray  # [B, L], with the store's columns.
    moves: np.ndarray  # [B], up to and including the episode's last; L + 1 if that comes later.
    truncated: np.ndarray  # [B], the episode ends within the sequence, and was cut short.


@dataclass(frozen=True, kw_only=True)
class SequenceReader:
    """Reads sequences of `length` steps. Stacks are padded as by a `TransitionReader`."""

    stack_size: int = 1
    repeats_first: bool = False
    length: int = 1

    def valid_ids(self, store: ReplayStore) -> range:
        """Returns the steps whose whole stack and sequence are in the ring."""
        first = store.oldest + (self.stack_size - 1) * store.num_streams
        return range(first, max(first, store.added - (self.length - 1) * store.num_streams))

    def read(self, store: ReplayStore, ids: np.ndarray) -> Sequences:
        """Returns the sequences that start at `ids`, which must be valid."""
        now = self.stack_size - 1
        window = store.windows(ids - now * store.num_streams, now + self.length)
        ends = window["terminated"] | window["truncated"]
        observation = window["observation"][:, : now + 1].copy()
        for i, end in zip(*ends[:, :now].nonzero(), strict=True):
            observation[i, : end + 1] = observation[i, end + 1] if self.repeats_first else 0
        rows, ends = window[:, now:], ends[:, now:]
        last = ends.argmax(axis=1)
        return Sequences(
            observation,
            ids[:, None] + np.arange(self.length) * store.num_streams,
            rows,
            np.where(ends.any(axis=1), last, self.length) + 1,
            rows["truncated"][np.arange(len(ids)), last],
        )
