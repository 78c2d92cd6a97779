"""Draws charts with Matplotlib, for a paper or a notebook. It leaves pyplot's state alone."""

import io
import math
import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import NullLocator

from ginrl.results.charts import Chart, short_number

PANEL_INCHES = (4.0, 2.9)
LEGEND_LINE_INCHES = 0.19
LABEL_LETTERS = 48
# Journals want fonts that are not Type 3, and text that can be edited.
_FILE_SETTINGS = {"pdf.fonttype": 42, "svg.fonttype": "none", "svg.hashsalt": "ginrl"}


class Plot(Figure):
    """A Matplotlib figure that a notebook shows without pyplot."""

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png", dpi=100)
        return image.getvalue()


def draw(charts: Sequence[Chart]) -> Plot:
    """Returns a grid with one legend below it, or one a chart where a colour has several uses."""
    columns = len(charts) if len(charts) <= 3 else math.ceil(math.sqrt(len(charts)))
    rows = math.ceil(len(charts) / columns)
    figure = Plot(layout="constrained")
    legends = [
        _draw_chart(figure.add_subplot(rows, columns, i), chart)
        for i, chart in enumerate(charts, 1)
    ]
    shared = {key: line for legend in legends for key, line in legend.items()}
    is_shared = (
        len({style for _, style in shared}) == len(shared) == len({label for label, _ in shared})
    )
    if is_shared or len(charts) == 1:
        _add_legend(figure, shared, loc="outside lower center", ncols=columns)
    else:
        for axes, legend in zip(figure.axes, legends, strict=True):
            _add_legend(axes, legend, loc="best", fontsize="x-small")
    below = LEGEND_LINE_INCHES * math.ceil(len(shared) / columns) * (is_shared or len(charts) == 1)
    width, height = PANEL_INCHES
    figure.set_size_inches(max(5.0, width * columns), height * rows + below)
    return figure


def save(figure: Figure, path: Path) -> None:
    with matplotlib.rc_context(_FILE_SETTINGS):  # type: ignore[arg-type]
        figure.savefig(path, dpi=min(200, 6_000 / figure.get_figwidth()))


_Legend = dict[tuple[str, tuple[str, bool]], Line2D]


def _draw_chart(axes: Axes, chart: Chart) -> _Legend:
    legend = {}
    for curve in chart.curves:
        is_short = len(curve.steps) < 3
        (line,) = axes.plot(
            curve.steps,
            curve.mean,
            color=curve.colour,
            linestyle="--" if curve.published else "-",
            linewidth=1.1 if curve.published else 1.6,
            marker=("D" if curve.published else "o") if is_short else "",
            markersize=4,
            fillstyle="none" if curve.published else "full",
            clip_on=False,
        )
        line.set_in_layout(False)
        alpha = 0.08 if curve.published else 0.2
        axes.fill_between(*curve.band, color=curve.colour, alpha=alpha, lw=0)
        legend[curve.label, (curve.colour, curve.published)] = line
    if chart.logarithmic:
        axes.set_xscale("log")
        axes.xaxis.set_minor_locator(NullLocator())
    else:
        axes.locator_params(axis="x", nbins=5, steps=[1, 2, 2.5, 5, 10])
    axes.set_xlim(*chart.step_range)
    axes.xaxis.set_major_formatter(lambda value, _: short_number(value))
    axes.set_title(chart.subject, parse_math=False, fontsize="medium")
    axes.set_xlabel(chart.axis, parse_math=False)
    axes.set_ylabel(chart.measure, parse_math=False)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    return legend


def _add_legend(owner: Figure | Axes, lines: _Legend, **options: Any) -> None:
    labels = [textwrap.fill(label, LABEL_LETTERS, max_lines=3) for label, _ in lines]
    settings: dict[str, Any] = {"frameon": False, "fontsize": "small"} | options
    for text in owner.legend(list(lines.values()), labels, **settings).get_texts():
        text.set_parse_math(False)  # A run's name may hold dollar signs.
