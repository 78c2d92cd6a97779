import functools

import pytest

import ginrl
from ginrl.experiment.progress import Progress
from tests.study.watching import episodes
from tests.support import CARTPOLE


@pytest.fixture(scope="session")
def unbroken_episodes(tmp_path_factory):
    """Returns the episodes.csv that `ginrl train` writes for a seed."""

    @functools.cache
    def train(seed):
        folder = tmp_path_factory.mktemp("unbroken")
        ginrl.train(folder, CARTPOLE, f"Runner.seed = {seed}", progress=Progress())
        return episodes(folder)

    return train
