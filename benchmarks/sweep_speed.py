"""Times a sweep against the same runs one after another, and the validation of 3,000 runs.

Run it on Linux, on a quiet machine:

    python benchmarks/sweep_speed.py [validation] [runs]
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

CARTPOLE = "--gin_files=classic/dqn_cartpole.gin"
RUNS = 8
LARGE_SWEEPS = {
    "57 games × 11 rates × 5 seeds": [
        "--over=Atari.game = %atari_57",
        f"--over=Adam.learning_rate = {[n / 1e5 for n in range(1, 12)]}",
        "--seeds=5",
    ],
    "3,000 settings × 1 seed": [
        f"--over=DQN.batch_size = {list(range(8, 58))}",
        f"--over=Adam.learning_rate = {[n / 1e5 for n in range(1, 61)]}",
    ],
}


def seconds(cores: int, *arguments: str, status: int = 0) -> float:
    """Times a ginrl command that is confined to so many cores."""
    allowed = ",".join(map(str, sorted(os.sched_getaffinity(0))[:cores]))
    command = ["taskset", "--cpu-list", allowed, sys.executable, "-m", "ginrl", *arguments]
    started = time.perf_counter()
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    return time.perf_counter() - started


def validation(scratch: Path) -> None:
    dry_run = ["sweep", f"--base_dir={scratch}", "--gin_files=atari/dqn.gin", "--dry_run"]
    for name, flags in LARGE_SWEEPS.items():
        print(f"{name}: listed in {seconds(2, *dry_run, *flags):.1f} s")
    print(f"10^9 runs: refused in {seconds(2, *dry_run, f'--seeds={10**9}', status=2):.1f} s")


def runs(scratch: Path) -> None:
    def train(name: str, *bindings: str) -> float:
        flags = ["--gin_bindings", "Runner.threads = 1", *bindings]
        return seconds(1, "train", f"--base_dir={scratch / name}", CARTPOLE, *flags)

    train("fills-the-compilation-cache", "Runner.num_iterations = 1")
    serial = sum(train(str(seed), f"Runner.seed = {seed}") for seed in range(RUNS))
    swept = seconds(2, "sweep", f"--base_dir={scratch / 'sweep'}", CARTPOLE, f"--seeds={RUNS}")
    for seed in range(RUNS):
        folders = (scratch / str(seed), scratch / "sweep" / f"seed={seed}")
        assert len({(folder / "episodes.csv").read_bytes() for folder in folders}) == 1
    print(f"{RUNS} runs on one core: {serial:.0f} s. Swept on two: {swept:.0f} s.")
    print(f"{serial / swept:.2f} times sooner, with identical episodes.")


if __name__ == "__main__":
    for measure in (validation, runs):
        if measure.__name__ in (sys.argv[1:] or [measure.__name__]):
            with tempfile.TemporaryDirectory() as name:
                measure(Path(name))
