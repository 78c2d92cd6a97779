"""Forecasts a sweep's settings: each one if there is time, and otherwise a spread of them."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ginrl.config.frozen import Config
from ginrl.config.resolve import Resolution
from ginrl.experiment import compute
from ginrl.experiment.forecast import Forecast, forecast
from ginrl.experiment.plan import plan, refusing_errors
from ginrl.study.axes import Axis
from ginrl.study.runs import Need
from ginrl.study.settings import Setting

MIN_FORECASTS = 2
FLOAT_WEIGHT = 0.125  # Rates and discounts seldom change what a run needs.


@dataclass(frozen=True)
class Needs:
    each: list[Need]
    forecasts: int  # The settings that were forecast themselves.


def needs_of(settings: Sequence[Setting], axes: Sequence[Axis], deadline: float) -> Needs:
    """Starts from the largest setting, and goes on to the one least like any so far.

    A setting that `deadline` leaves out takes the time and disk of those most like it, and the
    largest RAM of all.
    """
    compute.set_up(1)
    indices = np.array([setting.indices for setting in settings])
    weights = np.array([FLOAT_WEIGHT if _holds_floats(axis) else 1.0 for axis in axes])
    forecasts: dict[int, Forecast] = {}
    distances: list[np.ndarray] = []
    chosen = max(range(len(settings)), key=lambda i: _magnitude([*settings[i].values.values()]))
    while chosen not in forecasts and (
        len(forecasts) < MIN_FORECASTS or time.monotonic() < deadline
    ):
        forecasts[chosen] = _forecast(settings[chosen].experiment.config)
        distances.append((indices != indices[chosen]) @ weights)
        chosen = int(np.min(distances, axis=0).argmax())

    steps = np.array([setting.experiment.runner.total_steps for setting in settings])
    figures = [(f.disk_bytes, f.replay_bytes, f.seconds / steps[i]) for i, f in forecasts.items()]
    apart = np.stack(distances, axis=1)  # [settings, forecasts]
    nearest = apart == apart.min(axis=1, keepdims=True)
    estimates = nearest @ np.array(figures) / nearest.sum(axis=1, keepdims=True)
    largest = max(f.ram_bytes for f in forecasts.values())
    each = [
        Need(
            ram_bytes=forecasts[i].ram_bytes if i in forecasts else largest,
            disk_bytes=round(disk),
            replay_bytes=round(replay),
            seconds=float(pace * steps[i]),
        )
        for i, (disk, replay, pace) in enumerate(estimates)
    ]
    return Needs(each, len(forecasts))


def _forecast(config: Config) -> Forecast:
    experiment = plan(Resolution(config))  # Validation may have lent it another game's task.
    with refusing_errors(config.place("Runner.agent")), config.visible_to_gin():
        return forecast(experiment, on_gpu=False)  # The executor knows who gets one.


def _holds_floats(axis: Axis) -> bool:
    return any(isinstance(value, float) and not value.is_integer() for value in axis.values)


def _magnitude(value: Any) -> int:
    """Grows with every size in a value, such as a batch's or a layer's."""
    if isinstance(value, list | tuple):
        return math.prod(map(_magnitude, value))
    return 1 + abs(value) if isinstance(value, int) else 1
