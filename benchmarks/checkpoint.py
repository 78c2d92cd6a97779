"""Times a checkpoint, a stop and a resume with a full replay, beside Dopamine's checkpoint."""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks import metered
from benchmarks.speed import atari

GAME = "MsPacman"


def ours(folder, capacity):
    """Trains on a full ring, and prints how long each checkpoint held training up."""
    import ginrl
    from ginrl.experiment.progress import Progress
    from ginrl.experiment.session import _Session

    def timed_save(session, state, save=_Session._save):
        started = time.perf_counter()
        save(session, state)
        print(time.perf_counter() - started)

    _Session._save = timed_save
    metered.fill_replays_with(GAME)
    bindings = [f"Atari.game = {GAME!r}", f"Replay.capacity = {capacity}"]
    bindings += ["Runner.num_iterations = 6", "Runner.training_steps = 50"]
    ginrl.train(
        folder, "atari/dqn.gin", [*bindings, "Runner.evaluation_steps = 0"], progress=Progress()
    )


def dopamine(folder):
    """Stores 100,000 steps of random play, and prints how long each checkpoint takes."""
    bindings = atari(GAME, "jax_dqn", "JaxDQNAgent", "JaxDQNAgent.min_replay_history = 1_000_000")
    bindings += ("Runner.training_steps = 100_000", "Runner.fine_grained_print_to_console = False")
    runner = metered.dopamine_runner(bindings, folder)
    runner._run_train_phase([])
    for iteration in range(3):
        started = time.perf_counter()
        runner._checkpoint_experiment(iteration)
        print(time.perf_counter() - started)


def pauses(python, call):
    code = f"from benchmarks.checkpoint import *; {call}"
    output = subprocess.run([python, "-c", code], capture_output=True, text=True, check=True).stdout
    return [float(line) for line in output.splitlines()]


def start_and_stop(*arguments):
    """Returns the seconds from the command to its first step, and from SIGTERM to its exit."""
    started = time.perf_counter()
    command = [sys.executable, "-m", "ginrl", "train", *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        next(line for line in process.stdout if line.startswith("Step"))
        first_step = time.perf_counter() - started
        time.sleep(3)
        started = time.perf_counter()
        process.terminate()
        process.communicate()
    return first_step, time.perf_counter() - started


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peers", type=Path, nargs="?", help="the folder given to install-peers")
    peers = parser.parse_args().peers

    def show(label, seconds):
        print(
            f"{label}: {statistics.median(seconds):.3f} s ({min(seconds):.3f}–{max(seconds):.3f})"
        )

    with tempfile.TemporaryDirectory() as root:
        for capacity in (100_000, 1_000_000):
            # The first one also syncs all that the filling wrote.
            seconds = pauses(sys.executable, f"ours({f'{root}/{capacity}'!r}, {capacity})")[1:]
            show(f"ginrl's checkpoint, {capacity:,} steps stored", seconds)
        if peers:
            seconds = pauses(peers / "dopamine/bin/python", f"dopamine({f'{root}/dopamine'!r})")
            show("Dopamine's checkpoint, 100,000 steps stored", seconds)
        fresh, _ = start_and_stop(f"--base_dir={root}/fresh", "--gin_files=atari/dqn.gin")
        more = "--gin_bindings=Runner.num_iterations = 1000"
        resumed, stop = start_and_stop(f"--base_dir={root}/1000000", more)
    print(
        f"To the first step: {fresh:.1f} s fresh, {resumed:.1f} s resumed. SIGTERM: {stop:.1f} s."
    )


if __name__ == "__main__":
    main()
