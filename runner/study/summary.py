"""What a sweep says before it starts and after it ends, and whether its disk will hold it."""

import collections
import textwrap
from collections.abc import Iterator, Sequence

from ginrl import units
from ginrl.errors import Problem
from ginrl.experiment import machine
from ginrl.experiment.folder import RunFolder
from ginrl.study.folder import SweepFolder
from ginrl.study.runs import Run, State

MAX_SHOWN = 10  # Notes, and failures.


def listing(runs: Sequence[Run]) -> str:
    """Returns a line for each run."""
    width = max(len(run.name) for run in runs)

    def line(*cells: str) -> str:
        return "{:{width}}  {:8}  {:>8}  {:>8}  {:>11}".format(*cells, width=width).rstrip()

    lines = [line("Run", "State", "RAM", "Disk", "Time left")]
    for run in runs:
        sizes = map(units.size, (run.need.ram_bytes, run.need.disk_bytes))
        left = "" if run.is_over else units.duration(run.seconds_left)
        lines.append(line(run.name, run.state, *sizes, left))
    return "\n".join(lines)


def counts(runs: Sequence[Run]) -> str:
    found = collections.Counter(run.state for run in runs)
    each = ", ".join(f"{found[state]:,} {state}" for state in State if found[state])
    return f"{len(runs):,} run{'s' * (len(runs) > 1)}: {each}"


def outlook(folder: SweepFolder, runs: Sequence[Run], notes: Sequence[str]) -> str:
    """Returns what the unfinished runs will need, in all."""
    lines = [counts(runs)]
    if left := [run for run in runs if not run.is_over]:
        free = units.size(machine.free_disk_bytes(folder.path))
        seconds = [run.seconds_left for run in left]
        lines += [
            f"RAM   up to {units.size(max(run.need.ram_bytes for run in left))} a run",
            f"Disk  {units.size(_disk_bytes(left))} more, of {free} free",
            f"Time  about {units.duration(sum(seconds))} on a CPU, one after another; "
            f"{units.duration(max(seconds))} for the longest",
        ]
    return "\n".join([*lines, *_some([f"Note: {note}" for note in notes])])


def disk_shortfall(folder: SweepFolder, runs: Sequence[Run]) -> Problem | None:
    left = [run for run in runs if not run.is_over]
    need, free = _disk_bytes(left), machine.free_disk_bytes(folder.path)
    if need <= free:
        return None
    cause = f"the runs need {units.size(need)} of disk, and {units.size(free)} is free."
    fix = "free some space, shorten the lists, or choose another --base_dir."
    if any(run.keeps_replay and run.need.replay_bytes for run in left):
        fix = f'add --gin_bindings "Runner.keep_replay = False"; or {fix}'
    return Problem(str(folder.path), cause, fix)


def failures(folder: SweepFolder, runs: Sequence[Run]) -> Iterator[str]:
    """Yields why each failed run did, and where to read more."""
    return _some(
        [
            f"{run.name}\n"
            + textwrap.indent(f"{run.error}\nOutput: {folder.output_file(run)}", "  ")
            for run in runs
            if run.state is State.FAILED
        ]
    )


def _disk_bytes(runs: Sequence[Run]) -> int:
    """Replays that are deleted at the end count only for as many runs as this machine holds."""
    runs = [run for run in runs if run.step < run.total_steps]  # The others will store no more.
    passing = sorted((run.need.replay_bytes for run in runs if not run.keeps_replay), reverse=True)
    used = sum(RunFolder(run.folder).stored_bytes() for run in runs if run.step)
    return max(0, sum(run.need.disk_bytes for run in runs) - sum(passing[machine.cores() :]) - used)


def _some(texts: Sequence[str]) -> Iterator[str]:
    yield from texts[:MAX_SHOWN]
    if len(texts) > MAX_SHOWN:
        yield f"And {len(texts) - MAX_SHOWN:,} more."
