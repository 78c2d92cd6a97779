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
RATE_SECONDS = 1  # A shorter stretch may hold no update, and promise far too much.


@dataclass(frozen=True)
class StageStatus:
    title: str
    done: int
    steps: int
    unit: str


@dataclass(frozen=True)
class Status:
    iteration: int
    step: int
    recent_return: float | None
    stored: int | None  # Steps in the replay, if the agent has one.
    evaluated_steps: int | None  # While evaluating.
    stage: StageStatus | None = None
    stall: str | None = None  # Why updates that are due are not being made.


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
        self._rate, self._stage = 0.0, status.stage

    def update(self, status: Status) -> None:
        now = time.monotonic()
        if status.evaluated_steps is not None:
            self._samples.clear()
        if status.stage and self._stage and status.stage.title != self._stage.title:
            self._samples.clear()
            self._rate = 0.0
        self._stage = status.stage
        self._samples.append((now, status.step))
        then, step = self._samples[0]
        if status.step > step and now - then >= RATE_SECONDS:
            self._rate = (status.step - step) / (now - then)
        self._show(status, now)

    def iteration(self, row: dict[str, Any]) -> None:
        self.say(self._describe(row))

    def _describe(self, row: dict[str, Any]) -> str:
        shown: tuple[str, ...] = ("train_return", "eval_return", "eval_distance", "loss")
        if self._stage:
            shown = (*shown, *(name for name in row if name.endswith(("_loss", "_return"))))
        known = [name for name in dict.fromkeys(shown) if row.get(name) is not None]
        facts = [f"{name.replace('_', ' ')} {row[name]:.5g}" for name in known]
        facts.append(self._speed(row["train_steps_per_second"]))
        place = f"Iteration {row['iteration']}, step {row['step']:,}"
        return f"{self._place(row['step']) if self._stage else place}: {', '.join(facts)}"

    def _extent(self, step: int) -> tuple[int, int, str]:
        """Returns what is done, the total and their unit: of the stage, or else of the run."""
        stage, total = self._stage, self._outline.total_steps
        return (stage.done, stage.steps, stage.unit) if stage else (step, total, "steps")

    def _place(self, step: int) -> str:
        done, total, unit = self._extent(step)
        if self._stage:
            return f"{self._stage.title}, {done:,} of {total:,} {unit}"
        return f"Step {done:,} of {total:,}"

    def _speed(self, rate: float) -> str:
        figure = f"{rate:,.0f}" if rate >= 10 else f"{rate:.2g}"
        return f"{figure} {self._stage.unit if self._stage else 'steps'}/s"

    def _show(self, status: Status, now: float) -> None:
        if now - self._shown >= LINE_SECONDS:
            self._shown = now
            self.say(f"{self._place(status.step)}: {self._facts(status) or 'starting'}")

    def _facts(self, status: Status) -> str:
        outline, facts = self._outline, []
        if status.evaluated_steps is not None:
            facts.append(f"evaluating, {status.evaluated_steps:,} steps")
        elif status.step < outline.warm_up_steps:
            facts.append(f"warming up, {status.step:,} of {outline.warm_up_steps:,}")
        elif self._rate:
            done, total, _ = self._extent(status.step)
            left = (
                (total - done) / self._rate * (1 if self._stage else 1 + outline.evaluation_share)
            )
            facts.append(f"{units.duration(left)} left{' in this stage' * bool(self._stage)}")
        if self._rate and status.evaluated_steps is None:
            facts.append(self._speed(self._rate))
        if status.recent_return is not None:
            facts.append(f"return {status.recent_return:,.1f}")
        if status.stall:
            facts.append("stalled")
        if status.stored is not None and not self._stage:
            facts.append(f"{status.stored:,} stored of {status.step:,} seen")
        return " | ".join(facts)


class Bar(Lines):
    """Keeps a bar, and a line of facts, under the messages."""

    def say(self, text: str) -> None:
        tqdm.write(text)

    def begin(self, outline: Outline, status: Status) -> None:
        super().begin(outline, status)
        shared: dict[str, Any] = {"file": sys.stdout, "dynamic_ncols": True, "leave": False}
        layout = "{desc}{percentage:3.0f}%|{bar}| {n:,}/{total:,} {unit}"
        self._bars = [
            tqdm(
                total=outline.total_steps,
                initial=status.step,
                unit="steps",
                bar_format=layout,
                **shared,
            ),
            tqdm(bar_format="{desc}", position=1, **shared),
        ]

    def end(self) -> None:
        for bar in reversed(self._bars):
            bar.close()

    def _show(self, status: Status, now: float) -> None:
        bar, facts = self._bars
        bar.n, bar.total, bar.unit = self._extent(status.step)
        bar.set_description_str(f"{self._stage.title} " if self._stage else "")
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
        done, total, _ = self._extent(self._step)
        place = self._place(done) if self._stage else f"{done:,} of {total:,} steps"
        lines = [place, self._now, self._last_iteration]
        text = "\n".join(filter(None, lines))
        bar = f'<progress value="{done}" max="{total}" style="width: 100%"></progress>'
        return {"text/plain": text, "text/html": f"{bar}<pre>{html.escape(text)}</pre>"}


def default_progress() -> Progress:
    ipython = sys.modules.get("IPython")
    if ipython and hasattr(ipython.get_ipython(), "kernel"):
        return Cell()
    return Bar() if sys.stdout.isatty() else Lines()
