"""A sum tree with wide nodes, so that a batch descends it in a few array operations."""

import numpy as np

FAN_OUT = 32


class SumTree:
    """Holds `size` non-negative weights, and finds the one at any point of their running sum.

    A node is always summed afresh from its children. So no error builds up, and the tree follows
    from its leaves alone.
    """

    def __init__(self, size: int) -> None:
        self._levels: list[np.ndarray] = []  # From the leaves up, each [nodes above, FAN_OUT].
        while not self._levels or size > 1:
            size = -(-size // FAN_OUT)
            dtype = np.float64 if self._levels else np.float32
            self._levels.append(np.zeros((size, FAN_OUT), dtype))
        self.leaves = self._levels[0].reshape(-1)

    @property
    def total(self) -> float:
        return float(self._levels[-1].sum(dtype=np.float64))

    def set(self, slots: np.ndarray, weights: np.ndarray | float) -> None:
        self.leaves[slots] = weights
        for children, parents in zip(self._levels, self._levels[1:], strict=False):
            slots = np.unique(slots // FAN_OUT)
            parents.reshape(-1)[slots] = children[slots].sum(axis=1, dtype=np.float64)

    def find(self, fractions: np.ndarray) -> np.ndarray:
        """Returns the slot at each fraction of a positive total. Its weight is never zero."""
        remaining = fractions * self.total
        nodes, batch = np.zeros(len(fractions), np.int64), np.arange(len(fractions))
        for level in reversed(self._levels):
            sums = np.zeros((len(fractions), FAN_OUT + 1))
            level[nodes].cumsum(axis=1, dtype=np.float64, out=sums[:, 1:])
            remaining = np.minimum(remaining, np.nextafter(sums[:, -1], 0))  # Against rounding.
            child = (sums[:, 1:] <= remaining[:, None]).sum(axis=1)
            remaining = remaining - sums[batch, child]
            nodes = nodes * FAN_OUT + child
        return nodes
