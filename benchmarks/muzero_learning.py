"""Trains a shipped MuZero config until an evaluation reaches a mean return, and times it.

    python -m benchmarks.muzero_learning cartpole --mark 400 --seeds 1 2 3

With --keep, `ginrl play` can then score a board game's agent on fresh games.
"""

import argparse
import contextlib
import tempfile
import time
from pathlib import Path

import ginrl
from benchmarks.learning import Reached, Watcher


class Watch(Watcher):
    """Also prints each iteration."""

    def __init__(self, mark: float) -> None:
        super().__init__(mark)
        self._wall, self._cpu = time.monotonic(), time.process_time()

    def iteration(self, row: dict) -> None:
        wall, cpu = time.monotonic() - self._wall, time.process_time() - self._cpu
        print(
            f"step {row['step']:>7,}  evaluation {row['eval_return']:7.2f}  "
            f"loss {row['loss'] or 0:6.2f}  {wall:4.0f} s, {cpu:4.0f} s of CPU",
            flush=True,
        )
        super().iteration(row)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("config", help="a file in configs/muzero, without .gin")
    parser.add_argument("--mark", type=float, default=float("inf"))
    parser.add_argument("--seeds", type=int, nargs="+", default=[1])
    parser.add_argument("--keep", type=Path, help="a folder for the runs")
    parser.add_argument("--gin_bindings", nargs="+", default=[])
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for seed in arguments.seeds:
            print(f"{arguments.config}, seed {seed}")
            run = Path(arguments.keep or scratch) / f"{arguments.config}-{seed}"
            bindings = [f"Runner.seed = {seed}", "Runner.threads = 1", *arguments.gin_bindings]
            with contextlib.suppress(Reached):
                files = f"muzero/{arguments.config}.gin"
                ginrl.train(run, files, bindings, progress=Watch(arguments.mark))


if __name__ == "__main__":
    main()
