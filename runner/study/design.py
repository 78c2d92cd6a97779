"""From a sweep's command to its runs, checked against what its folder holds. Writes nothing."""

import json
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ginrl.config.read import PathLike
from ginrl.errors import Problem, Refused
from ginrl.experiment.folder import RunFolder
from ginrl.experiment.inheritance import source_of
from ginrl.experiment.mirror import Mirror
from ginrl.experiment.runner import ADJUSTABLE
from ginrl.study.axes import FLAG, Axis
from ginrl.study.naming import folder_name
from ginrl.study.needs import needs_of
from ginrl.study.runs import Need, Run, State
from ginrl.study.settings import Setting, settings_of

SECONDS = 4.0  # Forecasts get what validation leaves of this.


@dataclass(frozen=True)
class Design:
    runs: list[Run]
    notes: list[str]


def design(
    base_dir: Path,
    gin_files: Sequence[PathLike],
    gin_bindings: Sequence[str],
    axes: Sequence[Axis],
    seeds: int,
) -> Design:
    """Orders the runs seed by seed, so that a sweep cut short covers every setting."""
    deadline = time.monotonic() + SECONDS
    settings = settings_of(gin_files, gin_bindings, axes)
    needs = needs_of(settings, axes, deadline)
    runs: dict[str, Run] = {}
    for offset in range(seeds):
        for setting, need in zip(settings, needs.each, strict=True):
            run = _run(base_dir, setting, need, offset)
            if (other := runs.setdefault(run.name.lower(), run)) is not run:
                cause = f"{other.name} and {run.name} are one folder on macOS and Windows."
                raise Refused(Problem(FLAG, cause, "sweep them in separate --base_dir folders."))
            if record := run.catch_up():
                _continue(run, setting, record)
            if not run.step and setting.experiment.runner.init_from:
                source_of(setting.experiment)

    notes = list(dict.fromkeys(note for setting in settings for note in setting.experiment.notes))
    if needs.forecasts < len(settings):
        share = f"{needs.forecasts:,} of the {len(settings):,} settings"
        notes.insert(0, f"{share} were forecast. The others take the figures of those nearest.")
    return Design(list(runs.values()), notes)


def _run(base_dir: Path, setting: Setting, need: Need, offset: int) -> Run:
    config, runner = setting.experiment.config, setting.experiment.runner
    values = {name: value for name, value in setting.values.items() if name != "Runner.seed"}
    if offset and values != setting.values:
        raise Refused(Problem("--seeds", "Runner.seed is swept too.", "use one or the other."))
    seed = (runner.seed or 0) + offset
    name = folder_name(values, seed)
    # Threads change results, so the default depends on neither the machine nor the list.
    own: dict[str, Any] = {"Runner.seed": seed, "Runner.threads": runner.threads or 1}
    if runner.mirror_dir:
        mirrors, here = Path(runner.mirror_dir).expanduser().resolve(), base_dir.resolve()
        if mirrors.is_relative_to(here):
            place = config.place("Runner.mirror_dir")
            raise Refused(Problem(place, "it is in the sweep's folder.", "name a separate folder."))
        own["Runner.mirror_dir"] = str(mirrors / name)
    return Run(base_dir / name, values, config.replace(own), need, runner.total_steps)


def _continue(run: Run, setting: Setting, record: dict[str, Any]) -> None:
    """Refuses a folder that holds another experiment, which must never be skipped as finished."""
    before, after = record["config"], json.loads(json.dumps(run.config.plain_values()))
    for name, value in after.items():
        if before.get(name, value) != value and name.removeprefix("Runner.") not in ADJUSTABLE:
            cause = f"{run.folder} was started with {name} = {before[name]}."
            fix = f"leave it as it was, sweep it with {FLAG}, or use a new --base_dir."
            raise Refused(Problem(run.config.place(name), cause, fix))
    if record.get("replay_deleted"):
        if not run.is_over:
            cause = f"{run.folder} deleted its replay when it finished, so it cannot go on."
            fix = "leave it as it was, or use a new --base_dir."
            raise Refused(Problem(run.config.place("Runner.num_iterations"), cause, fix))
    elif run.is_over and run.need.replay_bytes and not run.keeps_replay:
        run.state = State.WAITING  # Only to delete its replay.
    mirror = run.config.values["Runner.mirror_dir"]
    if run.is_over and mirror and not Mirror(RunFolder(run), RunFolder(mirror)).is_up_to_date():
        run.state = State.WAITING  # Only to copy it.
    if setting.experiment.runner.threads is None:
        run.config = run.config.replace({"Runner.threads": before["Runner.threads"]})
