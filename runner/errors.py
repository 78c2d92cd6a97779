"""The ways a command can stop, and the wording of their messages."""

import difflib
import numbers
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Problem:
    """One thing that is wrong: where, why, and what to do about it."""

    place: str
    cause: str
    fix: str

    def __str__(self) -> str:
        return f"{self.place}\n  Cause: {self.cause}\n  Fix: {self.fix}"


class _Explained:
    def _render_traceback_(self) -> list[str]:
        """What a notebook shows in place of a traceback."""
        return [str(self)]


class Refused(Exception, _Explained):
    """The job was not started, and nothing was changed. Exit status 2."""

    def __init__(self, *problems: Problem) -> None:
        super().__init__(*problems)
        self.problems = problems

    def __str__(self) -> str:
        return "\n\n".join(map(str, self.problems))


class Failed(Exception, _Explained):
    """The job stopped for a known reason. Exit status 1."""


class Interrupted(KeyboardInterrupt, _Explained):
    """The job was saved and stopped by a signal. Exit status 128 + the signal's number."""

    def __init__(self, signal_number: int) -> None:
        super().__init__(signal_number)
        self.signal_number = signal_number

    def __str__(self) -> str:
        return "Interrupted. Run it again to continue."


class Damaged(Exception):
    """A stored file is missing, or is not what was written."""

    def __init__(self, path: Path, cause: str) -> None:
        super().__init__(path, cause)
        self.path, self.cause = path, cause

    def __str__(self) -> str:
        return f"{self.path} {self.cause}"


def require_whole(name: str, value: object, *, least: int) -> None:
    """Raises Refused unless the argument or flag called `name` is a count."""
    if not isinstance(value, numbers.Integral) or int(value) < least:
        fix = f"use a whole number, {least} or more."
        place = f"{name} {value}" if name.startswith("--") else f"{name} = {value!r}"
        raise Refused(Problem(place, "the value is out of range.", fix))


def closest(word: str, choices: Iterable[str]) -> str | None:
    """Returns the choice that `word` is a near miss of, in any letter case."""
    by_lower_case = {choice.lower(): choice for choice in choices}
    matches = difflib.get_close_matches(word.lower()[:100], by_lower_case, n=1)
    return by_lower_case[matches[0]] if matches else None


def install_command(extra: str) -> str:
    """Says how to install one of ginrl's optional extras."""
    # Box2D is compiled as it installs, and does not declare the tools for that.
    tools = "swig setuptools && pip install --no-build-isolation " if extra == "box2d" else ""
    return f'in the ginrl repository, run: pip install {tools}".[{extra}]"'
