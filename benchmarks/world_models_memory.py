"""Collects Doom episodes and trains the full-size VAE on them. Prints its memory and its disk."""

import argparse
import contextlib
import tempfile
import time
import timeit
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np

import ginrl
from benchmarks.learning import Reached
from benchmarks.metered import peak_bytes
from ginrl import units
from ginrl.experiment.progress import Progress

CONFIG, FULL_EPISODES, UPDATES = "world_models/doom.gin", 10_000, 40


class UntilTheVaeIsTrained(Progress):
    def __init__(self, episodes):
        self.last_step, self.rates = episodes + UPDATES, []

    def iteration(self, row):
        self.rates.append(row["train_steps_per_second"])
        if row["step"] == self.last_step:
            raise Reached


def measure(episodes, bindings):
    sizes = [f"Collect.episodes = {episodes}", f"VAE.updates = {UPDATES}", "Runner.seed = 1"]
    watcher, started = UntilTheVaeIsTrained(episodes), time.monotonic()
    with tempfile.TemporaryDirectory(dir=".") as folder:  # /tmp may be in memory.
        with contextlib.suppress(Reached):
            ginrl.train(folder, CONFIG, [*sizes, *bindings], progress=watcher)
        peak, state = peak_bytes(), ginrl.load_state(folder)
        frames, numbers = state["collect"].frames, iter(range(10**6))
        reading = timeit.timeit(lambda: frames.shuffled(next(numbers), 100, 0), number=100) / 100
        steps = frames.store.added
        replay = frames.store.stored_bytes + steps * state["encode"].store.row.itemsize
        rest = sum(path.stat().st_size for path in Path(folder, "checkpoints").iterdir())
    update, scaled = 1 / np.median(watcher.rates[-10:]), replay * FULL_EPISODES / episodes + rest
    forecast = ginrl.check(CONFIG, bindings).disk_bytes
    print(
        f"| {episodes:,} | {steps:,} | {units.size(replay)} | {units.size(peak)} "
        f"| {1e3 * reading:.1f} of {1e3 * update:.0f} ms "
        f"| {units.size(forecast)}, or {forecast / scaled:.2f} times {units.size(scaled)} "
        f"| {(time.monotonic() - started) / 60:.1f} |",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("episodes", type=int, nargs="*", default=[200, 2_000])
    parser.add_argument("--gin_bindings", nargs="+", default=[])
    options = parser.parse_args()
    print("| Episodes | Frames | Disk | Peak RAM | Reading | Forecast for 10,000 | Minutes |")
    print("|---|---|---|---|---|---|---|", flush=True)
    for episodes in options.episodes:
        with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
            fresh.submit(measure, episodes, options.gin_bindings).result()


if __name__ == "__main__":
    main()
