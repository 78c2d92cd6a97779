"""Compares training speed from the command line, a Python script and a notebook's kernel.

python -m benchmarks.api_speed [ROUNDS]

Each trains the same run in a new process. The time is from the end of the first iteration, which
compiles, to the end of the last, so it includes evaluation, checkpoints and the progress display.
"""

import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import nbclient
import nbformat
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

CONFIG = "classic/dqn_cartpole.gin"
BINDINGS = ["Runner.seed = 1", "Runner.threads = 1", "Runner.num_iterations = 10"]


def command_line(folder: Path) -> None:
    flags = ["--base_dir", str(folder), "--gin_files", CONFIG, "--gin_bindings", *BINDINGS]
    subprocess.run(
        [sys.executable, "-m", "ginrl", "train", *flags], check=True, capture_output=True
    )


def script(folder: Path) -> None:
    subprocess.run([sys.executable, "-c", _code(folder)], check=True, capture_output=True)


def notebook(folder: Path) -> None:
    cell = nbformat.v4.new_code_cell(_code(folder))
    nbclient.execute(nbformat.v4.new_notebook(cells=[cell]), kernel_name="python3")


def _code(folder: Path) -> str:
    return f"import ginrl; run = ginrl.train({str(folder)!r}, {CONFIG!r}, {BINDINGS!r})"


def _seconds(folder: Path) -> float:
    (events,) = (folder / "tensorboard").iterdir()
    accumulator = EventAccumulator(str(events)).Reload()
    first, *_, last = accumulator.Scalars("train_steps_per_second")
    return last.wall_time - first.wall_time


def main() -> None:
    ways = (command_line, script, notebook)
    seconds: dict[str, list[float]] = {way.__name__: [] for way in ways}
    for _ in range(int(sys.argv[1]) if sys.argv[1:] else 5):
        for way in ways:
            with tempfile.TemporaryDirectory() as scratch:
                way(Path(scratch))
                seconds[way.__name__].append(_seconds(Path(scratch)))
    reference = statistics.median(seconds["command_line"])
    for name, times in seconds.items():
        median = statistics.median(times)
        spread = f"{min(times):.2f} to {max(times):.2f}"
        print(f"{name}: median {median:.2f} s ({spread}), {median / reference - 1:+.1%}")


if __name__ == "__main__":
    main()
