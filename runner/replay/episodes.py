"""Whole episodes in a store, read in order, as shuffled steps, or joined into long sequences."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ginrl.replay.store import ReplayStore

_ROUNDS = 6
_SCRAMBLE = np.uint64(0x9E3779B97F4A7C15)


class Joined(NamedTuple):
    """B stretches of T steps, from episodes that are joined end to end."""

    rows: np.ndarray  # [B, T], with the store's columns.
    first: np.ndarray  # [B, T], whether a step begins its episode.
    follows: bool  # Each stretch goes on from the last step of the batch before.


@dataclass
class Episodes:
    """A data set in a store of one stream, which must have room for all of it.

    Memory holds one number for each episode. A batch depends only on its number and a seed, so a
    reader has no state to save.
    """

    store: ReplayStore
    ends: list[int] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.ends)

    def add(
        self, observations: np.ndarray, actions: np.ndarray, rewards: np.ndarray, terminated: bool
    ) -> None:
        """Appends an episode. If it was not terminated, it was cut short."""
        if self.store.added + len(rewards) > self.store.capacity:
            raise ValueError(f"the store is full, at {self.store.capacity:,} steps")
        for t, step in enumerate(zip(observations, actions, rewards, strict=True), start=1):
            is_last = t == len(rewards)
            self.store.add(*step, is_last and terminated, [is_last and not terminated], step[:1])
        self.ends.append(self.store.added)

    def episode(self, index: int) -> np.ndarray:
        """Returns an episode's rows [T]."""
        return self._rows(self.ends[index - 1] if index else 0, self.ends[index])

    def first_steps(self, count: int) -> np.ndarray:
        """Returns the first row of each of the first `count` episodes."""
        return self.store.windows(np.array([0, *self.ends[:-1]][:count]), 1)[:, 0]

    def shuffled(self, number: int, batch_size: int, seed: int) -> np.ndarray:
        """Returns a batch of rows [B]. An epoch of batches holds no step twice."""
        size = self.store.added
        epoch, batch = divmod(number, max(1, size // batch_size))
        places = (batch * batch_size + np.arange(batch_size)) % size
        ids = _permuted(places, size, np.random.default_rng([seed, epoch]))
        return self.store.windows(ids, 1)[:, 0]

    def joined(self, number: int, batch_size: int, length: int, seed: int) -> Joined:
        """Returns `length` + 1 steps of each of B lanes. The next batch starts at the last of them.

        Each epoch shuffles the episodes, joins them, and cuts the whole into the lanes.
        """
        size, ends = self.store.added, np.array(self.ends)
        epoch, batch = divmod(number, max(1, size // batch_size // length))
        order = np.random.default_rng([seed, epoch]).permutation(len(ends))
        lengths = np.diff(ends, prepend=0)[order]
        lanes = np.arange(batch_size)[:, None] * size // batch_size
        places = (lanes + batch * length + np.arange(length + 1)) % size
        episode = np.searchsorted(joins := lengths.cumsum(), places, side="right")
        left = joins[episode] - places
        ids = (ends[order][episode] - left).ravel()
        runs = np.split(ids, np.flatnonzero(np.diff(ids) != 1) + 1)
        rows = np.concatenate([self._rows(int(run[0]), int(run[-1]) + 1) for run in runs])
        return Joined(rows.reshape(places.shape), left == lengths[episode], follows=batch > 0)

    def _rows(self, start: int, end: int) -> np.ndarray:
        return self.store.windows(np.array([start]), end - start)[0]


def _permuted(places: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    """Returns these entries of a random permutation of range(size), without making all of it.

    A Feistel network permutes a power of four. What lands outside the range goes through again.
    """
    bits = np.uint64(max(1, ((size - 1).bit_length() + 1) // 2))
    mask, keys = (1 << bits) - 1, rng.integers(2**63, size=_ROUNDS, dtype=np.uint64)
    ids, outside = places.astype(np.uint64), np.ones(len(places), bool)
    while outside.any():
        left, right = ids[outside] >> bits, ids[outside] & mask
        for key in keys:
            mixed = (right + key) * _SCRAMBLE
            left, right = right, left ^ ((mixed ^ mixed >> 29) * _SCRAMBLE >> 32 & mask)
        ids[outside] = left << bits | right
        outside = ids >= size
    return ids.astype(np.int64)
