import os

from ginrl.experiment import compute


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
