"""Measures peak memory and disk while training with a ring that is full and has wrapped.

`pong` plays all of its 1,050,000 steps. The other cases fill the ring directly, with 1,000 steps
of random play over and over, or with noise. A run that passes the cap is killed.
"""

import argparse
import contextlib
import tempfile
import threading
import time
from pathlib import Path

import psutil

import ginrl
from benchmarks.metered import Job, measure
from ginrl.config.shipped import shipped_configs

CAP_BYTES = 1.5e9
DQN = ("atari/dqn.gin",)


def cases():
    """Yields each case's name, its job, and the steps in its ring."""
    played = ("DQN.min_replay_history = 1_050_000", "Runner.evaluation_steps = 0")
    saved = (*played, "Runner.training_steps = 1_051_000")
    yield "pong", Job("ginrl", 1_050_100, 1500, DQN, saved)
    # An iteration ends inside each measurement, so that a checkpoint counts too.
    short = ("Runner.training_steps = 1200", "Runner.num_iterations = 100_000", played[1])
    yield (
        "ten-million",
        Job("ginrl", 100, 1500, DQN, (*short, "Replay.capacity = 1e7"), fill="Pong"),
    )
    yield "noise", Job("ginrl", 100, 1500, DQN, short, fill="noise")
    for name in shipped_configs():
        if name.startswith("atari") and "fast" not in name:
            steps = 2048 if "ppo" in name else 16 if "100k" in name else 48
            bindings = ("Atari.game = 'MsPacman'", *short[1:], f"Runner.training_steps = {steps}")
            yield name, Job("ginrl", steps, steps, (name,), bindings, fill="MsPacman")
    for name in (
        "mario/ddqn.gin",
        "mario/ddqn_atari.gin",
        "terrain/mace.gin",
        "terrain/cacla.gin",
        "terrain/q.gin",
    ):
        yield name, Job("ginrl", 1200, 2400, (name,), short, fill="own")


def enforce_cap():
    while True:
        for child in psutil.Process().children():
            with contextlib.suppress(psutil.Error):
                if child.memory_info().rss > CAP_BYTES:
                    print("Over the cap: killed.")
                    child.kill()
        time.sleep(0.05)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help="such as pong, noise or atari/iqn.gin")
    wanted = parser.parse_args().cases
    threading.Thread(target=enforce_cap, daemon=True).start()
    print("| Case | Peak RAM | Forecast | Disk a step | Steps a second |\n|---|---|---|---|---|")
    for name, job in cases():
        if wanted and name not in wanted:
            continue
        try:
            check = ginrl.check(job.files, job.bindings)
        except ginrl.Refused as refusal:
            print(f"| {name} | {refusal.problems[0].cause} |")
            continue
        with tempfile.TemporaryDirectory() as folder:
            result = measure(Job(**vars(job) | {"folder": folder}))
            disk = sum(path.stat().st_size for path in Path(folder).rglob("*.seg"))
        per_step = disk / check.config.get("Replay.capacity", 1)
        print(
            f"| {name} | {result['peak'] / 1e6:,.0f} MB | {check.ram_bytes / 1e6:,.0f} MB "
            f"| {per_step:,.0f} B | {result['rate']:,.0f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
