"""Times `ginrl train` on atari/fast.gin, from the command to the first evaluation at a mark.

python -m benchmarks.fast runs/fast Pong --seeds 1 2 3
"""

import argparse
import re
import subprocess
import sys
import time
from pathlib import Path

import ginrl

GOALS = {"Pong": (15, 10), "Breakout": (30, 30), "Boxing": (50, 30)}  # A return, and minutes.
CHECK_EPISODES = 20


def train(run, game, seed, mark, limit):
    """Returns the last evaluation's step, return and minutes. It stops at the mark or the limit."""
    bindings = [f"Atari.game = {game!r}", f"Runner.seed = {seed}"]
    flags = ["--base_dir", run, "--gin_files", "atari/fast.gin", "--gin_bindings", *bindings]
    command, started, last = [sys.executable, "-m", "ginrl", "train", *flags], time.time(), None
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        for line in process.stdout:
            if row := re.match(r"Iteration \d+, step ([\d,]+):.*eval return ([-.\d]+)", line):
                last = row[1], float(row[2]), (time.time() - started) / 60
                if last[1] >= mark or last[2] >= limit:
                    process.terminate()
    return last


def main():
    layout = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=layout)
    parser.add_argument("folder", type=Path, help="a new one, for the runs")
    parser.add_argument("games", nargs="+")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1])
    parser.add_argument("--minutes", type=float, default=10, help="for a game with no mark")
    options = parser.parse_args()
    print(f"| Game | Seed | Minutes | Steps | Evaluation | {CHECK_EPISODES} fresh episodes |")
    print("|---|---|---|---|---|---|")
    for game in options.games:
        for seed in options.seeds:
            run = options.folder / f"{game}-{seed}"
            if run.exists():
                sys.exit(f"{run} exists, and a continued run cannot be timed.")
            goal = GOALS.get(game, (float("inf"), options.minutes))
            step, score, minutes = train(run, game, seed, *goal)
            # The evaluation that stops a run is a lucky one, so its weights are scored afresh.
            fresh = ginrl.evaluate(run, CHECK_EPISODES, weights="best").mean
            print(f"| {game} | {seed} | {minutes:.1f} | {step} | {score:.1f} | {fresh:.1f} |")
            sys.stdout.flush()


if __name__ == "__main__":
    main()
