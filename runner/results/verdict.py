"""Did it reproduce? Compares a group with a published curve, at the same step and measure."""

import enum
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import fmean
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

    @property
    def outcome(self) -> Outcome:
        if self.mean > self.high:
            return Outcome.ABOVE
        return Outcome.BELOW if self.mean < self.low else Outcome.WITHIN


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
    comparisons = _compare(group, baseline)
    comparison = comparisons[-1] if comparisons else None
    facts = (protocol.name, comparison, (*other_rules, *others))
    figures = _figures(comparison, baseline) if comparison else ""
    if other_rules:
        reason = f"The game's rules differ from those of the published {protocol.name}."
        return verdict(Outcome.NOT_COMPARABLE, f"{reason} {figures}".strip(), *facts)
    if not comparison:
        first = baseline.steps[_telling_points(baseline)[0]]
        reason = f"The published {protocol.name} can first be compared at step {first:,}."
        return verdict(Outcome.TOO_EARLY, reason, *facts)
    includes_start = comparison.low <= baseline.mean[0] <= comparison.high
    if comparison.outcome is Outcome.WITHIN and includes_start:
        figures += " That still includes the curve's start, so this is weak evidence."
    return verdict(comparison.outcome, figures + _strays(comparisons[:-1]), *facts)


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


def _compare(group: Group, baseline: Baseline) -> list[Comparison]:
    """Takes each published point that at least half of the runs under way have passed."""
    points = _telling_points(baseline)
    ends, length = baseline.steps[points], baseline.protocol.iteration_steps
    under_way = [run for run in group.runs if run.step >= ends[0]]
    if not under_way:
        return []
    reached = np.sort([run.step for run in under_way])[len(under_way) // 2]
    points, ends = points[ends <= reached], ends[ends <= reached]
    returns = np.array([_mean_returns(run, ends - length, ends) for run in under_way])
    comparisons = []
    for i, end, of_runs in zip(points, ends.tolist(), returns.T, strict=True):
        if means := of_runs[np.isfinite(of_runs)].tolist():
            centre = float(baseline.mean[i])
            half = max(DEVIATIONS * float(baseline.deviation[i]), SHARE_OF_MEAN * abs(centre))
            spread = centre - half, centre + half
            comparisons.append(Comparison(end, fmean(means), len(means), centre, *spread))
    return comparisons


def _mean_returns(run: Run, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Returns the mean of the training episodes that ended in each span, or NaN."""
    steps, returns, passed = run.column("step"), run.column("train_return"), ends <= run.step
    edges = {*starts[passed].tolist(), *ends[passed].tolist()}
    if edges <= {0, *steps.tolist()}:  # The iterations add up to them.
        counts = np.nan_to_num(run.column("train_episodes"), nan=1)
    else:
        steps, returns = run.training_episodes
        counts = np.ones_like(returns)
    span = np.searchsorted(ends[:-1], steps)
    inside = passed[span] & (starts[span] < steps) & (steps <= ends[span])
    inside &= np.isfinite(returns) & (counts > 0)
    totals = (np.bincount(span[inside], x[inside], len(ends)) for x in (returns * counts, counts))
    with np.errstate(invalid="ignore"):
        return np.divide(*totals)


def _figures(comparison: Comparison, baseline: Baseline) -> str:
    runs = f" (mean of {comparison.runs} runs)" if comparison.runs > 1 else ""
    return (
        f"At step {comparison.step:,} the training return is {comparison.mean:,.1f}{runs}; "
        f"the published {baseline.protocol.name} has {comparison.published:,.1f}, "
        f"with a spread of {comparison.low:,.1f} to {comparison.high:,.1f}."
    )


def _strays(earlier: list[Comparison]) -> str:
    """Returns a sentence on the earlier points that were outside the spread, if any were."""
    if not (outside := [each for each in earlier if each.outcome is not Outcome.WITHIN]):
        return ""
    last = outside[-1]
    return (
        f" It was outside the spread at {len(outside)} of {len(earlier)} earlier points: "
        f"{'last ' * (len(outside) > 1)}at step {last.step:,}, with {last.mean:,.1f} "
        f"against {last.low:,.1f} to {last.high:,.1f}."
    )
