"""A run folder: its layout, its lock and its record. docs/run-folder.md gives the format."""

import contextlib
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import filelock

from ginrl import files
from ginrl.errors import Problem, Refused

FORMAT_VERSION = 1
_LOCK = ".ginrl-lock"
_CLUTTER = (_LOCK, ".DS_Store", ".ipynb_checkpoints", "Thumbs.db", "desktop.ini", "lost+found")


class RunFolder:
    """Nothing in the folder holds its own path, so it can be moved or copied."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser()
        self.config_file = self.path / "config.gin"
        self.record_file = self.path / "run.json"
        self.episodes_file = self.path / "episodes.csv"
        self.iterations_file = self.path / "iterations.csv"
        self.tensorboard_dir = self.path / "tensorboard"
        self.checkpoint_dir = self.path / "checkpoints"
        self.replay_dir = self.path / "replay"
        self.picture_dir = self.path / "pictures"

    def holds_run(self) -> bool:
        """Returns whether a run is here. Raises Refused if something else is."""
        try:
            if self.record_file.exists():
                self.record()
                return True
            entries = sorted(self.path.iterdir()) if self.path.exists() else []
        except OSError as error:
            raise self._refusal(f"{error.strerror}.", "name a folder that you can write.") from None
        others = [e.name for e in entries if e.name not in _CLUTTER and e.suffix != files.PARTIAL]
        if others:
            raise self._refusal(
                f"it holds other files, such as {others[0]}, and no run (no run.json).",
                "name a new or empty folder.",
            )
        return False

    def record(self) -> dict[str, Any]:
        """Returns run.json. Raises Refused if this release cannot read it."""
        try:
            record = json.loads(self.record_file.read_text(encoding="utf-8-sig"))
            version = record["format_version"]
            is_newer = version > FORMAT_VERSION
        except (OSError, ValueError, LookupError, TypeError, RecursionError) as error:
            raise self._refusal(
                f"it has no readable run.json of ginrl's ({type(error).__name__}: {error}).",
                "name a run folder, or put the file back from a copy.",
            ) from None
        if is_newer:
            raise self._refusal(
                f"it has format version {version}, and this ginrl reads up to {FORMAT_VERSION}.",
                "upgrade ginrl.",
            )
        return record

    def has_finished(self, total_steps: int) -> bool:
        """Returns whether a run is here that has nothing left to train."""
        record = self.record() if self.holds_run() else {}
        return record.get("state") == "finished" and record["step"] >= total_steps

    def write_record(self, record: dict[str, Any]) -> None:
        files.write_text(self.record_file, json.dumps(record, indent=2) + "\n")

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Creates the folder, and keeps others out. The system frees the lock if we are killed."""
        lock = filelock.FileLock(self.path / _LOCK)
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock.acquire(blocking=False)
        except filelock.Timeout:
            raise self._refusal(
                "another process is training in it.", "stop that one, or name another folder."
            ) from None
        except OSError as error:
            raise self._refusal(f"{error.strerror}.", "name a folder that you can write.") from None
        try:
            yield
        finally:
            lock.release()

    def checkpoint_path(self, serial: int) -> Path:
        return self.checkpoint_dir / f"checkpoint-{serial:09d}.ckpt"

    def checkpoints(self) -> list[Path]:
        """Returns the checkpoints, newest first."""
        return sorted(self.checkpoint_dir.glob(f"checkpoint-{'[0-9]' * 9}.ckpt"), reverse=True)

    @property
    def newest_serial(self) -> int:
        """The number of the newest checkpoint, or 0."""
        return next((int(path.stem.partition("-")[2]) for path in self.checkpoints()), 0)

    def stored_bytes(self) -> int:
        """Returns the size of the replay, the checkpoints and the other folders."""
        total = 0
        for path in self.path.glob("*/**/*"):
            with contextlib.suppress(FileNotFoundError):  # A live run has just deleted it.
                total += path.stat().st_size
        return total

    def delete_stored_files(self, keep: set[Path]) -> None:
        """Deletes our checkpoints and segments, other than `keep`. Users' own files stay."""
        patterns = ["checkpoints/checkpoint-?????????.ckpt", "checkpoints/best-??????*.ckpt"]
        patterns += ["replay/**/*.seg", f"checkpoints/*{files.PARTIAL}", f"replay/*{files.PARTIAL}"]
        for path in [path for pattern in patterns for path in self.path.glob(pattern)]:
            if path not in keep:
                with contextlib.suppress(PermissionError):  # Open in a reader, on Windows.
                    path.unlink(missing_ok=True)

    def _refusal(self, cause: str, fix: str) -> Refused:
        return Refused(Problem(str(self.path), cause, fix))
