"""Trains the classic-control configs, and PPO on HalfCheetah, and prints what each one reached."""

import argparse
import contextlib
import tempfile
import time
from pathlib import Path

import ginrl
from ginrl.config.shipped import shipped_configs
from ginrl.experiment.progress import Progress

# CartPole's, SAC's and HalfCheetah's marks are the project's targets. The rest are well above
# random play: -500 on Acrobot, -600 on MountainCar, -180 on LunarLander, -1,200 on Pendulum.
MARKS = {
    "cartpole": 195,
    "pendulum": -200,
    "acrobot": -100,
    "mountaincar": -150,
    "lunarlander": 200,
    "mujoco/ppo": 1000,
}


class Reached(Exception):
    pass


class Watcher(Progress):
    """Stops a run at its first iteration at the mark."""

    def __init__(self, mark):
        self.mark, self.best, self.step = mark, -float("inf"), 0

    def iteration(self, row):
        score = row["eval_return"] if row["eval_episodes"] else row["train_return"]
        self.best, self.step = max(self.best, score), row["step"]
        if self.best >= self.mark:
            raise Reached


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="run only configs with one of these in their name")
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    print("| Config | Mark | Seeds at the mark | Steps to it, or (best return) | CPU seconds |")
    print("|---|---|---|---|---|")
    for name in shipped_configs():
        mark = next((mark for task, mark in MARKS.items() if task in name), None)
        wanted = any(word in name for word in options.words or [""])
        if mark is None or name.startswith("muzero") or not wanted:
            continue
        watchers, started = [Watcher(mark) for _ in range(options.seeds)], time.process_time()
        for seed, watcher in enumerate(watchers):
            with tempfile.TemporaryDirectory() as folder, contextlib.suppress(Reached):
                bindings = [f"Runner.seed = {seed}", "Runner.threads = 1"]
                ginrl.train(Path(folder), name, bindings, progress=watcher)
        outcomes = [f"{w.step:,}" if w.best >= mark else f"({w.best:,.0f})" for w in watchers]
        print(
            f"| `{name}` | {mark:,} | {sum(w.best >= mark for w in watchers)} of {len(watchers)} "
            f"| {'; '.join(outcomes)} | {(time.process_time() - started) / len(watchers):.0f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
