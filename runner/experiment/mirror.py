"""Keeps a copy of a run in a slow, durable place, such as a mounted Drive."""

import filecmp
import shutil
import time
from pathlib import Path

from ginrl import files
from ginrl.errors import Failed
from ginrl.experiment.checkpoints import Checkpoints
from ginrl.experiment.folder import RunFolder
from ginrl.results.pictures import picture_files

SHARE_OF_TIME = 0.1  # Copies are spaced so that they take at most this much of the run.


class Mirror:
    """The mirror is itself a run folder, and is whole at every moment."""

    def __init__(self, local: RunFolder, remote: RunFolder) -> None:
        self._local, self._remote = local, remote
        self._next_push = 0.0

    @property
    def due(self) -> bool:
        return time.monotonic() >= self._next_push

    def is_up_to_date(self) -> bool:
        """The record is copied last, except to an empty mirror, so the checkpoint counts too."""
        local, remote = self._local, self._remote
        is_same = remote.holds_run() and remote.record() == local.record()
        return is_same and remote.newest_serial == local.newest_serial

    def push(self) -> None:
        """Copies what the mirror lacks."""
        started = time.monotonic()
        _synchronise(self._local, self._remote)
        self._next_push = started + (time.monotonic() - started) / SHARE_OF_TIME

    def pull(self) -> bool:
        """Fetches the run if the mirror has more of it. Returns whether it did."""
        if not self._remote.config_file.exists():
            return False
        if self._local.holds_run() and self._local.newest_serial >= self._remote.newest_serial:
            return False
        _synchronise(self._remote, self._local)
        return True

    def repair(self, path: Path) -> bool:
        """Replaces a damaged local file. Returns whether the mirror had a different copy."""
        copy = self._remote.path / path.relative_to(self._local.path)
        if not copy.is_file() or (path.exists() and _is_same(copy, path)):
            return False
        _copy(copy, path)
        return True


def _synchronise(source: RunFolder, target: RunFolder) -> None:
    """Copies a checkpoint only after all that it refers to, and deletes only after that."""

    def copy_of(path: Path) -> Path:
        return target.path / path.relative_to(source.path)

    stored = [*picture_files(source.picture_dir), *Checkpoints(source).needed()]
    if source.record()["replay_deleted"]:
        stored = [path for path in stored if not path.is_relative_to(source.replay_dir)]
    # Stored files never change, but a mount may lose one that it seemed to have taken.
    lacking = [path for path in stored if _size(path) != _size(copy_of(path))]
    first = [] if target.record_file.exists() else [source.record_file]
    texts = [source.config_file, source.episodes_file, source.iterations_file]
    for path in [*first, *texts, *lacking, source.record_file]:
        if path.exists():  # If not, restoring says so, and falls back.
            _copy(path, copy_of(path))
    target.delete_stored_files(keep=set(map(copy_of, stored)))


def _copy(source: Path, target: Path) -> None:
    with source.open("rb") as original, files.replacing(target) as copy:
        shutil.copyfileobj(original, copy)
        copy.flush()
        if not _is_same(source, Path(copy.name)):
            raise Failed(f"{target} did not read back as it was written. Check that disk or mount.")


def _is_same(first: Path, second: Path) -> bool:
    filecmp.clear_cache()
    return filecmp.cmp(first, second, shallow=False)


def _size(path: Path) -> int | None:
    return path.stat().st_size if path.exists() else None
