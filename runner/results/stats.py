"""Means and interquartile means, with their 95% intervals."""

from collections.abc import Sequence

import numpy as np

CONFIDENCE = 0.95
RESAMPLES = 2_000


def mean_interval(values: Sequence[float]) -> tuple[float, float] | None:
    """Returns Student's interval for the mean, or None for a single value."""
    from scipy.special import stdtrit  # Slow to import, and only evaluation needs it.

    if (count := len(values)) < 2:
        return None
    half = stdtrit(count - 1, (1 + CONFIDENCE) / 2) * np.std(values, ddof=1) / np.sqrt(count)
    return float(np.mean(values) - half), float(np.mean(values) + half)


def iqm(scores: np.ndarray) -> np.ndarray:
    """Returns the mean of the last axis without its lowest and highest quarters, rounded down."""
    count = scores.shape[-1]
    return np.sort(scores)[..., count // 4 : count - count // 4].mean(axis=-1)


def iqm_interval(scores: np.ndarray, runs_per_game: Sequence[int]) -> np.ndarray:
    """Returns the stratified bootstrap's percentile intervals [2, T] (Agarwal et al., 2021).

    Args:
        scores: [T, runs], at T moments. The runs of a game are next to each other.
        runs_per_game: each game's runs are drawn again from among themselves.
    """
    counts = np.array(runs_per_game)
    first, choices = np.repeat(counts.cumsum() - counts, counts), np.repeat(counts, counts)
    draws = first + np.random.default_rng(0).integers(choices, size=(RESAMPLES, len(choices)))
    tail = (1 - CONFIDENCE) / 2
    return np.quantile([iqm(moment[draws]) for moment in scores], [tail, 1 - tail], axis=1)
