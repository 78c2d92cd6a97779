import pytest

import ginrl
from ginrl.experiment.progress import Progress
from tests.support import CARTPOLE


@pytest.fixture(scope="session")
def unbroken(tmp_path_factory):
    """The shrunken CartPole run, never stopped. Copy it before changing it."""
    folder = tmp_path_factory.mktemp("unbroken") / "run"
    ginrl.train(folder, CARTPOLE, progress=Progress())
    return folder
