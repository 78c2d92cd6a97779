"""The Slurm executor, through submitit's local one. benchmarks/slurm_check.py uses a real Slurm."""

import concurrent.futures
import os
import signal
import sys

import pytest

import ginrl
from ginrl import gpu
from ginrl.study import sweep
from ginrl.study.executors import Options
from ginrl.study.folder import SweepFolder
from tests.study import hindered
from tests.study.watching import episodes, output, saved_steps, wait_for, wait_until_held, workers
from tests.support import CARTPOLE

pytest.importorskip("submitit", reason="the slurm extra is not installed")
pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="Slurm does not run on Windows")

from ginrl.study.executors import slurm  # noqa: E402


@pytest.fixture
def commands(tmp_path, monkeypatch):
    """Puts stand-ins for Slurm's commands on the path, and returns the folder that they use."""
    folder = tmp_path / "bin"
    folder.mkdir()
    scripts = {
        "srun": "",
        "squeue": "cat queue",
        "scancel": 'echo "$@" >cancelled; : >queue',
        "sbatch": 'cat "$1" >>submitted; echo Submitted batch job $(grep -c bin/bash submitted)',
    }
    for name, script in scripts.items():
        (folder / name).write_text(f"#!/bin/sh\ncd '{folder}'\n{script}\n")
        (folder / name).chmod(0o755)
    (folder / "queue").touch()
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setattr(slurm, "QUEUE_SECONDS", 0)
    return folder


def start(tmp_path, seeds, **options):
    folder = SweepFolder(tmp_path / "s")
    runs = sweep(folder.path, CARTPOLE, "Runner.threads = 2", seeds=seeds, dry_run=True)
    executor = slurm.Slurm(folder, Options(**options))
    with folder.locked():
        return executor, executor.start(runs)


@pytest.mark.slow
def test_a_warned_job_saves_and_is_requeued(tmp_path, monkeypatch, unbroken_episodes):
    monkeypatch.setattr(slurm.Slurm, "cluster", "local")
    monkeypatch.setattr(slurm.Slurm, "_queue", lambda executor: set(executor._jobs))
    gate, run = tmp_path / "gate", tmp_path / "seed=1"

    def warn():
        try:
            wait_until_held([run])
            (worker,) = workers(tmp_path)
            for process in (worker, worker.parent()):
                process.send_signal(signal.SIGUSR2)
            wait_for(lambda: saved_steps(run))
        finally:
            gate.unlink()

    with concurrent.futures.ThreadPoolExecutor() as pool:
        warning = pool.submit(warn)
        sweep(tmp_path, CARTPOLE, hindered.bindings(gate), executor="slurm")
        warning.result()
    assert f"Continuing from step {saved_steps(run)[0]}." in output(run)
    assert episodes(run) == unbroken_episodes(1)


def test_arrays_ask_for_the_forecast_and_the_given_options(tmp_path, commands, monkeypatch):
    monkeypatch.setattr(slurm, "MAX_ARRAY", 3)
    start(tmp_path, seeds=5, max_parallel=4, slurm=["--partition=a b", "time=1-00", "exclusive"])
    lines = (commands / "submitted").read_text().splitlines()
    wanted = ["array=0-2%2", "array=0-1%2", "cpus-per-task=2", "requeue", "signal=USR2@90"]
    wanted += ["partition='a b'", "time=1-00", "exclusive"]
    assert {f"#SBATCH --{option}" for option in wanted} <= set(lines)
    (memory,) = {line.partition("=")[2] for line in lines if "--mem=" in line}
    assert int(memory.removesuffix("M")) * 2**20 > ginrl.check(CARTPOLE).ram_bytes + gpu.HOST_BYTES


def test_queued_jobs_are_followed_and_not_submitted_twice(tmp_path, commands):
    start(tmp_path, seeds=2)
    (commands / "queue").write_text("1_1\n")
    executor, text = start(tmp_path, seeds=3)
    assert "submitted: 2, already there: 1" in text

    (commands / "queue").write_text("1_1\n2_0\n")
    ((lost, cause),) = executor.poll()
    assert lost.name == "seed=3" and "2_1 left the queue" in cause
    executor.close()
    assert set((commands / "cancelled").read_text().split()) == {"--quiet", "1_1", "2_0"}


def test_a_job_queued_for_a_shorter_run_does_not_finish_a_longer_one(tmp_path, commands):
    start(tmp_path, seeds=1)
    report = tmp_path / "report.json"
    report.write_text('{"state": "finished", "step": 1000}')
    folder = SweepFolder(tmp_path / "s")
    (run,) = sweep(folder.path, CARTPOLE, "Runner.threads = 2", dry_run=True)
    # The job is in the queue, and reports once the sweep has begun to follow it.
    script = f"#!/bin/sh\necho 1\ncp '{report}' '{folder.job(run).report_file}'\n"
    (commands / "squeue").write_text(script)
    with pytest.raises(ginrl.Failed, match="queued for a shorter run, and ended at step 1,000"):
        sweep(folder.path, CARTPOLE, "Runner.threads = 2", executor="slurm")


def test_what_sbatch_refuses_is_passed_on(tmp_path, commands):
    (commands / "sbatch").write_text("#!/bin/sh\necho invalid partition specified >&2; exit 1\n")
    with pytest.raises(ginrl.Refused, match="invalid partition specified"):
        start(tmp_path, seeds=1)


@pytest.mark.parametrize("option", ["partition cpu", "a=b\nc", "array=1-2", "job-name=x"])
def test_bad_options_are_refused(tmp_path, option):
    with pytest.raises(ginrl.Refused, match="--slurm"):
        sweep(tmp_path, CARTPOLE, executor="slurm", slurm=option)
