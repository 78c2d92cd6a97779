"""Cuts frame stacks and n-step returns from a store, at read time."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ginrl.replay.store import ReplayStore


class Transitions(NamedTuple):
    """A batch of B transitions of up to n steps each, with stacks of S frames, oldest first."""

    observation: Any  # [B, S, ...], exactly what was acted on.
    action: Any  # [B, ...]
    reward: Any  # [B], the discounted sum over the steps.
    discount: Any  # [B], the weight of the next observation's value; 0 after a terminal state.
    next_observation: Any  # [B, S, ...]


@dataclass(frozen=True, kw_only=True)
class TransitionReader:
    """Reads transitions of `horizon` steps, or fewer where the episode ends first.

    Attributes:
        repeats_first: stacks are padded with their episode's first frame, and not with zeros.
    """

    stack_size: int = 1
    repeats_first: bool = False
    horizon: int = 1
    gamma: float = 0.99

    @property
    def span(self) -> int:
        """The steps of one stream that a transition reads."""
        return self.stack_size + self.horizon

    def valid_ids(self, store: ReplayStore) -> range:
        """Returns the steps whose whole stack and horizon are in the ring."""
        first = store.oldest + (self.stack_size - 1) * store.num_streams
        return range(first, max(first, store.added - self.horizon * store.num_streams))

    def read(self, store: ReplayStore, ids: np.ndarray) -> Transitions:
        """Returns the transitions that start at `ids`, which must be valid."""
        stack, horizon, now = self.stack_size, self.horizon, self.stack_size - 1
        rows = store.windows(ids - now * store.num_streams, self.span)
        frames, rewards = rows["observation"], rows["reward"][:, now : now + horizon].copy()
        next_observation = frames[:, horizon:].copy()
        discount = np.full(len(ids), self.gamma**horizon, np.float32)

        # Few windows hold an episode's end, so those are mended one at a time.
        ends = (rows["terminated"] | rows["truncated"])[:, :-1]
        for i in ends.any(axis=1).nonzero()[0].tolist():
            before, after = ends[i, :now].nonzero()[0], ends[i, now:].nonzero()[0]
            if before.size:
                first = before[-1] + 1
                frames[i, :first] = frames[i, first] if self.repeats_first else 0
            steps = after[0] + 1 if after.size else horizon
            next_observation[i] = frames[i, steps : steps + stack]
            if after.size:
                rewards[i, steps:] = 0
                if rows["terminated"][i, now + steps - 1]:
                    discount[i] = next_observation[i] = 0
                else:
                    last = int(ids[i] + (steps - 1) * store.num_streams)
                    discount[i] = self.gamma**steps
                    next_observation[i, -1] = store.final_observation(last)

        reward = (rewards * self.gamma ** np.arange(horizon)).sum(axis=1).astype(np.float32)
        action = rows["action"][:, now].copy()
        return Transitions(frames[:, :stack].copy(), action, reward, discount, next_observation)
