"""Sweeps on this machine, and their table."""

import os
import signal
import sys
import types

import psutil
import pytest
from rich.console import Console

import ginrl
from ginrl.cli import main
from ginrl.experiment import machine
from ginrl.study import board, sweep
from ginrl.study.executors import Options, local
from ginrl.study.folder import SweepFolder
from ginrl.study.runs import Need, State
from tests.study import hindered
from tests.study.watching import (
    are_gone,
    begin_sweep,
    episodes,
    output,
    saved_steps,
    wait_for,
    wait_until_held,
)
from tests.support import CARTPOLE, flags

GB = 10**9


@pytest.mark.slow
def test_a_failed_run_leaves_the_rest_and_is_the_only_one_tried_again(
    tmp_path, capsys, unbroken_episodes
):
    over = f"--over=Gym.name = ['{hindered.__name__}:Hindered-v0', 'CartPole-v1']"
    bindings = ["Runner.keep_replay = False"]
    assert main(["sweep", f"--base_dir={tmp_path}", *flags([CARTPOLE], bindings), over]) == 1
    said = capsys.readouterr()
    assert "2 runs: 1 failed, 1 finished" in said.out
    assert "RuntimeError: the pole snapped" in said.err

    good = tmp_path / "Gym.name=CartPole-v1,seed=1"
    assert episodes(good) == unbroken_episodes(1)
    assert not list(good.glob("replay/*"))
    before = output(good)
    runs = sweep(tmp_path, CARTPOLE, bindings, over="Gym.name = ['CartPole-v1']", seeds=2)
    assert [run.state for run in runs] == [State.FINISHED] * 2
    assert output(good) == before
    assert len(ginrl.load(tmp_path).runs) == 3
    assert episodes(runs[1].folder) == unbroken_episodes(2)
    again = sweep(tmp_path, CARTPOLE, bindings, over=over.removeprefix("--over="), dry_run=True)
    assert [run.state for run in again] == [State.STOPPED, State.FINISHED]


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32" or machine.cores() < 2, reason="signals two runs")
def test_ctrl_c_and_sigkill_save_every_run_and_leave_no_process(tmp_path, unbroken_episodes):
    folder, gate = tmp_path / "s", tmp_path / "gate"
    bindings = [*hindered.bindings(gate), "Runner.num_iterations = 4"]
    runs = [folder / "seed=1", folder / "seed=2"]
    for count, (number, status) in enumerate([(signal.SIGINT, 130), (signal.SIGKILL, -9)], 1):
        with begin_sweep(folder, bindings, "--seeds=2") as process:
            try:
                wait_until_held(runs)
                children = psutil.Process(process.pid).children(recursive=True)
                with pytest.raises(ginrl.Refused, match="another sweep is using it"):
                    sweep(folder, CARTPOLE, bindings)
                os.killpg(process.pid, number)
                assert process.wait(120) == status
            finally:
                process.kill()
        assert len(children) == 2
        assert are_gone(children) or number == signal.SIGKILL
        wait_for(lambda children=children: are_gone(children))
        assert [len(saved_steps(run)) for run in runs] == [count, count]

    gate.unlink()
    (run,) = sweep(folder, CARTPOLE, bindings)
    assert f"Continuing from step {saved_steps(run.folder)[-1]:,}" in output(run.folder)
    assert episodes(run.folder).startswith(unbroken_episodes(1)) and run.step == 2000


@pytest.fixture
def runs(tmp_path):
    return sweep(tmp_path, CARTPOLE, seeds=12, dry_run=True)


@pytest.fixture
def pack(tmp_path, runs, monkeypatch):
    """Starts the runs, as stand-ins, on a machine of 8 cores and 100 GB."""
    started = []

    def stand_in(job, variables):
        started.append(types.SimpleNamespace(variables=variables, status=None, wait=lambda: -9))
        return started[-1]

    def start(ram=GB, threads=1, gpus=(), **options):
        monkeypatch.setattr(local, "visible_gpus", lambda: list(gpus))
        for run in runs:
            run.need = Need(ram, 0, 0, 0)
            run.config = run.config.replace({"Runner.threads": threads})
        executor = local.Local(SweepFolder(tmp_path), Options(**options))
        executor.start(runs)
        return executor, started

    monkeypatch.setattr(local, "Process", stand_in)
    monkeypatch.setattr(machine, "cores", lambda: 8)
    monkeypatch.setattr(machine, "memory_bytes", lambda: 100 * GB)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: types.SimpleNamespace(available=50 * GB))
    return start


@pytest.mark.parametrize(
    ("options", "count"),
    [
        ({}, 8),
        ({"threads": 3}, 2),
        ({"threads": 16}, 1),
        ({"ram": 12 * GB}, 3),
        ({"ram": 60 * GB}, 1),
        ({"max_parallel": 5}, 5),
        ({"gpus": "0"}, 4),
        ({"ram": 11 * GB}, 4),
        ({"ram": 11 * GB, "gpus": "0"}, 3),  # CUDA takes RAM too.
        ({"gpus": "0", "runs_per_gpu": 0}, 8),
    ],
)
def test_runs_are_packed_by_cores_ram_and_gpus(pack, options, count):
    assert len(pack(**options)[1]) == count


def test_a_run_takes_the_place_and_the_gpu_of_one_that_died(pack, runs):
    executor, started = pack(gpus=["3", "5"], runs_per_gpu=2)
    started[1].status = -9
    ((run, cause),) = executor.poll()
    assert run is runs[1] and "signal 9" in cause
    assert [process.variables["CUDA_VISIBLE_DEVICES"] for process in started] == [*"35355"]


def test_a_run_larger_than_the_machine_is_refused(pack):
    with pytest.raises(ginrl.Refused, match="needs 200 GB of RAM"):
        pack(ram=200 * GB)


def test_a_table_that_is_too_short_shows_the_runs_that_matter(runs):
    runs[0].state, runs[9].state, runs[10].state = State.FINISHED, State.FAILED, State.RUNNING
    runs[10].step, runs[10].recent_return = 1200, 21.5
    console = Console(width=80)
    with console.capture() as capture:
        console.print(board.table(runs, rows=3))
    _, *rows, caption = [line.split() for line in capture.get().splitlines()]
    assert [row[:2] for row in rows] == [
        ["seed=11", "running"],
        ["seed=10", "failed"],
        ["seed=2", "waiting"],
    ]
    assert rows[0][-2:] == ["1,200", "21.5"]
    assert " ".join(caption) == "12 runs: 1 running, 1 failed, 9 waiting, 1 finished"
