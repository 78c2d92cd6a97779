"""What each chart shows. `page` draws charts as SVG, and `figures` with Matplotlib."""

import collections
import itertools
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ginrl.results.across_games import Aggregate
from ginrl.results.groups import Group
from ginrl.results.published import Baseline, baselines
from ginrl.results.run import FEW_ITERATIONS
from ginrl.results.verdict import nearest_baseline

COLOURS = [  # Tableau's ten, with grey last.
    *("#1f77b4", "#ff7f0e", "#2ca02c", "#d62728", "#9467bd"),
    *("#8c564b", "#e377c2", "#17becf", "#bcbd22", "#7f7f7f"),
]
EPISODES = "episode_return"  # Not a column: it is drawn from episodes.csv.
TITLES = {
    EPISODES: "Training episodes' return",
    "train_return": "Training return",
    "eval_return": "Evaluation return",
    "train_distance": "Training distance",
    "eval_distance": "Evaluation distance",
    "loss": "Loss",
    "train_steps_per_second": "Training steps a second",
    "ram_bytes": "RAM (MB)",
    "replay_bytes": "Replay on disk (MB)",
}
BOOKKEEPING = ["iteration", "step", "stage", "stored_steps", "train_episodes", "eval_episodes"]
BOOKKEEPING += ["eval_steps_per_second"]
MAX_POINTS = 250
EPISODE_POINTS = 60
MAX_UNMATCHED_GROUPS = 4


@dataclass(frozen=True)
class Curve:
    """A line, and a band from `low` to `high`."""

    label: str
    colour: str
    steps: np.ndarray
    mean: np.ndarray
    low: np.ndarray
    high: np.ndarray
    published: bool = False

    @property
    def band(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Its steps, lows and highs. A lone point's band is widened, or it would not be seen."""
        if len(self.steps) > 1:
            return self.steps, self.low, self.high
        return self.steps * np.array([0.97, 1]), self.low.repeat(2), self.high.repeat(2)


@dataclass(frozen=True)
class Chart:
    """Curves over training steps. Steps are logarithmic if runs are far shorter than baselines."""

    subject: str
    measure: str
    curves: list[Curve]
    logarithmic: bool = False
    axis: str = "Agent steps"

    @property
    def step_range(self) -> tuple[float, float]:
        last = max(curve.steps[-1] for curve in self.curves)
        first = min(curve.steps[0] for curve in self.curves)
        return (max(1, first) if self.logarithmic else 0), max(1, last)


class Panel:
    """The groups of one environment. Where there are more groups than colours, the best ones."""

    def __init__(self, groups: Sequence[Group], colours: dict[str, str]) -> None:
        self.environment, self.groups = groups[0].environment, groups
        best = set(sorted(groups, key=_last_return, reverse=True)[: len(COLOURS)])
        self.shown = [group for group in groups if group in best]
        self.staged = [group for group in self.shown if group.runs[0].stages]
        self._colours = colours or colours_of(group.label for group in self.shown)

    @property
    def returns(self) -> list[str]:
        """The measures that say best whether it learned."""
        longest = max(len(run.column("step")) for group in self.shown for run in group.runs)
        return [EPISODES] * (longest < FEW_ITERATIONS) + ["train_return", "eval_return"]

    def chart(self, measure: str) -> Chart | None:
        """Returns the mean over seeds with one deviation either way, or None if there is none."""
        curves = [
            curve
            for group in self.shown
            if group not in self.staged
            and (curve := _curve(group, measure, self._colours[group.label]))
        ]
        if not curves:
            return None
        title = TITLES.get(measure, measure)
        published = self._baselines() if measure in ("train_return", EPISODES) else []
        last = max(curve.steps[-1] for curve in curves)
        is_far_off = bool(published) and 20 * last < published[0][0].steps[0]
        if is_far_off and measure == EPISODES:
            return Chart(self.environment, title, curves)
        for baseline, colour in published:
            count = len(baseline.steps) if is_far_off else np.searchsorted(baseline.steps, last) + 1
            mean, deviation = baseline.mean[:count], baseline.deviation[:count]
            label, band = (
                f"{baseline.protocol.name}, published",
                (mean - deviation, mean + deviation),
            )
            curves.append(Curve(label, colour, baseline.steps[:count], mean, *band, published=True))
        return Chart(self.environment, title, curves, is_far_off)

    def stage_charts(self, measures: Collection[str] = ()) -> Iterator[Chart]:
        """Yields each stage's charts, of these measures or else of all but speed and memory.

        A stage's returns share a chart, so that a dream's score stands beside the real one.
        """
        stages = collections.defaultdict(list)
        for group in self.staged:
            parts = [run.by_stage() for run in group.runs]
            for stage in parts[0]:
                stages[stage].append(Group(group.label, [p[stage] for p in parts if stage in p]))
        colours = collections.defaultdict(self._spare_colours().__next__, self._colours)
        for (name, unit), groups in stages.items():
            logged = dict.fromkeys(x for group in groups for run in group.runs for x in run.columns)
            usual = [
                x for x in logged if x not in BOOKKEEPING and not x.endswith(("second", "bytes"))
            ]
            charts = collections.defaultdict(list)
            for measure, group in itertools.product(measures or usual, groups):
                title = TITLES.get(measure, measure.replace("_", " ").capitalize())
                if measure.endswith("_return"):
                    label = f"{group.label}: {title.lower()}" if len(groups) > 1 else title
                    title, group = "Return", Group(label, group.runs)
                if curve := _curve(group, measure, ""):
                    charts[title].append(replace(curve, colour=colours[group.label]))
            for title, curves in charts.items():
                yield Chart(
                    f"{self.environment}, {name} stage", title, curves, axis=unit.capitalize()
                )

    def _spare_colours(self) -> Iterator[str]:
        return itertools.cycle(
            [c for c in COLOURS if c not in self._colours.values()] or COLOURS[-1:]
        )

    def _baselines(self) -> list[tuple[Baseline, str]]:
        """Each group's nearest, in its colour. All of them beside an agent that has none."""
        nearest = {group.label: nearest_baseline(group) for group in self.shown}
        chosen = {
            found: self._colours[label] for label, found in reversed(nearest.items()) if found
        }
        if None in nearest.values() and len(self.shown) <= MAX_UNMATCHED_GROUPS:
            spare = self._spare_colours()
            return [(b, chosen.get(b) or next(spare)) for b in baselines(self.environment)]
        return list(reversed(chosen.items()))


def panels(groups: Sequence[Group]) -> list[Panel]:
    """A label keeps its colour in every environment, if there are colours enough."""
    labels = dict.fromkeys(group.label for group in groups)
    colours = colours_of(labels) if len(labels) <= len(COLOURS) else {}
    by_environment = itertools.groupby(groups, lambda group: group.environment)
    return [Panel(list(members), colours) for _, members in by_environment]


def iqm_chart(
    groups: Sequence[Group], aggregates: Sequence[Aggregate], measure: str
) -> Chart | None:
    """Where there are more variants than colours, it shows the best ones."""
    labels = dict.fromkeys(group.label for group in groups)
    if len(labels) > len(COLOURS):
        labels = dict.fromkeys(x.label for x in sorted(aggregates, key=lambda x: -x.iqm[-1]))
    colours = colours_of(labels)
    curves = [
        Curve(x.label, colours[x.label], x.steps, x.iqm, x.low, x.high)
        for x in aggregates
        if x.measure == measure and x.label in colours
    ]
    title = f"Normalised IQM, {TITLES[measure].removesuffix(' return').lower()}"
    return Chart("Across games", title, curves) if curves else None


def colours_of(labels: Iterable[str]) -> dict[str, str]:
    return dict(zip(labels, COLOURS, strict=False))


def short_number(value: float) -> str:
    """Returns a tick's label, such as 2.5M."""
    for suffix, scale in (("G", 1e9), ("M", 1e6), ("k", 1e3)):
        if scale <= abs(value) < 1e12:
            return f"{value / scale:.6g}{suffix}".replace("-", "−")
    return f"{value + 0.0:.6g}".replace("-", "−")


def last_values(group: Group, measure: str) -> list[float]:
    """Returns the newest value of each run that has one."""
    known = (column[np.isfinite(column)] for column in (r.column(measure) for r in group.runs))
    return [float(values[-1]) for values in known if len(values)]


def _last_return(group: Group) -> float:
    return float(np.mean(last_values(group, "train_return") or [-np.inf]))


def _curve(group: Group, measure: str, colour: str) -> Curve | None:
    steps, values = _binned_episodes(group) if measure == EPISODES else _iterations(group, measure)
    present = np.isfinite(values)
    if not (kept := present.any(axis=0)).any():
        return None
    steps, values, present = steps[kept], values[:, kept], present[:, kept]
    values = np.where(present, values, 0) / (1e6 if measure in ("ram_bytes", "replay_bytes") else 1)
    count = present.sum(axis=0)
    mean = values.sum(axis=0) / count
    deviation = np.sqrt(((values - mean) ** 2 * present).sum(axis=0) / np.maximum(1, count - 1))
    if len(steps) > MAX_POINTS:  # Neighbours are averaged, since no chart is wide enough for all.
        starts = np.linspace(0, len(steps), MAX_POINTS, endpoint=False).astype(int)
        sizes = np.diff(starts, append=len(steps))
        steps, mean, deviation = (
            np.add.reduceat(x, starts) / sizes for x in (steps, mean, deviation)
        )
    return Curve(group.label, colour, steps, mean, mean - deviation, mean + deviation)


def _iterations(group: Group, measure: str) -> tuple[np.ndarray, np.ndarray]:
    """Returns steps [T] and values [runs, T]. Dopamine's seeds differ a little in steps."""
    length = max(len(run.column("step")) for run in group.runs)
    steps, values = np.full((2, len(group.runs), length), np.nan)
    for i, run in enumerate(group.runs):
        count = len(run.column("step"))
        steps[i, :count], values[i, :count] = run.column("step"), run.column(measure)
    return np.nanmean(steps, axis=0), values


def _binned_episodes(group: Group) -> tuple[np.ndarray, np.ndarray]:
    episodes = [run.training_episodes for run in group.runs]
    last = max(steps.max(initial=1) for steps, _ in episodes)
    count = int(np.clip(max(len(steps) for steps, _ in episodes) // 2, 1, EPISODE_POINTS))
    edges = np.linspace(0, last, count + 1)
    with np.errstate(invalid="ignore"):  # A bin with no episode is NaN.
        means = [
            np.histogram(steps, edges, weights=returns)[0] / np.histogram(steps, edges)[0]
            for steps, returns in episodes
        ]
    return edges[1:], np.array(means)
