"""Starts sweeps, and watches them from outside."""

import contextlib
import json
import re
import subprocess
import time

import psutil

from tests.study.hindered import FREE_STEPS
from tests.support import CARTPOLE, COMMAND, REPOSITORY, flags


def begin_sweep(folder, bindings, *arguments, stdout=subprocess.PIPE):
    """Starts the real command, in a process group of its own as a shell would."""
    command = [*COMMAND, "sweep", f"--base_dir={folder}", *flags([CARTPOLE], bindings), *arguments]
    return subprocess.Popen(command, cwd=REPOSITORY, stdout=stdout, start_new_session=True)


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.2)


def wait_until_held(runs):
    """Waits until each run is crawling in a `Hindered` environment."""

    def is_held(run):
        with contextlib.suppress(OSError, ValueError):
            report = json.loads((run.parent / ".sweep/reports" / f"{run.name}.json").read_text())
            since = max(saved_steps(run), default=0) + FREE_STEPS
            return report["state"] == "running" and (report["step"] or 0) >= since

    wait_for(lambda: all(map(is_held, runs)))


def output(run):
    path = run.parent / "output" / f"{run.name}.txt"
    return path.read_text(encoding="utf-8") if path.exists() else ""


def saved_steps(run):
    """Returns the steps at which a run saved because it was asked to stop."""
    return [int(n.replace(",", "")) for n in re.findall(r"Saved at step ([\d,]+)", output(run))]


def episodes(run):
    return (run / "episodes.csv").read_bytes()


def workers(folder):
    """Returns the processes that train runs in `folder`."""
    return [
        process
        for process in psutil.process_iter(["cmdline"])
        if "ginrl.study.worker" in (words := process.info["cmdline"] or [])
        and words[-1].startswith(str(folder))
    ]


def are_gone(processes):
    def is_alive(process):
        with contextlib.suppress(psutil.NoSuchProcess):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE

    return not any(map(is_alive, processes))
