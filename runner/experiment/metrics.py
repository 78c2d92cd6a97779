"""Averages what an agent reports, and stops the run at the first value that is not finite."""

import math
from typing import Any

import numpy as np

from ginrl.errors import Failed
from ginrl.experiment.agent import Metrics


class Averages:
    """Reads each report only when the next one comes, so training never waits for the device."""

    def __init__(self) -> None:
        self._totals: dict[str, tuple[float, int]] = {}
        self._unread: tuple[Metrics, int] = ({}, 0)

    def add(self, metrics: Metrics, step: int) -> None:
        self._read()
        self._unread = metrics, step

    def take(self) -> dict[str, float]:
        """Returns the means since the last call."""
        self._read()
        totals, self._totals = self._totals, {}
        return {name: total / count for name, (total, count) in totals.items()}

    def state_dict(self) -> dict[str, Any]:
        self._read()
        return {"totals": self._totals}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._totals = state["totals"]

    def _read(self) -> None:
        (metrics, step), self._unread = self._unread, ({}, 0)
        for name, value in metrics.items():
            if not math.isfinite(value := float(np.asarray(value))):  # JAX's own float is slow.
                raise Failed(f"At step {step:,}, the {name} is {value}. Try a lower learning rate.")
            total, count = self._totals.get(name, (0.0, 0))
            self._totals[name] = total + value, count + 1
