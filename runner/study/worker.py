"""The process that trains one run of a sweep. `job.Process` starts it."""

import contextlib
import dataclasses
import json
import os
import signal
import sys
import threading
import time
import traceback
from pathlib import Path
from typing import Any, BinaryIO

import ginrl
from ginrl.errors import Failed, Interrupted, Refused
from ginrl.experiment.folder import RunFolder
from ginrl.experiment.progress import Lines, Outline, Status
from ginrl.study.job import Job, Report
from ginrl.study.runs import State

REPORT_SECONDS = 2.0
SAVE_SECONDS = 120  # A run that has not saved by then is stuck, and its last checkpoint stands.


def main() -> int:
    """Returns the exit status that `ginrl train` would."""
    if sys.platform != "win32":  # Slurm warns every process of a job. Our starter acts on it.
        signal.signal(signal.SIGUSR2, signal.SIG_IGN)
    lifeline = _take_input()
    job = Job(**json.loads(lifeline.readline()))
    threading.Thread(target=_stop_at_end_of, args=[lifeline], daemon=True).start()
    sys.path += [entry for entry in job.module_path if entry not in sys.path]

    reporter = _Reporter(Path(job.report_file))
    reporter.report(State.RUNNING)
    try:
        _await_turn(RunFolder(job.folder))
        ginrl.train(job.folder, gin_bindings=job.config, progress=reporter)
    except Interrupted as interruption:
        reporter.report(State.STOPPED)
        return 128 + interruption.signal_number
    except (Refused, Failed) as error:
        reporter.say(str(error))
        reporter.report(State.FAILED, str(error))
        return 2 if isinstance(error, Refused) else 1
    except Exception as error:
        traceback.print_exc()
        reporter.report(State.FAILED, f"{type(error).__name__}: {error}")
        return 1
    reporter.report(State.FINISHED)
    return 0


class _Reporter(Lines):
    """Prints as `ginrl train` does, and keeps a report in a file for the sweep's table."""

    def __init__(self, path: Path) -> None:
        self._path, self._due = path, 0.0
        self._latest = Report(State.RUNNING)

    def begin(self, outline: Outline, status: Status) -> None:
        super().begin(outline, status)
        self.update(status)

    def update(self, status: Status) -> None:
        super().update(status)
        self._latest = Report(State.RUNNING, status.step, status.recent_return)
        if time.monotonic() >= self._due:
            self._due = time.monotonic() + REPORT_SECONDS
            self.report(State.RUNNING)

    def iteration(self, row: dict[str, Any]) -> None:
        super().iteration(row)
        self._latest = Report(State.RUNNING, row["step"], row["train_return"])

    def report(self, state: State, error: str = "") -> None:
        report = dataclasses.replace(self._latest, state=state, error=error)
        with contextlib.suppress(OSError):  # The table is not worth a run.
            self._path.write_text(json.dumps(dataclasses.asdict(report), default=float))


def _take_input() -> BinaryIO:
    """Moves the input aside: on Windows, a read that waits there holds up loading libraries."""
    taken = os.fdopen(os.dup(0), "rb", buffering=0)
    with Path(os.devnull).open("rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    return taken


def _stop_at_end_of(lifeline: BinaryIO) -> None:
    lifeline.read()
    signal.raise_signal(signal.SIGTERM)
    time.sleep(SAVE_SECONDS)
    os._exit(128 + signal.SIGTERM)


def _await_turn(folder: RunFolder) -> None:
    """Waits for an earlier attempt, which may have outlived its starter and still be saving."""
    deadline = time.monotonic() + SAVE_SECONDS
    while folder.path.is_dir() and time.monotonic() < deadline:
        with contextlib.suppress(Refused), folder.locked():
            return
        time.sleep(0.2)


if __name__ == "__main__":
    sys.exit(main())
