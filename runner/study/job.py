"""A run as every executor starts it: a process that saves and ends when its starter does."""

import contextlib
import dataclasses
import json
import os
import subprocess
import sys
import threading
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

POLL_SECONDS = 0.05
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


@dataclass(frozen=True)
class Job:
    """All that a node needs to train a run."""

    folder: str
    config: str
    threads: int
    output_file: str
    report_file: str
    working_dir: str
    module_path: list[str]


@dataclass(frozen=True)
class Report:
    """What a run last said of itself. `state` is the value of a `runs.State`."""

    state: str
    step: int | None = None
    recent_return: float | None = None
    error: str = ""


class Process:
    """Trains a job in `ginrl.study.worker`.

    The worker's input is its lifeline: it saves and ends once that closes. The system closes it
    however this process dies, and on every platform. The worker has its own session, so that
    Ctrl-C reaches it only this way.
    """

    def __init__(self, job: Job, variables: Mapping[str, str] | None = None) -> None:
        threads = dict.fromkeys(_THREAD_VARIABLES, str(job.threads))
        with Path(job.output_file).open("ab") as output:
            self._process = subprocess.Popen(
                [sys.executable, "-X", "utf8", "-m", "ginrl.study.worker", job.folder],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                cwd=job.working_dir if Path(job.working_dir).is_dir() else None,
                env={**os.environ, **threads, **(variables or {})},
                start_new_session=True,
                creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
            )
        # A thread reaps it, so that `wait` holds no lock and a signal handler may call it.
        threading.Thread(target=self._process.wait, daemon=True).start()
        assert self._process.stdin
        self._lifeline = self._process.stdin
        with contextlib.suppress(OSError):  # It died at once, as its status will show.
            self._lifeline.write(json.dumps(dataclasses.asdict(job)).encode() + b"\n")
            self._lifeline.flush()

    @property
    def status(self) -> int | None:
        """The exit status of `ginrl train`, or None while it runs."""
        return self._process.returncode

    def stop(self) -> None:
        """Asks it to save and end."""
        with contextlib.suppress(OSError):
            self._lifeline.close()

    def kill(self) -> None:
        self._process.kill()

    def wait(self) -> int:
        while self.status is None:
            time.sleep(POLL_SECONDS)
        self.stop()
        return self.status


def ending(status: int) -> str:
    """Explains the end of a process that left no word of its own."""
    if status < 0 or status > 128:
        number = -status if status < 0 else status - 128
        hint = ", as happens when memory runs out" * (number == 9)
        return f"its process was ended by signal {number}{hint}."
    return f"its process ended with status {status}."
