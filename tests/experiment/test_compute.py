import os
import platform

import numpy as np
import psutil
import pytest

import ginrl
from ginrl.experiment import compute
from ginrl.experiment.progress import Progress
from tests.support import CARTPOLE


def test_a_full_cache_of_programs_keeps_its_newer_half(tmp_path, monkeypatch):
    monkeypatch.setattr(compute, "MAX_CACHED_PROGRAMS", 4)
    kept = []
    for made, name in enumerate("edcba"):
        (tmp_path / name).write_text("code")
        os.utime(tmp_path / name, (made, made))
        compute._trim(tmp_path)
        kept.append("".join(sorted(path.name for path in tmp_path.iterdir())))
    assert kept == ["e", "de", "cde", "bcde", "ab"]


def test_a_program_that_a_kill_left_empty_is_dropped(tmp_path):
    (tmp_path / "empty").touch()
    (tmp_path / "whole").write_text("code")
    compute._trim(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["whole"]


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc is told to keep it")
def test_a_run_hands_freed_memory_back(tmp_path):
    ginrl.check(CARTPOLE)
    blocks = [np.ones(16 << 20, np.uint8) for _ in range(25)]
    del blocks[:-1]
    held = psutil.Process().memory_info().rss
    ginrl.train(tmp_path, CARTPOLE, "Runner.num_iterations = 1", progress=Progress())
    assert psutil.Process().memory_info().rss < held - 200e6
