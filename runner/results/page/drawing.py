"""A chart's geometry, for the page's SVG. Matplotlib is too slow for hundreds of charts."""

import math
from collections.abc import Iterator

import numpy as np
from matplotlib.ticker import MaxNLocator

from ginrl.results.charts import Chart, Curve, short_number

# In the units of the template's viewBox, which are fine enough for whole numbers to do.
LEFT, RIGHT, TOP, BOTTOM = 130, 960, 20, 530
_TICKS = MaxNLocator(6, steps=[1, 2, 2.5, 5, 10])


class Drawing:
    left, right, top, bottom = LEFT, RIGHT, TOP, BOTTOM

    def __init__(self, chart: Chart) -> None:
        self.chart = chart
        low = min(curve.low.min() for curve in chart.curves)
        high = max(curve.high.max() for curve in chart.curves)
        margin = (high - low) / 25 if high - low > 1e-4 * abs(high) else max(abs(high) / 20, 1)
        self._values = np.array([low - margin, high + margin])
        self._steps = chart.step_range

    def step_ticks(self) -> Iterator[tuple[int, str]]:
        first, last = self._steps
        if self.chart.logarithmic:
            ticks = 10.0 ** np.arange(math.ceil(math.log10(first)), math.log10(last))
        else:
            ticks = _ticks(first, last)
        return zip(self._x(ticks), map(short_number, ticks), strict=True)

    def value_ticks(self) -> Iterator[tuple[int, str]]:
        ticks = _ticks(*self._values)
        return zip(self._y(ticks), map(short_number, ticks), strict=True)

    def points(self, curve: Curve) -> Iterator[tuple[int, int]]:
        return zip(self._x(curve.steps), self._y(curve.mean), strict=True)

    def line(self, curve: Curve) -> str:
        return self._path(curve.steps, curve.mean)

    def band(self, curve: Curve) -> str:
        steps, low, high = curve.band
        if (low == high).all():
            return ""
        return self._path(np.concatenate([steps, steps[::-1]]), np.concatenate([low, high[::-1]]))

    def _path(self, steps: np.ndarray, values: np.ndarray) -> str:
        return " ".join(map("{},{}".format, self._x(steps), self._y(values)))

    def _x(self, steps: np.ndarray) -> list[int]:
        scale = np.log if self.chart.logarithmic else np.asarray
        return _placed(scale(steps), scale(self._steps), (LEFT, RIGHT))

    def _y(self, values: np.ndarray) -> list[int]:
        return _placed(values, self._values, (BOTTOM, TOP))


def _ticks(low: float, high: float) -> np.ndarray:
    return np.array([tick for tick in _TICKS.tick_values(low, high) if low <= tick <= high])


def _placed(values: np.ndarray, limits: np.ndarray, edges: tuple[int, int]) -> list[int]:
    return np.interp(values, limits, edges).round().astype(int).tolist()
