"""Kills one run from outside at many random moments, and compares it with an unbroken one."""

import argparse
import multiprocessing
import tempfile
import time
from pathlib import Path

import numpy as np

import ginrl
from ginrl.experiment.folder import RunFolder
from ginrl.experiment.progress import Progress
from tests.kills import OFTEN, assert_same_results, spawn
from tests.support import SHRUNKEN


class Announcer(Progress):
    """Sends the step that the run continued from, once it has compiled and is under way."""

    def __init__(self, pipe):
        self.pipe = pipe

    def begin(self, outline, status):
        self.first = status.step

    def update(self, status):
        if status.step >= self.first + 20:
            self.pipe.send(self.first)


def live(folder, config, pipe):
    bindings = ["Runner.num_iterations = 1_000_000", OFTEN]
    ginrl.train(folder, config, bindings, progress=Announcer(pipe))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--config", default=SHRUNKEN / "rainbow_qbert.gin")
    parser.add_argument("--kills", type=int, default=200)
    options = parser.parse_args()
    rng, to_start, starts = np.random.default_rng(0), 1.0, []
    with tempfile.TemporaryDirectory() as root:
        killed, unbroken = Path(root, "killed"), Path(root, "unbroken")
        for _ in range(options.kills):
            receiver, sender = multiprocessing.Pipe(duplex=False)
            process, launched = spawn(live, killed, options.config, sender), time.monotonic()
            sender.close()
            if rng.random() < 0.2:  # While it is starting up or restoring.
                time.sleep(rng.uniform(0, to_start))
            else:
                starts.append(receiver.recv())
                to_start = time.monotonic() - launched
                time.sleep(rng.uniform(0, 0.3))
            assert process.is_alive(), "it ended by itself"
            process.kill()
            process.join()
        length = f"Runner.num_iterations = {RunFolder(killed).record()['iteration'] + 2}"
        for folder in (killed, unbroken):
            ginrl.train(folder, options.config, length, progress=Progress())
        assert_same_results(unbroken, killed)
        print(
            f"Identical after {options.kills} kills, in {RunFolder(killed).record()['step']:,} "
            f"steps, continued from {len(set(starts))} different ones."
        )


if __name__ == "__main__":
    main()
