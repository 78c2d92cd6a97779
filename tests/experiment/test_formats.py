"""tests/formats/N is a run that was written in format N. These folders are never made anew."""

import shutil

import pytest

import ginrl
from ginrl.experiment.folder import FORMAT_VERSION
from ginrl.experiment.progress import Progress
from tests.support import REPOSITORY


@pytest.mark.slow
@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_run_in_each_released_format_opens_whole_and_continues(version, tmp_path):
    folder = shutil.copytree(REPOSITORY / "tests" / "formats" / str(version), tmp_path / "run")
    episodes = (folder / "episodes.csv").read_bytes()
    assert ginrl.load(folder).frame.step.tolist() == [500, 1000]
    assert len(ginrl.evaluate(folder, 2, weights="best").returns) == 2
    assert len(ginrl.load_state(folder).memory.store) == 300
    run = ginrl.train(folder, gin_bindings="Runner.num_iterations = 3", progress=Progress())
    assert run.frame.step.tolist() == [500, 1000, 1500]
    assert (folder / "episodes.csv").read_bytes().startswith(episodes)
