"""Writes a run's CSV files and TensorBoard events, and rolls them back to a checkpoint."""

import csv
import io
import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from ginrl import files
from ginrl.envs.player import Episode
from ginrl.experiment.folder import RunFolder
from ginrl.results.tensorboard import Events


class Logs:
    """A checkpoint holds the number of rows in each table. Events follow from iterations.csv."""

    def __init__(self, folder: RunFolder) -> None:
        self._episodes = _Table(folder.episodes_file, "phase iteration step return length")
        self._iterations = _Table(
            folder.iterations_file,
            "iteration step train_return eval_return loss train_steps_per_second",
        )
        self._events = Events(folder.tensorboard_dir)

    def roll_back(self) -> Iterator[str]:
        """Drops every row that the restored checkpoint does not know. Yields what is amiss."""
        for table in (self._episodes, self._iterations):
            expected = table.count
            table.rewrite()
            if table.count < expected:
                yield f"{table.path.name} has lost {expected - table.count:,} of its rows."
        self._events.restart(self._iterations.rows())

    def add_episode(self, phase: str, iteration: int, step: int, episode: Episode) -> None:
        self._episodes.add([phase, iteration, step, episode.score, episode.length])

    def add_iteration(self, row: dict[str, Any]) -> None:
        table = self._iterations
        if new := [name for name in row if name not in table.columns]:
            table.rewrite(new_columns=new)  # An agent's own metrics appear after its warm-up.
        table.add([row.get(name) for name in table.columns])
        self._events.add(row)

    def flush(self) -> None:
        self._episodes.flush()
        self._iterations.flush()

    def state_dict(self) -> dict[str, int]:
        self.flush()
        files.sync(self._episodes.path)
        files.sync(self._iterations.path)
        return {"episodes": self._episodes.count, "iterations": self._iterations.count}

    def load_state_dict(self, state: dict[str, int]) -> None:
        self._episodes.count, self._iterations.count = state["episodes"], state["iterations"]


class _Table:
    """A CSV file. It is opened for each write, so an editor that replaces it loses us nothing."""

    def __init__(self, path: Path, columns: str) -> None:
        self.path, self.columns, self.count = path, columns.split(), 0
        self._unwritten: list[list[Any]] = []

    def add(self, row: list[Any]) -> None:
        self._unwritten.append(row)
        self.count += 1

    def flush(self) -> None:
        if self._unwritten:
            with self.path.open("ab") as file:
                file.write(_encoded(self._unwritten))
            self._unwritten.clear()

    def rows(self) -> Iterator[dict[str, str]]:
        if self.path.exists():
            with self.path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
                yield from itertools.islice(csv.DictReader(file, restval=""), self.count)

    def rewrite(self, new_columns: Iterable[str] = ()) -> None:
        """Leaves the file with its first `count` rows, and with more columns if asked."""
        self.flush()
        present = filter(None, next(self.rows(), {}))
        self.columns = list(dict.fromkeys([*self.columns, *present, *new_columns]))
        kept = 0
        with files.replacing(self.path) as file:
            file.write(_encoded([self.columns]))
            for row in self.rows():
                file.write(_encoded([[row.get(name) for name in self.columns]]))
                kept += 1
        self.count = kept


def _encoded(rows: Iterable[list[Any]]) -> bytes:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue().encode()
