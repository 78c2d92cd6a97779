import os

from ginrl.experiment import compute


def test_a_full_cache_of_programs_keeps_its_newer_half(tmp_path, monkeypatch):
    monkeypatch.setattr(compute, "MAX_CACHED_PROGRAMS", 4)
    kept = []
    for made, name in enumerate("edcba"):
        (tmp_path / name).touch()
        os.utime(tmp_path / name, (made, made))
        compute._trim(tmp_path)
        kept.append("".join(sorted(path.name for path in tmp_path.iterdir())))
    assert kept == ["e", "de", "cde", "bcde", "ab"]
