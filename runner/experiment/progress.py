"""Tells the user how a run is going: a bar on a terminal or in a notebook, or else plain lines."""

import collections
import html
import sys
import time
from dataclasses import dataclass
from typing import Any

from tqdm import tqdm

from ginrl import units

LINE_SECONDS = 30
CELL_SECONDS = 1
RATE_SAMPLES = 40


@dataclass(frozen=True)
class Status:
    iteration: int
    step: int
    recent_return: float | None
    stored: int | None  # Steps in the replay, if the agent has one.
    evaluated_steps: int | None  # While evaluating.


@dataclass(frozen=True)
class Outline:
    """The shape of the whole run."""

    total_steps: int
    warm_up_steps: int
    evaluation_share: float  # Seconds of evaluation to expect for each second of training.


class Progress:
    """Shows nothing. Subclasses show a run somewhere."""

    def say(self, text: str) -> None:
        """Shows a message that stays."""

    def begin(self, outline: Outline, status: Status) -> None:
        """Comes before the first update."""

    def update(self, status: Status) -> None:
        """Comes a few times a second."""

    def iteration(self, row: dict[str, Any]) -> None:
        """Comes with each new row of iterations.csv."""

    def end(self) -> None:
        """Comes last, however the run ended."""


class Lines(Progress):
    """Prints a line for each iteration, and one every half minute."""

    def say(self, text: str) -> None:
        print(text, flush=True)

    def begin(self, outline: Outline, status: Status) -> None:
        self._outline = outline
        self._samples = collections.deque([(time.monotonic(), status.step)], RATE_SAMPLES)
        self._shown = -float("inf")
        self._rate = 0.0

    def update(self, status: Status) -> None:
        now = time.monotonic()
        if status.evaluated_steps is not None:
            self._samples.clear()
        self._samples.append((now, status.step))
        then, step = self._samples[0]
        if status.step > step and now > then:
            self._rate = (status.step - step) / (now - then)
        self._show(status, now)

    def iteration(self, row: dict[str, Any]) -> None:
        self.say(self._describe(row))

    def _describe(self, row: dict[str, Any]) -> str:
        shown = ("train_return", "eval_return", "loss")
        facts = [
            f"{name.replace('_', ' ')} {row[name]:.5g}" for name in shown if row[name] is not None
        ]
        facts.append(f"{row['train_steps_per_second']:,.0f} steps/s")
        return f"Iteration {row['iteration']}, step {row['step']:,}: {', '.join(facts)}"

    def _show(self, status: Status, now: float) -> None:
        if now - self._shown >= LINE_SECONDS:
            self._shown = now
            self.say(
                f"Step {status.step:,} of {self._outline.total_steps:,}: {self._facts(status)}"
            )

    def _facts(self, status: Status) -> str:
        outline, facts = self._outline, []
        if status.evaluated_steps is not None:
            facts.append(f"evaluating, {status.evaluated_steps:,} steps")
        elif status.step < outline.warm_up_steps:
            facts.append(f"warming up, {status.step:,} of {outline.warm_up_steps:,}")
        elif self._rate:
            left = (outline.total_steps - status.step) / self._rate * (1 + outline.evaluation_share)
            facts.append(f"{units.duration(left)} left")
        if self._rate and status.evaluated_steps is None:
            facts.append(f"{self._rate:,.0f} steps/s")
        if status.recent_return is not None:
            facts.append(f"return {status.recent_return:,.1f}")
        if status.stored is not None:
            facts.append(f"{status.stored:,} stored of {status.step:,} seen")
        return " | ".join(facts)


class Bar(Lines):
    """Keeps a bar, and a line of facts, under the messages."""

    def say(self, text: str) -> None:
        tqdm.write(text)

    def begin(self, outline: Outline, status: Status) -> None:
        super().begin(outline, status)
        shared: dict[str, Any] = {"file": sys.stdout, "dynamic_ncols": True, "leave": False}
        layout = "{percentage:3.0f}%|{bar}| {n:,}/{total:,} steps"
        self._bars = [
            tqdm(total=outline.total_steps, initial=status.step, bar_format=layout, **shared),
            tqdm(bar_format="{desc}", position=1, **shared),
        ]

    def end(self) -> None:
        for bar in reversed(self._bars):
            bar.close()

    def _show(self, status: Status, now: float) -> None:
        bar, facts = self._bars
        bar.n = status.step
        bar.refresh()
        facts.set_description_str(self._facts(status))


class Cell(Lines):
    """Keeps a bar and the last iteration in one output of a notebook. It needs no widgets."""

    def begin(self, outline: Outline, status: Status) -> None:
        from IPython.display import DisplayHandle

        super().begin(outline, status)
        self._step, self._now, self._last_iteration = status.step, "", ""
        self._output = DisplayHandle()
        self._output.display(self._content(), raw=True)

    def iteration(self, row: dict[str, Any]) -> None:
        self._step, self._last_iteration = row["step"], self._describe(row)

    def end(self) -> None:
        self._now = ""
        self._output.update(self._content(), raw=True)

    def _show(self, status: Status, now: float) -> None:
        self._step = status.step
        if now - self._shown >= CELL_SECONDS:
            self._shown, self._now = now, self._facts(status)
            self._output.update(self._content(), raw=True)

    def _content(self) -> dict[str, str]:
        total = self._outline.total_steps
        lines = [f"{self._step:,} of {total:,} steps", self._now, self._last_iteration]
        text = "\n".join(filter(None, lines))
        bar = f'<progress value="{self._step}" max="{total}" style="width: 100%"></progress>'
        return {"text/plain": text, "text/html": f"{bar}<pre>{html.escape(text)}</pre>"}


def default_progress() -> Progress:
    ipython = sys.modules.get("IPython")
    if ipython and hasattr(ipython.get_ipython(), "kernel"):
        return Cell()
    return Bar() if sys.stdout.isatty() else Lines()
