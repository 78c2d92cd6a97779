"""What the tests share."""

import contextlib
import csv
import subprocess
import sys
from pathlib import Path

import pytest

import ginrl
from ginrl.experiment.progress import Progress

REPOSITORY = Path(__file__).parents[1]
SHRUNKEN = REPOSITORY / "tests" / "shrunken"
COMMAND = [sys.executable, "-m", "ginrl"]

CARTPOLE = str(SHRUNKEN / "dqn.gin")


def shared(name):
    """Returns a folder of inputs that are not ours to commit, or skips the test."""
    path = REPOSITORY.parent / "shared" / name
    if not path.exists():
        pytest.skip(f"the test inputs in ../shared/{name} are absent")
    return path


@contextlib.contextmanager
def skipping_absent_packages():
    try:
        yield
    except ginrl.Refused as refusal:
        if "pip install" in str(refusal):
            pytest.skip(str(refusal))
        raise


def flags(gin_files=(), gin_bindings=()):
    return [
        *(f"--gin_files={name}" for name in gin_files),
        *(f"--gin_bindings={binding}" for binding in gin_bindings),
    ]


def run_ginrl(*arguments, **options):
    """Runs the real command. Each costs seconds: where a test allows, call `ginrl.cli.main`."""
    command = [*COMMAND, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=600, **options)


def refusal(*bindings, files=("atari/dqn.gin",), base_dir=None):
    """Returns the message with which this config is refused."""
    with pytest.raises(ginrl.Refused) as caught:
        ginrl.check(files, bindings, base_dir=base_dir)
    return str(caught.value)


def rows(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


class Transcript(Progress):
    """Keeps what a run says."""

    def __init__(self):
        self.text = ""

    def say(self, text):
        self.text += text + "\n"
