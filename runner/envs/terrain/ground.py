"""Generated tracks. The sizes are those of Peng et al. (2016), in metres."""

import functools
from dataclasses import dataclass
from typing import Literal

import numpy as np

Kind = Literal["flat", "gaps", "steps", "walls", "slopes", "mixed"]

SPACING = 0.1  # Between the profile's vertices.
LENGTH = 200.0
RUN_UP = 5.0  # Flat, from the start.
GAP_DEPTH = 2.0
_MARGIN = 20.0  # Flat ground before the start, and more track past the end.
XS = np.arange(round(-_MARGIN / SPACING), round((LENGTH + _MARGIN) / SPACING) + 1) * SPACING
_DISTANCES = {"gaps": (4, 7), "steps": (5, 7), "walls": (6, 8), "mixed": (5, 7)}
_STEEPEST = 0.6


@dataclass(frozen=True, eq=False)
class Ground:
    """A height at each of `XS`, joined by straight lines.

    Attributes:
        level: the heights, with the gaps filled in.
    """

    heights: np.ndarray
    level: np.ndarray

    def height_at(self, x: np.ndarray | float) -> np.ndarray:
        return np.interp(x, XS, self.heights)

    def level_at(self, x: float) -> float:
        return float(self.level[min(len(XS) - 1, max(0, _vertex(x)))])

    def outline(self, left: float, right: float) -> np.ndarray:
        """Returns the corners [N, 2] between these places, and a point at each of them."""
        corners = self._corners[slice(*np.searchsorted(self._corners, [left + 1e-3, right - 1e-3]))]
        xs = np.concatenate([[left], corners, [right]])
        return np.column_stack([xs, self.height_at(xs)])

    @functools.cached_property
    def _corners(self) -> np.ndarray:
        return XS[1:-1][np.abs(np.diff(self.heights, 2)) > 1e-9]


def generate(kind: Kind, difficulty: float, rng: np.random.Generator) -> Ground:
    """Returns a track. `difficulty` scales the gaps' widths, and all heights and slopes."""
    level, in_gap = np.zeros(len(XS)), np.zeros(len(XS), bool)
    if kind == "slopes":
        level[_vertex(RUN_UP) :] = difficulty * _hills(len(XS) - _vertex(RUN_UP), rng)
    elif kind != "flat":
        x = RUN_UP + rng.uniform(0, 2)
        while x < XS[-1]:
            obstacle = rng.choice(["gaps", "steps", "walls"]) if kind == "mixed" else kind
            start, width = _vertex(x), 0.0
            if obstacle == "gaps":
                width = max(2 * SPACING, difficulty * rng.uniform(0.5, 2))
                in_gap[start + 1 : start + round(width / SPACING)] = True
            elif obstacle == "walls":
                width = 0.2
                level[start : _vertex(x + width) + 1] += difficulty * rng.uniform(0.25, 0.5)
            else:
                level[start:] += difficulty * rng.uniform(0.1, 0.4) * rng.choice([-1, 1])
            x += width + rng.uniform(*_DISTANCES[kind])
    return Ground(level - GAP_DEPTH * in_gap, level)


def _hills(count: int, rng: np.random.Generator) -> np.ndarray:
    """The slope wanders, and the steeper it is, the more likely it turns back."""
    slope, slopes = 0.0, []
    for change, draw in zip(rng.uniform(0, 0.1, count), rng.random(count), strict=True):
        slopes.append(slope)
        slope += -change if draw < (1 + slope / _STEEPEST) / 2 else change
    return SPACING * np.cumsum(slopes)


def _vertex(x: float) -> int:
    return round((x + _MARGIN) / SPACING)
