"""Trains in real processes that are killed with SIGKILL, at chosen points."""

import multiprocessing
import os
import signal
import types
import zlib

import jax
import numpy as np

import ginrl
from ginrl.envs.player import Player
from ginrl.experiment import archive
from ginrl.experiment.checkpoints import Checkpoints
from ginrl.experiment.evaluation import Evaluation
from ginrl.experiment.folder import RunFolder
from ginrl.experiment.loop import Loop
from ginrl.experiment.progress import Progress
from ginrl.experiment.training import Staging
from tests.support import rows

# Saves then fall at arbitrary steps, in mid-episode.
OFTEN = "Runner.checkpoint_seconds = 0.03"


def spawn(function, *arguments):
    """Starts a process from a server that has done the imports, which saves seconds each time."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["ginrl.agents", "ginrl.experiment.session", "cma"])
    process = context.Process(target=function, args=arguments)
    process.start()
    return process


def train_until_killed(folder, files, bindings, phase, count):
    """Dies at the `count`th step, evaluation step or write to disk. Returns the exit code.

    A staged method's steps count from the start of the run, and the rest from this process's.
    """
    process = spawn(_live, folder, files, bindings, phase, count)
    process.join()
    return process.exitcode


def _live(folder, files, bindings, phase, count):
    def counting(function):
        def counted(*arguments, **options):
            nonlocal count
            count -= 1
            if count == 0:
                os.kill(os.getpid(), signal.SIGKILL)
            return function(*arguments, **options)

        return counted

    def arming(method, owner, name):
        original = getattr(owner, name)

        def armed(*arguments):
            setattr(owner, name, counting(original))
            return method(*arguments)

        return armed

    def advance(staging, state, span, step, original=Staging.advance):
        done = original(staging, state, span, step)
        if step + done.steps >= count:
            os.kill(os.getpid(), signal.SIGKILL)
        return done

    if phase == "stages":
        Staging.advance = advance
    elif phase == "training":
        Loop.run = arming(Loop.run, Player, "step")
    elif phase == "evaluation":
        Evaluation.run = arming(Evaluation.run, Player, "step")
    elif phase == "writing":  # In the middle of a checkpoint's file.
        archive.zlib = types.SimpleNamespace(crc32=zlib.crc32)
        Loop.run = arming(Loop.run, archive.zlib, "crc32")
    elif phase == "syncing":  # Between the files of a save.
        Loop.run = arming(Loop.run, os, "fsync")
    ginrl.train(folder, files, [*bindings, OFTEN], progress=Progress())


def last_loss(iterations):
    """Returns that of the last row. A staged method's last stage need not have one."""
    if "stage" in iterations[-1]:
        iterations = [row for row in iterations if row["loss"]]
    return iterations[-1]["loss"]


def assert_same_results(first, second):
    """Compares all but the timings."""
    assert (first / "episodes.csv").read_bytes() == (second / "episodes.csv").read_bytes()
    assert _untimed(first) == _untimed(second)
    weights = [Checkpoints(RunFolder(folder)).weights() for folder in (first, second)]
    jax.tree.map(np.testing.assert_array_equal, *weights)


def _untimed(folder):
    return [
        {name: value for name, value in row.items() if not name.endswith(("second", "ram_bytes"))}
        for row in rows(folder / "iterations.csv")
    ]
