"""Finds the runs in and below some folders."""

import os
import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from ginrl.errors import Damaged, Problem, Refused
from ginrl.results import dopamine_logs
from ginrl.results.published import baselines, random_and_human
from ginrl.results.run import FEW_ITERATIONS, DopamineRun, Run, printable

UNKNOWN_ENVIRONMENT = "Unknown environment"


class _Found(NamedTuple):
    folder: Path
    logs: Path | None  # If it is Dopamine's.
    depth: int  # 1 for a folder that was given itself.


def find_runs(
    paths: Iterable[str | os.PathLike[str]], environment: str | None = None
) -> tuple[list[Run], list[Problem]]:
    """Returns the runs that can be read, and what is wrong with the others. Raises Refused.

    Args:
        paths: each must hold a run, at any depth.
        environment: of Dopamine's logs, which do not say.
    """
    found: dict[Path, _Found] = {}
    for given in paths:
        path = Path(given).expanduser()
        if not (runs_here := list(_search(path))):
            cause = "it holds no run." if path.exists() else "there is no such folder."
            fix = "name a run's folder, a folder with runs below it, or Dopamine's logs/."
            raise Refused(Problem(printable(str(path)), cause, fix))
        found |= {each.folder.resolve(): each for each in runs_here}
    if not found:
        raise Refused(Problem("runs", "none is given.", "name at least one folder."))

    runs = []
    problems: list[Problem] = []
    for (folder, logs, _), name in zip(found.values(), _names(found.values()), strict=True):
        try:
            run = _imported(folder, logs, name, environment) if logs else Run.read(folder, name)
            # Read now, so that one bad file costs one run.
            if len(run.columns["step"]) < FEW_ITERATIONS:
                run.training_episodes  # noqa: B018
            runs.append(run)
        except Refused as refusal:
            problems += refusal.problems
        except Damaged as error:
            problems.append(
                Problem(
                    str(error.path), f"it {error.cause}.", "mend it, or put it back from a copy."
                )
            )
    runs, copies = _without_copies(runs)
    problems += copies
    problems = [Problem(printable(p.place), printable(p.cause), p.fix) for p in problems]
    if not runs:
        raise Refused(*problems)
    return runs, problems


def _without_copies(runs: list[Run]) -> tuple[list[Run], list[Problem]]:
    """A run and its mirror would count as two seeds. The one that has come further stays."""
    originals: dict[str | None, Run] = {}
    for run in sorted(runs, key=lambda run: -run.step):
        originals.setdefault(run.id, run)
    copies = {run: originals[run.id] for run in runs if run.id and originals[run.id] is not run}
    problems = [
        Problem(str(copy), f"it is a copy of {original}.", "name it alone to see it.")
        for copy, original in copies.items()
    ]
    return [run for run in runs if run not in copies], problems


def _search(top: Path) -> Iterator[_Found]:
    top, seen = Path(os.path.abspath(top)), set()  # noqa: PTH100 - A link keeps its own name.
    for name, folders, files in os.walk(top, followlinks=True):
        folder = Path(name)
        depth = len(folder.parts) - len(top.parts) + 1
        folders[:] = sorted((each for each in folders if not each.startswith(".")), key=natural)
        if (real := folder.resolve()) in seen:
            folders.clear()
        elif "run.json" in files:
            folders.clear()
            yield _Found(folder, None, depth)
        elif any(map(dopamine_logs.is_log, files)):
            inside = folder.name == "logs"
            yield _Found(folder.parent if inside else folder, folder, max(1, depth - inside))
        seen.add(real)


def natural(name: str) -> list[str | int]:
    """A sort key that puts seed 2 before seed 10."""
    return [int(word) if i % 2 else word for i, word in enumerate(re.split(r"(\d{1,18})", name))]


def _names(found: Collection[_Found]) -> list[str]:
    """Starts each name at the folder that was given, or higher if need be, less what all share."""
    paths = [each.folder.parts[-each.depth :] for each in found]
    if len(set(paths)) < len(paths):
        paths = [each.folder.parts for each in found]
    while min(map(len, paths)) > 1 and len({parts[0] for parts in paths}) == 1:
        paths = [parts[1:] for parts in paths]
    return ["/".join(parts) for parts in paths]


def _imported(folder: Path, logs: Path, name: str, environment: str | None) -> Run:
    """Dopamine's own downloads are laid out as agent/game/seed/logs, so a folder may say which."""
    titles = {title.lower(): title for title in random_and_human()}
    if environment is None:
        words = (word for part in folder.parts[:-4:-1] for word in (part, *re.split(r"[-_]", part)))
        known = (word for word in words if word.lower() in titles or baselines(word))
        environment = next(known, UNKNOWN_ENVIRONMENT)
    environment = titles.get(environment.strip().lower(), environment.strip())
    rows = dopamine_logs.read_rows(logs)
    return DopamineRun(
        folder, printable(name), "Dopamine", printable(environment), "imported", rows=rows
    )
