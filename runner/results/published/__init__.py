"""Published figures to compare runs with.

curves.csv summarises the learning curves that the Dopamine authors publish (google/dopamine,
`baselines/`, Apache-2.0): the mean and deviation, over five runs, of the training episodes' mean
return in an iteration. atari_scores.csv has the random and human scores that DeepMind publishes
(google-deepmind/dqn_zoo, `atari_data.py`, Apache-2.0).
"""

import collections
import csv
import functools
import re
from dataclasses import dataclass
from importlib import resources

import numpy as np

from ginrl.results.published.protocols import PROTOCOLS, Protocol


@dataclass(frozen=True, eq=False)
class Baseline:
    """One agent's curve on one environment.

    Attributes:
        steps: where each published iteration ends.
    """

    protocol: Protocol
    steps: np.ndarray
    mean: np.ndarray
    deviation: np.ndarray


@functools.cache
def baselines(environment: str) -> tuple[Baseline, ...]:
    """Returns the curves for an Atari game, or for any version of a MuJoCo task."""
    name = re.sub(r"-v\d+$", "", environment.lower())
    found = []
    for agent, points in _curves().get(name, {}).items():
        iteration, mean, deviation = np.array(points, float).T
        steps = (iteration.astype(int) + 1) * PROTOCOLS[agent].iteration_steps
        found.append(Baseline(PROTOCOLS[agent], steps, mean, deviation))
    return tuple(found)


@functools.cache
def random_and_human() -> dict[str, tuple[float, float]]:
    """Returns both scores for each of the 57 usual Atari games."""
    return {
        game: (float(random), float(human)) for game, random, human in _rows("atari_scores.csv")
    }


@functools.cache
def _curves() -> dict[str, dict[str, list[list[str]]]]:
    curves: dict[str, dict[str, list[list[str]]]] = collections.defaultdict(dict)
    for _, environment, agent, *point, _ in _rows("curves.csv"):
        curves[environment].setdefault(agent, []).append(point)
    return curves


def _rows(name: str) -> list[list[str]]:
    text = resources.files(__name__).joinpath(name).read_text(encoding="utf-8")
    return list(csv.reader(text.splitlines()))[1:]
