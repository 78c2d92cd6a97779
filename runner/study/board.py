"""Shows each run's state: a live table on a terminal, and a line for each change elsewhere."""

import contextlib
import time
from collections.abc import Callable, Iterator, Sequence

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Column, Table
from rich.text import Text

from ginrl.study.runs import Run, State
from ginrl.study.summary import counts

LINE_SECONDS = 300
_COLOURS = {State.RUNNING: "cyan", State.FAILED: "red", State.FINISHED: "green"}


@contextlib.contextmanager
def showing(runs: Sequence[Run]) -> Iterator[Callable[[], None]]:
    """Yields a function that brings the display up to date."""
    console = Console(force_jupyter=False)
    if not console.file.isatty():
        yield _Lines(runs).refresh
        return
    with Live(console=console, auto_refresh=False) as live:
        yield lambda: live.update(table(runs, console.height - 5), refresh=True)


def table(runs: Sequence[Run], rows: int) -> Group:
    """Returns a table of at most `rows` runs: those that run or have failed come first."""
    order = list(State)
    shown = runs if len(runs) <= rows else sorted(runs, key=lambda run: order.index(run.state))
    result = Table(
        Column("Run", overflow="ellipsis"),
        Column("State", no_wrap=True),
        Column(""),
        Column("Steps", justify="right", no_wrap=True),
        Column("Return", justify="right", no_wrap=True),
        box=None,
        pad_edge=False,
    )
    for run in shown[: max(1, rows)]:
        result.add_row(
            Text(run.name),
            Text(run.state, _COLOURS.get(run.state, "")),
            ProgressBar(run.total_steps, run.step, width=10),
            f"{run.step:,}",
            "" if run.recent_return is None else f"{run.recent_return:,.1f}",
        )
    return Group(result, Text(counts(runs)))


class _Lines:
    """Prints each change of state, and now and then how far the running ones are."""

    def __init__(self, runs: Sequence[Run]) -> None:
        self._states = {run: run.state for run in runs}
        self._due = time.monotonic() + LINE_SECONDS

    def refresh(self) -> None:
        if is_due := time.monotonic() >= self._due:
            self._due = time.monotonic() + LINE_SECONDS
        for run, state in self._states.items():
            if run.state is not state or (is_due and state is State.RUNNING):
                self._states[run] = run.state
                facts = f"step {run.step:,} of {run.total_steps:,}"
                if run.recent_return is not None:
                    facts += f", return {run.recent_return:,.1f}"
                print(f"{run.state:8}  {run.name}  {facts}", flush=True)
