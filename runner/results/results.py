"""Some runs together: their table, plots, verdicts and report."""

import dataclasses
import functools
import os
import warnings
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

import pandas as pd

from ginrl.errors import Problem, Refused, closest
from ginrl.results import across_games, charts
from ginrl.results.groups import differing, grouped, spelt
from ginrl.results.outputs import drafting, format_of, output_path
from ginrl.results.run import Run
from ginrl.results.verdict import Verdict, judge

if TYPE_CHECKING:
    from ginrl.results.figures import Plot

FIGURE_FORMATS = ("png", "svg", "pdf")
FORMATS = ("html", *FIGURE_FORMATS, "csv")
IQM = "iqm"
_NEEDS = {
    IQM: "The IQM needs two or more Atari games.",
    "eval_return": "Nothing is evaluated while Runner.evaluation_steps is 0.",
}


class Results:
    """Runs as they were when loaded, grouped over seeds. A notebook shows them as a plot.

    Attributes:
        skipped: why each run was left out: it could not be read, or is a copy of another.
    """

    def __init__(self, runs: Iterable[Run], skipped: Iterable[Problem] = ()) -> None:
        self.runs, self.skipped = list(runs), list(skipped)
        self.groups = grouped(self.runs)

    @functools.cached_property
    def frame(self) -> pd.DataFrame:
        """A row for each run and iteration, with a column for each binding that varies."""
        bindings = differing([group.config for group in self.groups])
        frames = []
        for group in self.groups:
            config = {name: _cell(group.config.get(name)) for name in bindings}
            for run in group.runs:
                about = {"run": run.name, "group": group.label, "agent": run.agent}
                whose = {**about, "environment": run.environment, "seed": run.seed}
                frames.append(pd.DataFrame({**whose, **run.columns, **config}))
        # Colab's pandas warns that a later one gives empty columns other dtypes. Either will do.
        with warnings.catch_warnings(action="ignore", category=FutureWarning):
            frame = pd.concat(frames, ignore_index=True)
        return frame.astype({"iteration": "Int64", "step": "Int64"})

    @functools.cached_property
    def verdicts(self) -> list[Verdict]:
        """For each group, how it compares with the published curve."""
        return list(map(judge, self.groups))

    @functools.cached_property
    def aggregates(self) -> list[across_games.Aggregate]:
        """The human-normalised IQMs across Atari games."""
        return list(across_games.aggregates(self.groups))

    @functools.cached_property
    def panels(self) -> list[charts.Panel]:
        return charts.panels(self.groups)

    def plot(self, *measures: str) -> "Plot":
        """Returns a Matplotlib figure, with a chart for each environment and measure.

        A measure is a column of iterations.csv, "episode_return", or "iqm". With none, it draws
        the returns. Raises Refused if there is nothing to draw.
        """
        from ginrl.results import figures

        logged = {name for run in self.runs for name in run.columns}
        known = sorted({*logged, *across_games.MEASURES, charts.EPISODES, IQM})
        for measure in measures:
            if measure not in known:
                match = closest(measure, known)
                fix = f"did you mean {match}?" if match else f"use one of {', '.join(known)}."
                raise Refused(Problem(measure, "no run has logged this.", fix))
        if not (drawn := [chart for chart in self._charts(measures) if chart]):
            fix = " ".join(["train further.", *(_NEEDS[x] for x in measures if x in _NEEDS)])
            raise Refused(
                Problem(" ".join(measures) or "returns", "there is nothing to draw yet.", fix)
            )
        return figures.draw(drawn)

    def save(self, path: str | os.PathLike[str], *measures: str) -> None:
        """Writes the report (.html), `plot(*measures)` (.png, .svg, .pdf) or `frame` (.csv)."""
        target = output_path(path, FORMATS)
        with drafting(target) as draft:
            if format_of(target) == "html":
                from ginrl.results import page

                draft.write_text(page.render(self), encoding="utf-8")
            elif format_of(target) == "csv":
                _for_spreadsheets(self.frame).to_csv(draft, index=False)
            else:
                from ginrl.results import figures

                figures.save(self.plot(*measures), draft)

    def summary(self) -> dict[str, Any]:
        """Returns the verdicts, the last IQMs and the runs left out, fit for JSON."""
        return {
            "verdicts": list(map(dataclasses.asdict, self.verdicts)),
            "iqm": [each.summary() for each in self.aggregates],
            "skipped": list(map(dataclasses.asdict, self.skipped)),
        }

    def __repr__(self) -> str:
        return "\n".join(self._lines())

    def _repr_png_(self) -> bytes | None:
        try:
            return self.plot()._repr_png_()
        except Refused:
            return None

    def _charts(self, measures: tuple[str, ...]) -> Iterator[charts.Chart | None]:
        for panel in self.panels:
            yield from panel.stage_charts(measures)
        if not measures and len(self.panels) == 1:
            measures = tuple(self.panels[0].returns)
        elif not measures:
            yield from (
                panel.chart(panel.returns[0]) or panel.chart("train_return")
                for panel in self.panels
            )
            yield charts.iqm_chart(self.groups, self.aggregates, "train_return")
        for panel in self.panels:
            yield from (panel.chart(measure) for measure in measures if measure != IQM)
        if IQM in measures:
            for measure in across_games.MEASURES:
                yield charts.iqm_chart(self.groups, self.aggregates, measure)

    def _lines(self) -> Iterator[str]:
        for problem in self.skipped:
            yield f"Left out {problem.place}: {problem.cause}"
        yield from map(str, self.verdicts)
        yield from map(str, self.aggregates)


def _cell(value: object) -> object:
    return spelt(value) if isinstance(value, list | dict) else value


def _for_spreadsheets(frame: pd.DataFrame) -> pd.DataFrame:
    """Puts an apostrophe before text that a spreadsheet would take for a formula."""

    def inert(cell: object) -> object:
        is_formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
        return f"'{cell}" if is_formula else cell

    texts = frame.select_dtypes(exclude=["number", "bool"])
    return frame.assign(**{name: texts[name].map(inert) for name in texts}).rename(columns=inert)
