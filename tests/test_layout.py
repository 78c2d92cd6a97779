"""The directions of imports that docs/architecture.md gives, and what the wheel holds."""

import ast
import os
import shutil
import subprocess
import sys
import zipfile

import pytest

from tests.support import REPOSITORY

PACKAGES = {"runner": "ginrl", "agents": "ginrl/agents", "configs": "ginrl/configs"}
LAYERS = ["config", "envs", "experiment", "results", "study", "cli", "agents"]


def layers_after(name):
    return [f"ginrl.{layer}" for layer in LAYERS[LAYERS.index(name) + 1 :]]


def imports(folder):
    for path in (REPOSITORY / folder).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize(
    ("folder", "forbidden"),
    [
        ("runner", ["ginrl.agents"]),
        ("runner/replay", ["jax", "gin", "ginrl.config", *layers_after("config")]),
        ("runner/config", ["jax", *layers_after("config")]),
        ("runner/envs", ["jax", *layers_after("envs")]),
        ("runner/experiment", layers_after("results")),  # The loop writes the logs.
        ("runner/results", layers_after("results")),
        ("agents", ["ginrl.results", "ginrl.study", "ginrl.cli"]),
    ],
)
def test_imports_point_one_way(folder, forbidden):
    prefixes = tuple(f"{name}." for name in forbidden)
    names = list(imports(folder))
    assert names and not [name for name in names if f"{name}.".startswith(prefixes)]


@pytest.mark.slow
def test_the_wheel_holds_all_the_source_and_runs_from_elsewhere(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    for folder in PACKAGES:
        clutter = shutil.ignore_patterns("__pycache__", ".*")
        shutil.copytree(REPOSITORY / folder, source / folder, ignore=clutter)
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(REPOSITORY / name, source)
    expected = {
        f"{package}/{path.relative_to(source / folder).as_posix()}"
        for folder, package in PACKAGES.items()
        for path in (source / folder).rglob("*.*")
    }
    build = "from setuptools import build_meta; build_meta.build_wheel('dist')"
    subprocess.run([sys.executable, "-c", build], cwd=source, check=True, capture_output=True)
    with zipfile.ZipFile(next(source.glob("dist/*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info" not in name} == expected
        wheel.extractall(site)

    code = "import ginrl; print(ginrl.__file__, ginrl.check('configs/atari/dqn.gin'))"
    variables = os.environ | {"PYTHONPATH": str(site)}
    output = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, env=variables)
    assert output.startswith(bytes(site)) and b"DQN on Pong" in output
