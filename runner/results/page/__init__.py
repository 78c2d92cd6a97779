"""The report as one HTML file. It has no script, and loads nothing."""

import collections
import datetime
from collections.abc import Iterable
from typing import TYPE_CHECKING

import jinja2
import numpy as np

from ginrl.experiment.folder import RunFolder
from ginrl.results import charts
from ginrl.results.across_games import MEASURES
from ginrl.results.groups import Group, differing, spelt
from ginrl.results.page.drawing import Drawing
from ginrl.results.pictures import read_pictures
from ginrl.results.published import baselines

if TYPE_CHECKING:
    from ginrl.results.results import Results

FEW_ENVIRONMENTS = 3  # With more, all but the returns is folded away.
MAX_ILLUSTRATED_GROUPS = 4


def render(results: "Results") -> str:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__, "."),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    templates.filters |= {"spelt": spelt, "last": _last, "states": _states}
    pairs = zip(results.groups, results.verdicts, strict=True)
    verdicts = {group: verdict for group, verdict in pairs if baselines(group.environment)}
    sections = [
        {
            "panel": panel,
            "returns": _drawings(map(panel.chart, panel.returns)),
            "stages": _drawings(panel.stage_charts()),
            "pictures": [
                (group.runs[0], picture)
                for group in panel.staged[:MAX_ILLUSTRATED_GROUPS]
                for picture in read_pictures(RunFolder(group.runs[0]).picture_dir)
            ],
            "others": _drawings(map(panel.chart, _other_measures(panel))),
            "bindings": differing([group.config for group in panel.groups]),
            "verdicts": [verdicts[group] for group in panel.groups if group in verdicts],
        }
        for panel in results.panels
    ]
    across = (charts.iqm_chart(results.groups, results.aggregates, each) for each in MEASURES)
    return templates.get_template("report.html").render(
        results=results,
        sections=sections,
        outcomes=collections.Counter(verdict.outcome for verdict in verdicts.values()),
        across=_drawings(across),
        titles=charts.TITLES,
        unfolded=len(sections) <= FEW_ENVIRONMENTS,
        now=datetime.datetime.now().astimezone(),
    )


def _drawings(found: Iterable[charts.Chart | None]) -> list[Drawing]:
    return [Drawing(chart) for chart in found if chart]


def _other_measures(panel: charts.Panel) -> list[str]:
    """The usual ones first, and then the agents' own."""
    logged = (name for group in panel.shown for run in group.runs for name in run.columns)
    skipped = (*charts.BOOKKEEPING, *MEASURES, charts.EPISODES)
    return [name for name in dict.fromkeys([*charts.TITLES, *logged]) if name not in skipped]


def _last(group: Group, measure: str) -> str:
    values = charts.last_values(group, measure)
    spread = f" ± {np.std(values, ddof=1):,.1f}" if len(values) > 1 else ""
    return f"{np.mean(values):,.1f}{spread}" if values else "–"


def _states(group: Group) -> str:
    counts = collections.Counter(run.state for run in group.runs)
    return ", ".join(f"{count} {state}" for state, count in counts.items())
