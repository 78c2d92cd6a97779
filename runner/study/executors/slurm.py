"""Runs as Slurm job arrays, through submitit. A job saves and requeues when Slurm warns it."""

import contextlib
import hashlib
import json
import math
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from typing import Any

import submitit
from submitit.core.utils import FailedJobError

from ginrl import files
from ginrl.errors import Failed, Problem, Refused
from ginrl.study.executors import Executor, Options
from ginrl.study.folder import SweepFolder
from ginrl.study.job import Job, Process, ending
from ginrl.study.runs import Run

MAX_ARRAY = 1_000  # Slurm's default MaxArraySize is 1,001.
MAX_REQUEUES = 1_000
MAX_MINUTES = 24 * 60
SPARE_MINUTES = 15
TIME_MARGIN = 2.0
RAM_MARGIN = 1.5  # Slurm kills a job that takes more than it asked for.
QUEUE_SECONDS = 30  # Between calls of squeue, which busy controllers ask users to spare.
_OPTION = re.compile(r"-*([a-z][\w-]*)(?:\s*=\s*(.+))?")


class Slurm(Executor):
    """Jobs outlive a sweep that is killed or logged out, and the same command follows them."""

    cluster = "slurm"

    def __init__(self, folder: SweepFolder, options: Options) -> None:
        super().__init__(folder, options)
        self._sbatch_options = dict(map(_sbatch_option, options.slurm or ()))
        self._name = f"ginrl-{hashlib.sha256(bytes(folder.path.resolve())).hexdigest()[:8]}"
        self._logs_dir = folder.private_dir / "slurm"
        self._ids_file = folder.private_dir / "slurm-jobs.json"
        self._jobs: dict[str, Run] = {}
        self._asked_at = time.monotonic()
        if "%" in str(folder.path):
            cause = "Slurm reads % in a path as a pattern."
            raise Refused(Problem(str(folder.path), cause, "name a folder without one."))

    def start(self, runs: Sequence[Run]) -> str:
        queued = self._queue_at_start()
        saved = json.loads(self._ids_file.read_bytes()) if self._ids_file.exists() else {}
        ids = {name: job_id for name, job_id in saved.items() if job_id in queued}
        followed = {ids[run.name]: run for run in runs if run.name in ids}
        new = [run for run in runs if run.name not in ids]
        arrays = [new[start : start + MAX_ARRAY] for start in range(0, len(new), MAX_ARRAY)]
        for array in arrays:
            for job, run in zip(self._submit(array, len(arrays)), array, strict=True):
                self._jobs[job.job_id], ids[run.name] = run, job.job_id
            files.write_text(self._ids_file, json.dumps(ids))
        self._jobs |= followed
        jobs = f"{self._name}, submitted: {len(new):,}, already there: {len(followed):,}"
        return f"Running on Slurm ({jobs}). Ctrl-C saves and cancels; logging out does not."

    def poll(self) -> Iterator[tuple[Run, str]]:
        if time.monotonic() < self._asked_at + QUEUE_SECONDS:
            return
        self._asked_at = time.monotonic()
        with contextlib.suppress(Failed):  # The controller is busy or restarting.
            for job_id in self._jobs.keys() - self._queue():
                cause = f"Slurm job {job_id} left the queue. Its log is in {self._logs_dir}, "
                yield self._jobs.pop(job_id), f"{cause}if its node shares that folder."

    def close(self) -> None:
        if unfinished := {job_id for job_id, run in self._jobs.items() if not run.is_over}:
            self._cancel(unfinished)
            while unfinished & self._queue():
                time.sleep(2)

    def _submit(self, runs: Sequence[Run], arrays: int) -> list[Any]:
        """The jobs of an array all ask for the same, so for the most that any of them needs."""
        minutes = TIME_MARGIN * max(run.seconds_left for run in runs) / 60 + SPARE_MINUTES
        options: dict[str, Any] = {"requeue": True, **self._sbatch_options, "job_name": self._name}
        if not any(name.startswith("mem_per") for name in options):
            # A partition may give a job a GPU that no option asks for.
            ram = RAM_MARGIN * max(run.need.ram(on_gpu=True) for run in runs)
            options.setdefault("mem", f"{math.ceil(ram / 2**20)}M")
        executor = submitit.AutoExecutor(
            self._logs_dir, self.cluster, slurm_max_num_timeout=MAX_REQUEUES
        )
        executor.update_parameters(
            timeout_min=min(math.ceil(minutes), MAX_MINUTES),
            cpus_per_task=max(run.threads for run in runs),
            stderr_to_stdout=True,
            slurm_array_parallelism=max(1, (self._options.max_parallel or sys.maxsize) // arrays),
            slurm_additional_parameters=options,
        )
        try:
            return executor.map_array(Task(), [self._folder.job(run) for run in runs])
        except FailedJobError as error:
            fix = "set what your cluster asks for, as in --slurm partition=cpu time=4:00:00."
            raise Refused(Problem("sbatch", str(error).strip(), fix)) from None

    def _queue_at_start(self) -> set[str]:
        try:
            return self._queue()
        except Failed as error:
            fix = "run this on a node from which you can submit jobs."
            raise Refused(Problem("--executor slurm", str(error), fix)) from None

    def _queue(self) -> set[str]:
        """Asks squeue, because submitit asks sacct, which not every cluster has."""
        return set(_squeue("--me", "--array", f"--name={self._name}", "--format=%i"))

    def _cancel(self, job_ids: set[str]) -> None:
        subprocess.run(["scancel", "--quiet", *job_ids], check=False)


class Task:
    """What a job runs. At Slurm's warning, submitit calls `checkpoint` and then requeues it."""

    _process: Process | None = None

    def __call__(self, job: Job) -> None:
        self._process = process = Process(job)
        signal.signal(signal.SIGTERM, lambda *_: process.stop())
        status = process.wait()
        # SIGTERM cancels, and Slurm then says so. It also opens the grace time of a pre-emption.
        was_stopped = status in (128 + signal.SIGTERM, -signal.SIGTERM)
        if was_stopped and _is_running(os.environ["SLURM_JOB_ID"]):
            signal.raise_signal(getattr(signal, f"SIG{submitit.JobEnvironment.USR_SIG}"))
        if status:
            sys.exit(f"The run did not finish: {ending(status)}")

    def checkpoint(self, job: Job) -> submitit.helpers.DelayedSubmission:
        if self._process:
            self._process.stop()
            self._process.wait()
        return submitit.helpers.DelayedSubmission(Task(), job)


def _sbatch_option(text: str) -> tuple[str, str | bool]:
    if not (match := _OPTION.fullmatch(text.strip())):
        fix = "write a long option of sbatch and its value, such as partition=cpu."
        raise Refused(Problem(f"--slurm {text}", "this is not an option.", fix))
    name = match[1].replace("-", "_")
    if name in ("array", "job_name"):
        raise Refused(Problem(f"--slurm {text}", "the sweep finds its jobs by this.", "drop it."))
    return name, match[2] or True


def _is_running(job_id: str) -> bool:
    # The last task of an array has the array's own id, for which squeue lists every task.
    return f"{job_id}:RUNNING" in _squeue(f"--jobs={job_id}", "--format=%A:%T")


def _squeue(*arguments: str) -> list[str]:
    if not shutil.which("squeue"):
        raise Failed("there is no squeue command here.")
    done = subprocess.run(["squeue", "--noheader", *arguments], capture_output=True, text=True)
    if done.returncode:
        raise Failed(done.stderr.strip())
    return done.stdout.split()
