"""Did it reproduce? Compares a group with a published curve, at the same step and measure."""

import enum
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ginrl.results.groups import Group, spelt
from ginrl.results.published import Baseline, baselines
from ginrl.results.published.protocols import Protocol
from ginrl.results.run import Run

DEVIATIONS = 3
SHARE_OF_MEAN = 0.1


class Outcome(enum.StrEnum):
    WITHIN = "within the published spread"
    ABOVE = "above the published spread"
    BELOW = "below the published spread"
    TOO_EARLY = "too early to tell"
    NOT_COMPARABLE = "not comparable"


@dataclass(frozen=True)
class Comparison:
    """The mean return of the training episodes in the published iteration that ends at `step`.

    Attributes:
        mean: over the `runs` that have come this far.
        low: with `high`, the published spread.
    """

    step: int
    mean: float
    runs: int
    published: float
    low: float
    high: float


@dataclass(frozen=True)
class Verdict:
    """What a group of seeds shows.

    Attributes:
        explanation: the figures or the reason behind the outcome.
        baseline: the published agent that is nearest to this one.
        differences: each way in which the protocol differs from that agent's.
    """

    label: str
    environment: str
    outcome: Outcome
    explanation: str
    baseline: str | None = None
    comparison: Comparison | None = None
    differences: tuple[str, ...] = ()

    def __str__(self) -> str:
        lines = [f"{self.label} on {self.environment}: {self.outcome}.", self.explanation]
        return "\n  ".join([*lines, *(f"Differs: {each}" for each in self.differences)])


def nearest_baseline(group: Group) -> Baseline | None:
    """Returns the curve of the same agent and head whose settings differ least."""
    config = group.config
    alike = [
        baseline
        for baseline in baselines(group.environment)
        if all(
            baseline.protocol.settings.get(k) == config.get(k) for k in ("Runner.agent", "DQN.head")
        )
    ]

    def distance(baseline: Baseline) -> tuple[int, int]:
        settings = baseline.protocol.settings
        absent = len(settings.keys() - config.keys())
        return len(list(_differences(settings, config))), absent

    return min(alike, key=distance, default=None)


def judge(group: Group) -> Verdict:
    def verdict(outcome: Outcome, explanation: str, *facts: Any) -> Verdict:
        return Verdict(group.label, group.environment, outcome, explanation, *facts)

    if not group.config:
        return verdict(Outcome.NOT_COMPARABLE, "Dopamine's logs do not record their settings.")
    if not baselines(group.environment):
        return verdict(Outcome.NOT_COMPARABLE, "No curve is published for this environment.")
    if not (baseline := nearest_baseline(group)):
        return verdict(Outcome.NOT_COMPARABLE, "No curve is published for this agent.")

    protocol = baseline.protocol
    other_rules = list(_differences(protocol.rules, group.config))
    others = [*_versions(protocol, group), *_differences(protocol.settings, group.config)]
    comparison = _compare(group, baseline)
    facts = (protocol.name, comparison, (*other_rules, *others))
    figures = _figures(comparison, baseline) if comparison else ""
    if other_rules:
        reason = f"The game's rules differ from those of the published {protocol.name}."
        return verdict(Outcome.NOT_COMPARABLE, f"{reason} {figures}".strip(), *facts)
    if not comparison:
        first = baseline.steps[_telling_points(baseline)[0]]
        reason = f"The published {protocol.name} can first be compared at step {first:,}."
        return verdict(Outcome.TOO_EARLY, reason, *facts)
    if comparison.mean > comparison.high:
        return verdict(Outcome.ABOVE, figures, *facts)
    if comparison.mean < comparison.low:
        return verdict(Outcome.BELOW, figures, *facts)
    if comparison.low <= baseline.mean[0] <= comparison.high:
        figures += " That still includes the curve's start, so this is weak evidence."
    return verdict(Outcome.WITHIN, figures, *facts)


def _differences(published: dict[str, Any], config: dict[str, Any]) -> Iterator[str]:
    """A part that was swapped is named, and its own values, which the run lacks, are not."""
    for name, value in published.items():
        if name in config and not _means_the_same(name, config[name], value, config):
            yield f"{name} = {spelt(config[name])} (published: {spelt(value)})"


def _means_the_same(name: str, ours: Any, published: Any, config: dict[str, Any]) -> bool:
    if name == "Runner.max_steps_per_episode" and ours is None:
        return True  # The published limits are the environments' own.
    if name == "Categorical.vmin" and ours == -config.get("Categorical.vmax", 0):
        return True
    return ours == published


def _versions(protocol: Protocol, group: Group) -> Iterator[str]:
    version = group.environment.rpartition("-")[2]
    if protocol.version not in (None, version):
        yield f"environment version {version} (published: {protocol.version})"


def _telling_points(baseline: Baseline) -> np.ndarray:
    """Returns the indices of the points that end after the warm-up."""
    settings = baseline.protocol.settings
    warm_up = next(value for name, value in settings.items() if name.endswith("replay_history"))
    return np.flatnonzero(baseline.steps > warm_up)


def _compare(group: Group, baseline: Baseline) -> Comparison | None:
    """Takes the last published point that at least half of the runs under way have passed."""
    points = _telling_points(baseline)
    under_way = [run for run in group.runs if run.step >= baseline.steps[points[0]]]
    for i in reversed(points):
        end = int(baseline.steps[i])
        passed = [run for run in under_way if run.step >= end]
        if 2 * len(passed) < len(under_way):
            continue
        start = end - baseline.protocol.iteration_steps
        if means := [x for run in passed if (x := _mean_return(run, start, end)) is not None]:
            centre = float(baseline.mean[i])
            half = max(DEVIATIONS * float(baseline.deviation[i]), SHARE_OF_MEAN * abs(centre))
            mean = float(np.mean(means))
            return Comparison(end, mean, len(means), centre, centre - half, centre + half)
    return None


def _mean_return(run: Run, start: int, end: int) -> float | None:
    """Returns the mean of the training episodes that ended after `start`, up to `end`."""
    steps, returns = run.column("step"), run.column("train_return")
    if end in steps and (start == 0 or start in steps):  # The iterations add up to it.
        counts = np.nan_to_num(run.column("train_episodes"), nan=1)
    else:
        steps, returns = run.training_episodes
        counts = np.ones_like(returns)
    inside = (start < steps) & (steps <= end) & np.isfinite(returns) & (counts > 0)
    return float(np.average(returns[inside], weights=counts[inside])) if inside.any() else None


def _figures(comparison: Comparison, baseline: Baseline) -> str:
    runs = f" (mean of {comparison.runs} runs)" if comparison.runs > 1 else ""
    return (
        f"At step {comparison.step:,} the training return is {comparison.mean:,.1f}{runs}; "
        f"the published {baseline.protocol.name} has {comparison.published:,.1f}, "
        f"with a spread of {comparison.low:,.1f} to {comparison.high:,.1f}."
    )
