"""Checks a file that the user asks for, and puts it in place only once it is whole."""

import contextlib
import os
import tempfile
from collections.abc import Collection, Iterator
from pathlib import Path

from ginrl.errors import Problem, Refused
from ginrl.experiment.folder import RunFolder


def output_path(name: str | os.PathLike[str], formats: Collection[str]) -> Path:
    """Returns the path, if its suffix is one of `formats` and it would destroy no result."""
    path = Path(name).expanduser()
    beside = RunFolder(path.parent)
    if format_of(path) not in formats:
        fix = f"end its name with {' or '.join(f'.{each}' for each in formats)}."
        raise Refused(Problem(str(path), "its suffix names no format that is on offer.", fix))
    if path.is_dir():
        raise Refused(Problem(str(path), "this is a folder.", "name a file."))
    logs = (beside.episodes_file.name, beside.iterations_file.name)
    if path.name.lower() in logs and beside.record_file.exists():
        raise Refused(Problem(str(path), "this is a run's own log.", "choose another name."))
    return path


def format_of(path: Path) -> str:
    return path.suffix.lower().removeprefix(".")


@contextlib.contextmanager
def drafting(path: Path) -> Iterator[Path]:
    """Yields a plainly named file to write, which then takes the place of `path`."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        scratch = tempfile.TemporaryDirectory(prefix=".ginrl-", dir=path.parent)
    except OSError as error:
        problem = Problem(str(path), f"{error.strerror}.", "name a place that you can write.")
        raise Refused(problem) from None
    with scratch:
        draft = Path(scratch.name).absolute() / f"draft.{format_of(path)}"
        yield draft
        draft.replace(path)
