"""`sweep`, from its arguments to its last run."""

import contextlib
import math
import time
from collections.abc import Sequence

from ginrl.api import Bindings, Files, listed
from ginrl.config.read import PathLike
from ginrl.errors import Failed, Interrupted, Problem, Refused, require_whole
from ginrl.experiment.interrupts import deferred_signals
from ginrl.study import board, summary
from ginrl.study.axes import Over, check_count, read_axes
from ginrl.study.executors import Executor, Options, make_executor
from ginrl.study.folder import SweepFolder
from ginrl.study.runs import Run, State


def sweep(
    base_dir: PathLike,
    gin_files: Files = (),
    gin_bindings: Bindings = (),
    *,
    over: Over = (),
    seeds: int = 1,
    dry_run: bool = False,
    executor: str = "local",
    max_parallel: int | None = None,
    runs_per_gpu: int | None = None,
    ray_address: str | None = None,
    slurm: str | Sequence[str] | None = None,
) -> list[Run]:
    """Trains every combination of `over` with each seed, and returns the runs.

    Runs that have finished are skipped, and the others continue.

    Args:
        over: texts such as "DQN.loss = [@Huber(), @MSE()]", or lists by name, such as
            {"Atari.game": ["Pong", "Qbert"]}. "atari_57", "atari_100k" or "atari_5" is a list.
        seeds: how many. They count up from Runner.seed, or from 0.
        dry_run: validates and lists the runs, and writes nothing.
        executor: "local", "ray" or "slurm".
        max_parallel: the most runs at once. By default, all that fit.
        runs_per_gpu: how many share a GPU, locally or on Ray: 4 by default, and 0 for CPUs alone.
        ray_address: a running cluster. By default, one is started on this machine.
        slurm: options for sbatch, such as ["partition=gpu", "gres=gpu:1"].

    Raises:
        Refused: before any run starts.
        Failed: once the others have finished, if any run failed.
        Interrupted: a KeyboardInterrupt, after every run has saved on Ctrl-C or SIGTERM.
    """
    require_whole("--seeds", seeds, least=1)
    require_whole("--max_parallel", 1 if max_parallel is None else max_parallel, least=1)
    require_whole("--runs_per_gpu", runs_per_gpu or 0, least=0)
    axes, folder = read_axes(over), SweepFolder(base_dir)
    check_count(seeds * math.prod(len(axis.values) for axis in axes))
    folder.check()
    if not gin_files and not gin_bindings:
        fix = "add --gin_files; `ginrl configs` lists some."
        raise Refused(Problem("--gin_files", "no config is given.", fix))
    options = Options(max_parallel, runs_per_gpu, ray_address, slurm and listed(slurm))
    engine = make_executor(executor, folder, options)

    # JAX takes seconds to import, which none of the refusals above need wait for.
    from ginrl.study.design import design

    study = design(folder.path, listed(gin_files), listed(gin_bindings), axes, seeds)
    runs, shortfall = study.runs, summary.disk_shortfall(folder, study.runs)
    if shortfall and not dry_run:
        raise Refused(shortfall)
    if dry_run:
        print(summary.listing(runs), end="\n\n")
    print(summary.outlook(folder, runs, study.notes), flush=True)
    if shortfall:
        print(f"\nThis would be refused here. {shortfall}")
    if not dry_run and not all(run.is_over for run in runs):
        _conduct(folder, runs, engine)
    return runs


def _conduct(folder: SweepFolder, runs: list[Run], executor: Executor) -> None:
    pending = {run.name: run for run in runs if not run.is_over}
    with folder.locked(), contextlib.ExitStack() as ending:
        ending.callback(executor.close)
        print(executor.start(list(pending.values())), flush=True)
        with deferred_signals() as stop, board.showing(runs) as refresh:
            while pending and not stop.signal_number:
                time.sleep(executor.poll_seconds)
                _follow(folder, pending, executor)
                refresh()
            if pending:
                print("Saving. Ctrl-C again stops at once.", flush=True)
            ending.close()
            for run in pending.values():
                run.catch_up()
            refresh()

    print(f"{summary.counts(runs)}, in {folder.path}.", flush=True)
    failures = "\n\n".join(summary.failures(folder, runs))
    if pending:
        print(*filter(None, [failures, "The same command continues."]), sep="\n\n")
        raise Interrupted(stop.signal_number)
    if failures:
        raise Failed(f"These runs failed, and the same command tries them again.\n\n{failures}")


def _follow(folder: SweepFolder, pending: dict[str, Run], executor: Executor) -> None:
    """Brings the runs up to date, and drops those that are over from `pending`."""
    ended = list(executor.poll())  # First, so that their last reports are there to be read.
    for name, report in folder.reports():
        if run := pending.get(name):
            run.state, run.error = State(report.state), report.error
            run.step, run.recent_return = report.step or run.step, report.recent_return
            if run.state is State.FINISHED and report.step and report.step < run.total_steps:
                run.state = State.FAILED
                run.error = f"Its job was queued for a shorter run, and ended at step {run.step:,}."
    for run, cause in ended:
        if not run.is_over:
            with contextlib.suppress(Refused):
                run.catch_up()
        if not run.is_over:
            run.state, run.error = State.FAILED, cause
    for run in [run for run in pending.values() if run.is_over]:
        if run.state is State.FINISHED:
            run.step = run.total_steps
        folder.forget_report(pending.pop(run.name).name)
