"""Times `ginrl report`, as a whole process, over made-up runs of 200 iterations.

python -m benchmarks.report_speed [RUNS ...]
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from ginrl.results.published import random_and_human
from tests.results.made_runs import make_run

GAMES = list(random_and_human())
ITERATIONS = 200
# From a run's number to its game and its setting. Runs that share both are seeds.
LAYOUTS = {
    "57 games, 5 seeds a setting": lambda i: (GAMES[i // 5 % 57], i // 5 // 57),
    "57 games, 1 seed a setting": lambda i: (GAMES[i % 57], i // 57),
    "1 game, 1 seed a setting": lambda i: ("Pong", i),
}


def main() -> None:
    for layout, place in LAYOUTS.items():
        for count in map(int, sys.argv[1:] or (300, 3_000)):
            with tempfile.TemporaryDirectory() as scratch:
                runs, out = Path(scratch, "runs"), Path(scratch, "report.html")
                for i in range(count):
                    game, setting = place(i)
                    progress = np.random.default_rng(i).normal(0.005, 0.02, ITERATIONS).cumsum()
                    returns = np.interp(progress, (0, 1), random_and_human()[game])
                    rate = {"Adam.learning_rate": (setting + 1) / 1e5}
                    make_run(runs / str(i), returns, game=game, seed=i, **rate)
                started = time.perf_counter()
                command = [sys.executable, "-m", "ginrl", "report", runs, "--out", out]
                subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
                seconds, size = time.perf_counter() - started, out.stat().st_size / 1e6
                print(f"{layout}: {count:,} runs in {seconds:.1f} s, {size:.1f} MB", flush=True)


if __name__ == "__main__":
    main()
