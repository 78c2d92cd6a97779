"""A sweep's folder: run folders, what each run printed, and the files that runs report in."""

import contextlib
import json
import sys
from collections.abc import Iterator
from pathlib import Path

import filelock

from ginrl.config.read import PathLike
from ginrl.errors import Problem, Refused
from ginrl.experiment.folder import RunFolder
from ginrl.study.job import Job, Report
from ginrl.study.runs import Run


class SweepFolder:
    def __init__(self, path: PathLike) -> None:
        self.path = Path(path).expanduser().absolute()
        self.output_dir = self.path / "output"
        self.private_dir = self.path / ".sweep"
        self._reports_dir = self.private_dir / "reports"

    def check(self) -> None:
        if self.path.is_file():
            raise self._refusal("this is a file.", "name a folder.")
        if RunFolder(self.path).record_file.exists():
            raise self._refusal("it holds a single run.", "name a folder for the sweep.")

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Creates the folder, keeps other sweeps out, and forgets an earlier one's reports."""
        with contextlib.ExitStack() as stack:
            try:
                self.output_dir.mkdir(parents=True, exist_ok=True)
                self._reports_dir.mkdir(parents=True, exist_ok=True)
                stack.enter_context(filelock.FileLock(self.private_dir / "lock", blocking=False))
            except filelock.Timeout:
                raise self._refusal("another sweep is using it.", "stop that one first.") from None
            except OSError as error:
                fix = "name a folder that you can write."
                raise self._refusal(f"{error.strerror}.", fix) from None
            for path in self._reports_dir.glob("*.json"):
                path.unlink(missing_ok=True)
            yield

    def job(self, run: Run) -> Job:
        """The config travels as text, so editing a gin file changes no run that is waiting."""
        return Job(
            folder=str(run.folder),
            config=run.config.text(),
            threads=run.threads,
            output_file=str(self.output_file(run)),
            report_file=str(self._report_file(run.name)),
            working_dir=str(Path.cwd()),
            module_path=[str(Path(entry).absolute()) for entry in sys.path],
        )

    def output_file(self, run: Run) -> Path:
        return self.output_dir / f"{run.name}.txt"

    def reports(self) -> Iterator[tuple[str, Report]]:
        """Yields the latest word from each run that has begun, by the run's name."""
        for path in self._reports_dir.glob("*.json"):
            with contextlib.suppress(OSError, ValueError):  # It is being written.
                yield path.stem, Report(**json.loads(path.read_bytes()))

    def forget_report(self, name: str) -> None:
        with contextlib.suppress(PermissionError):  # Still open, on Windows.
            self._report_file(name).unlink(missing_ok=True)

    def _report_file(self, name: str) -> Path:
        return self._reports_dir / f"{name}.json"

    def _refusal(self, cause: str, fix: str) -> Refused:
        return Refused(Problem(str(self.path), cause, fix))
