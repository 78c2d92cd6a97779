"""Decides what a command means for a folder: a new run, a continued one, or a refusal."""

import dataclasses
import secrets
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ginrl.config.frozen import Config
from ginrl.config.read import PathLike, read
from ginrl.config.resolve import resolve
from ginrl.config.statements import Reference, spell
from ginrl.errors import Problem, Refused
from ginrl.experiment import compute, machine
from ginrl.experiment.agent import Weights
from ginrl.experiment.folder import RunFolder
from ginrl.experiment.forecast import Forecast, forecast, shortfalls
from ginrl.experiment.inheritance import Stages, inheritance
from ginrl.experiment.plan import Experiment, plan, refusing_errors, saved_resolution
from ginrl.experiment.runner import ADJUSTABLE


@dataclass(frozen=True)
class Launch:
    """An experiment that is valid, fits this machine, and agrees with what its folder holds."""

    experiment: Experiment
    forecast: Forecast
    mirror: RunFolder | None
    inheritance: Weights | Stages | None  # From `Runner.init_from`, for a new run.


def prepare(
    folder: RunFolder | None, gin_files: Sequence[PathLike], gin_bindings: Sequence[str]
) -> Launch:
    """Checks all that can be checked, and writes nothing. Raises Refused."""
    saved = folder if folder and folder.holds_run() and folder.config_file.exists() else None
    if saved and not gin_files:
        gin_files = [saved.config_file]
    if not gin_files and not gin_bindings:
        place = str(folder.path) if folder else "--gin_files"
        cause = "no config is given, and there is no run to continue."
        raise Refused(Problem(place, cause, "add --gin_files; `ginrl configs` lists some."))
    resolution = resolve(read(gin_files, gin_bindings))
    mirror = _mirror(folder, resolution.config)
    if mirror and mirror.holds_run() and mirror.config_file.exists():
        saved = saved or mirror

    before = saved_resolution(saved).config if saved else None
    experiment = plan(dataclasses.replace(resolution, config=_settled(resolution.config, before)))
    if before and (changes := list(_changes(before, experiment.config))):
        raise Refused(*changes)

    compute.set_up(experiment.runner.threads or 1)
    experiment, need = _forecast(experiment)
    is_new = not (saved and saved.checkpoints())
    inherited = inheritance(experiment, need.footprint.weights) if is_new else None
    path = folder.path if folder else Path.cwd()
    used = folder.stored_bytes() if folder else 0
    if isinstance(inherited, Stages):
        used += inherited.source.stored_bytes()  # Its files are linked, and not copied.
        note = f"Reuses these stages of {inherited.source.path}: {', '.join(inherited.names)}."
        experiment = dataclasses.replace(experiment, notes=(*experiment.notes, note))
    is_done = folder and folder.has_finished(experiment.runner.total_steps)
    if not is_done and (problems := list(shortfalls(experiment, need, path, used))):
        raise Refused(*problems)
    return Launch(experiment, need, mirror, inherited)


def _mirror(folder: RunFolder | None, config: Config) -> RunFolder | None:
    if not (folder and config.values["Runner.mirror_dir"]):
        return None
    mirror, place = RunFolder(config.values["Runner.mirror_dir"]), config.place("Runner.mirror_dir")
    here, there = folder.path.resolve(), mirror.path.resolve()
    if here == there and folder.holds_run():
        return None  # The mirror itself is being continued.
    if here.is_relative_to(there) or there.is_relative_to(here):
        raise Refused(Problem(place, "it overlaps the run's folder.", "name a separate folder."))
    if folder.holds_run() and mirror.holds_run() and folder.record()["id"] != mirror.record()["id"]:
        raise Refused(Problem(place, "it holds a different run.", "name a new or empty folder."))
    return mirror


def _settled(config: Config, before: Config | None) -> Config:
    """Chooses what the user left open. A run that continues keeps its first choices."""
    fresh = {"Runner.seed": secrets.randbelow(2**31), "Runner.threads": machine.cores()}
    source = before.values if before else fresh
    return config.replace({name: source[name] for name in fresh if config.values[name] is None})


def _changes(before: Config, after: Config) -> Iterator[Problem]:
    adjustable = [f"Runner.{name}" for name in ADJUSTABLE]
    swapped = False  # Once a part is swapped, its own values need no lines of their own.
    for name in dict.fromkeys([*after.values, *before.values]):
        old, new = (spell(c.values[name]) if name in c.values else None for c in (before, after))
        if old != new and name not in adjustable and not (swapped and None in (old, new)):
            swapped = swapped or isinstance(after.values.get(name), Reference)
            yield Problem(
                after.place(name),
                f"the run was started with {f'{name} = {old}' if old else 'no such value'}, "
                "and changing that would mix two experiments.",
                "leave it as it was, or use a new --base_dir. Runner.init_from keeps the weights.",
            )


def _forecast(experiment: Experiment) -> tuple[Experiment, Forecast]:
    """Also notes users' bindings whose configurable even this rehearsal never called."""
    config = experiment.config
    with refusing_errors(config.place("Runner.agent")), config.visible_to_gin() as called:
        need = forecast(experiment, on_gpu=compute.is_on_gpu())
    idle = [name for name in config.loose if config.parts[name].entry.selector not in called]
    notes = [
        f"{binding.place} has no effect unless {owner} is marked @gin.configurable, "
        "and your own code calls it while training."
        for name, binding in config.bindings.items()
        if (owner := name.rpartition(".")[0]) in idle
    ]
    return dataclasses.replace(experiment, notes=(*experiment.notes, *notes)), need
