"""Reads gin files and flags, with their includes, into one list of statements."""

import functools
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from ginrl.config import shipped
from ginrl.config.dopamine import includes
from ginrl.config.dopamine.names import speaks_dopamine
from ginrl.config.parse import Include, parse, parse_flag
from ginrl.config.statements import Binding, Statement
from ginrl.errors import Problem, closest

MAX_BYTES = 1_000_000  # Over all files, counting a file each time it is included.
MAX_FILES = 1_000
MAX_INCLUDE_DEPTH = 32

PathLike = str | os.PathLike[str]


@dataclass
class Source:
    """What the user wrote, in the order that it applies: a later statement wins."""

    statements: list[Statement] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def read(
    gin_files: Sequence[PathLike], gin_bindings: Sequence[str], over: Sequence[str] = ()
) -> Source:
    """Reads the files, then the bindings, and translates them. Faults are collected, not raised."""
    reader = _Reader()
    for name in gin_files:
        reader.include(os.fspath(name), "--gin_files", ())
    for flag, texts in (("--gin_bindings", gin_bindings), ("--over", over)):
        for text in texts:
            reader.take(parse_flag(text, flag), ())
    if not speaks_dopamine(reader.source.statements):
        return reader.source

    from ginrl.config.dopamine.translate import translate

    return translate(reader.source)


class _Reader:
    def __init__(self) -> None:
        self.source = Source()
        self._bytes = self._files = 0

    def take(self, items: Iterable[Statement | Include | Problem], chain: tuple[Path, ...]) -> None:
        for item in items:
            if isinstance(item, Include):
                self.include(item.name, item.origin, chain)
            elif isinstance(item, Problem):
                self.source.problems.append(item)
            else:
                self.source.statements.append(item)

    def include(self, name: str, origin: str, chain: tuple[Path, ...]) -> None:
        """Reads the file called `name`, which the files in `chain` led to."""
        if self._over_limit():
            return
        try:
            path = _locate(name, chain[-1] if chain else None)
            text = self._text(path, chain)
        except _Unreadable as error:
            self.source.problems.append(Problem(f"{origin}: {name}", *error.args))
        except (OSError, ValueError, RuntimeError) as error:
            problem = Problem(f"{origin}: {name}", f"{error}.", "name a file that you can read.")
            self.source.problems.append(problem)
        else:
            inside = path.is_relative_to(shipped.ROOT)
            label = f"configs/{path.relative_to(shipped.ROOT).as_posix()}" if inside else path
            self.take(_parsed(text, str(label), inside), (*chain, path))

    def _text(self, path: Path, chain: tuple[Path, ...]) -> str:
        if any(path.samefile(including) for including in chain):
            cycle = " -> ".join(map(str, (*chain, path)))
            raise _Unreadable(f"the includes form a cycle: {cycle}.", "remove one of them.")
        if len(chain) >= MAX_INCLUDE_DEPTH:
            raise _Unreadable(f"includes nest over {MAX_INCLUDE_DEPTH} deep.", "flatten them.")
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            text = file.read(MAX_BYTES + 1)
        if "\0" in text:
            raise _Unreadable(
                f"line {text.count(chr(10), 0, text.index(chr(0))) + 1} is binary data or UTF-16.",
                "name a gin file, saved as UTF-8.",
            )
        self._bytes += len(text)
        self._files += 1
        if self._over_limit():
            raise _Unreadable(
                f"a config is limited to {MAX_BYTES:,} characters in {MAX_FILES:,} files.",
                "check that this is a gin file, and that it is not included over and over.",
            )
        return text

    def _over_limit(self) -> bool:
        return self._bytes > MAX_BYTES or self._files > MAX_FILES


@functools.lru_cache(maxsize=64)  # A sweep reads the same files for each of its settings.
def _parsed(text: str, label: str, is_shipped: bool) -> tuple[Statement | Include | Problem, ...]:
    items = parse(text, lambda line: f"{label}:{line}")
    return tuple(replace(x, shipped=is_shipped) if isinstance(x, Binding) else x for x in items)


class _Unreadable(Exception):
    """Holds a cause and a fix."""


def _locate(name: str, including: Path | None) -> Path:
    """Looks beside the including file, in the working directory, then among the shipped files."""
    path = Path(name.strip()).expanduser()
    places = [path, shipped.shipped_path(path)]
    if including is not None:
        if including.is_relative_to(shipped.ROOT):  # A stray file must not alter a shipped config.
            places.reverse()
        places.insert(0, including.parent / path)
    for place in [*places, *includes.places(path, including)]:
        if place.exists() and not place.is_dir():
            return place
    siblings = [str(sibling) for sibling in path.parent.glob("*.gin")]
    match = closest(name.removeprefix("configs/"), [*siblings, *shipped.shipped_configs()])
    raise _Unreadable(
        "this is a folder." if path.is_dir() else "there is no such file.",
        f"did you mean {match}?" if match else "check the path, or see `ginrl configs`.",
    )
