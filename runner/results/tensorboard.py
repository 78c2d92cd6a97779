"""Writes the rows of iterations.csv as TensorBoard events."""

import contextlib
import time
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any


class Events:
    """One event file, written anew whenever the run continues, so that no step is in it twice."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._path = directory / f"events.out.tfevents.{time.time_ns()}.ginrl"

    def restart(self, rows: Iterable[Mapping[str, Any]]) -> None:
        self._directory.mkdir(exist_ok=True)
        for old in self._directory.glob("events.out.tfevents.*.ginrl*"):
            with contextlib.suppress(PermissionError):  # Open in TensorBoard, on Windows.
                old.unlink()
        rows = list(rows)
        if rows:
            self._append(rows)

    def add(self, row: Mapping[str, Any]) -> None:
        self._append([row])

    def _append(self, rows: Iterable[Mapping[str, Any]]) -> None:
        # Imported late, since a first step does not need it.
        from tensorboard.compat.proto.event_pb2 import Event, SessionLog
        from tensorboard.compat.proto.summary_pb2 import Summary
        from tensorboard.summary.writer.record_writer import RecordWriter

        events = []
        if not self._path.exists():  # A start tells a running TensorBoard to forget what it read.
            events += [Event(file_version="brain.Event:2")]
            events += [Event(step=0, session_log=SessionLog(status=SessionLog.START))]
        for row in rows:
            with contextlib.suppress(ValueError):  # Someone has typed into the CSV file.
                values = [
                    Summary.Value(tag=name, simple_value=float(value))
                    for name, value in row.items()
                    if name not in ("iteration", "step") and value not in (None, "")
                ]
                events.append(Event(step=int(row["step"]), summary=Summary(value=values)))
        with self._path.open("ab") as file:
            for event in events:
                event.wall_time = time.time()
                RecordWriter(file).write(event.SerializeToString())
