"""One figure across Atari games: the interquartile mean of human-normalised scores."""

import collections
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ginrl.results.groups import Group
from ginrl.results.published import random_and_human
from ginrl.results.stats import iqm, iqm_interval

MEASURES = ("train_return", "eval_return")
MOMENTS = 10


@dataclass(frozen=True)
class Aggregate:
    """The IQM of one variant, at a few steps up to the last that all its runs have reached.

    0 is random play, and 1 is a human's.

    Attributes:
        low: with `high`, the 95% interval.
    """

    label: str
    measure: str
    games: int
    runs: int
    steps: np.ndarray
    iqm: np.ndarray
    low: np.ndarray
    high: np.ndarray

    @property
    def interval(self) -> tuple[float, float] | None:
        """At the last step. None with one run a game, from which nothing can be resampled."""
        return (float(self.low[-1]), float(self.high[-1])) if self.runs > self.games else None

    def summary(self) -> dict[str, Any]:
        whose = {name: getattr(self, name) for name in ("label", "measure", "games", "runs")}
        last = {"step": round(self.steps[-1]), "iqm": float(self.iqm[-1])}
        return {**whose, **last, "interval": self.interval}

    def __str__(self) -> str:
        interval = (
            " (95% interval {:.3f} to {:.3f})".format(*self.interval) if self.interval else ""
        )
        return (
            f"{self.label} across {self.games} games at step {self.steps[-1]:,.0f}: "
            f"human-normalised IQM of {self.measure} {self.iqm[-1]:.3f}{interval}"
        )


def aggregates(groups: Iterable[Group]) -> Iterator[Aggregate]:
    """Yields one for each measure and variant that has results in two or more of the 57 games."""
    variants = collections.defaultdict(list)
    for group in groups:
        if group.environment in random_and_human():
            variants[group.label].append(group)
    for measure in MEASURES:
        for label, games in variants.items():
            if aggregate := _aggregate(label, games, measure):
                yield aggregate


def _aggregate(label: str, games: list[Group], measure: str) -> Aggregate | None:
    runs = [run for game in games for run in game.runs if np.isfinite(run.column(measure)).any()]
    runs_per_game = collections.Counter(run.environment for run in runs)
    if len(runs_per_game) < 2:
        return None
    length = min(len(run.column(measure)) for run in runs)
    # Where no episode ended in an iteration, the one before stands in.
    returns = pd.DataFrame(np.transpose([run.column(measure)[:length] for run in runs])).ffill()
    if (returns := returns.dropna()).empty:
        return None
    chosen = np.unique(np.linspace(len(returns) - 1, 0, MOMENTS).round().astype(int))
    random, human = np.transpose([random_and_human()[run.environment] for run in runs])
    scores = (returns.to_numpy()[chosen] - random) / (human - random)
    steps = np.mean([run.column("step")[returns.index[chosen]] for run in runs], axis=0)
    low, high = iqm_interval(scores, list(runs_per_game.values()))
    return Aggregate(label, measure, len(runs_per_game), len(runs), steps, iqm(scores), low, high)
