"""Breaks a sweep on a real Slurm in every usual way, and compares it with unbroken runs.

benchmarks/slurm_node.sh python -m benchmarks.slurm_check
"""

import signal
import subprocess
import tempfile
from pathlib import Path

import ginrl
from ginrl.experiment.progress import Progress
from tests.study import hindered
from tests.study.watching import begin_sweep, episodes, saved_steps, wait_for, wait_until_held
from tests.support import CARTPOLE

SEEDS = (1, 2)
LONGER = "Runner.num_iterations = 8"


def queue(field: str) -> list[str]:
    command = ["squeue", "--noheader", "--array", "--partition=normal", f"--Format={field}"]
    return subprocess.check_output(command, text=True).split()


def restarts() -> list[int]:
    return list(map(int, queue("RestartCnt")))


def main(scratch: Path) -> None:
    folder, gate = scratch / "sweep", scratch / "gate"
    runs = [folder / f"seed={seed}" for seed in SEEDS]

    def begin(limit: str) -> subprocess.Popen:
        flags = ["--seeds=2", "--executor=slurm", "--slurm", f"time={limit}"]
        return begin_sweep(folder, [*hindered.bindings(gate), LONGER], *flags, stdout=None)

    def saves(count: int) -> None:
        wait_for(lambda: all(len(saved_steps(run)) >= count for run in runs), seconds=180)
        print("  saved at steps", [saved_steps(run) for run in runs], flush=True)

    print("Ctrl-C", flush=True)
    sweep = begin("10:00")
    wait_until_held(runs)
    sweep.send_signal(signal.SIGINT)
    assert sweep.wait() == 130 and not queue("State")
    saves(1)

    print("The time limit", flush=True)
    sweep = begin("2:00")
    saves(2)
    wait_for(lambda: min(restarts()) >= 1)  # One may be warned again while the other is slow.
    jobs = set(queue("JobID"))
    for job in jobs:  # So that what follows is not the time limit again.
        subprocess.run(["scontrol", "update", f"JobId={job}", "TimeLimit=10"], check=True)

    print("SIGKILL of the sweep, and the same command again", flush=True)
    sweep.kill()
    sweep.wait()
    sweep = begin("2:00")
    wait_for(lambda: queue("State") == ["RUNNING"] * 2, seconds=180)
    wait_until_held(runs)
    assert set(queue("JobID")) == jobs

    print("Pre-emption", flush=True)
    urgent = ["--partition=urgent", "--exclusive", "--output=/dev/null", "--wrap=sleep 1"]
    before = sum(restarts())
    subprocess.run(["sbatch", *urgent], check=True)
    saves(3)
    wait_for(lambda: sum(restarts()) == before + len(SEEDS))

    gate.unlink()
    assert sweep.wait() == 0
    for seed, run in zip(SEEDS, runs, strict=True):
        bindings = [f"Runner.seed = {seed}", LONGER]
        ginrl.train(unbroken := scratch / str(seed), CARTPOLE, bindings, progress=Progress())
        assert episodes(run) == episodes(unbroken)
    print("Each episodes.csv is identical to that of an unbroken run.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))
