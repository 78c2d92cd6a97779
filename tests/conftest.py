import os

import pytest

import ginrl
from ginrl.experiment.progress import Progress
from tests.support import CARTPOLE


def pytest_addoption(parser):
    parser.addoption("--optimised", action="store_true", help="compile as a user's run does")


def pytest_configure(config):
    if not config.getoption("optimised"):  # Tests spend longer compiling than computing.
        os.environ["XLA_FLAGS"] += " --xla_backend_optimization_level=1"


@pytest.fixture
def cpu_forecasts(monkeypatch):
    """Forecasts of RAM are those for a CPU, also on a machine with a GPU."""
    monkeypatch.setattr("ginrl.gpu.HOST_BYTES", 0)


@pytest.fixture(scope="session")
def unbroken(tmp_path_factory):
    """The shrunken CartPole run, never stopped. Copy it before changing it."""
    folder = tmp_path_factory.mktemp("unbroken") / "run"
    ginrl.train(folder, CARTPOLE, progress=Progress())
    return folder
