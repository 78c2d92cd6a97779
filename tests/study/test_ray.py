"""Sweeps on real Ray clusters, which use the loopback address and no other."""

import concurrent.futures
import ipaddress
import os
import signal
import sys

import psutil
import pytest

import ginrl
from ginrl.study import sweep
from tests.study import hindered
from tests.study.watching import (
    are_gone,
    begin_sweep,
    episodes,
    output,
    saved_steps,
    wait_for,
    wait_until_held,
    workers,
)
from tests.support import CARTPOLE

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform == "win32", reason="uses signals"),
    pytest.mark.filterwarnings("ignore:os.fork"),  # JAX's, though Ray's forks go straight to exec.
]
ray = pytest.importorskip("ray", reason="the ray extra is not installed")


@pytest.fixture(autouse=True)
def own_token(monkeypatch):
    """Without one, Ray writes a token into the home folder."""
    monkeypatch.setenv("RAY_AUTH_TOKEN", "only-for-these-tests")
    monkeypatch.delenv("RAY_ADDRESS", raising=False)


@pytest.fixture
def two_nodes():
    from ray.cluster_utils import Cluster

    from ginrl.study.executors.ray import kept_private

    with kept_private():
        cluster = Cluster()
        try:
            for _ in range(2):
                cluster.add_node(num_cpus=1, memory=10**9, include_dashboard=False)
            yield cluster
        finally:
            ray.shutdown()
            cluster.shutdown()


def addresses(processes):
    """Returns each address that the processes listen on or talk to."""
    sockets = [socket for process in processes for socket in process.net_connections()]
    found = {ipaddress.ip_address(end.ip) for s in sockets for end in (s.laddr, s.raddr) if end}
    return {getattr(address, "ipv4_mapped", None) or address for address in found}


def test_runs_whose_worker_or_node_dies_give_the_unbroken_results(
    two_nodes, tmp_path, unbroken_episodes
):
    folder, gate = tmp_path / "s", tmp_path / "gate"
    bindings, runs = hindered.bindings(gate), [folder / "seed=1", folder / "seed=2"]
    on_ray = {"executor": "ray", "ray_address": two_nodes.address}

    def kill_both():
        try:
            wait_until_held(runs)
            (node,) = two_nodes.worker_nodes
            raylet = psutil.Process(node.all_processes["raylet"][0].process.pid)
            doomed = raylet.children(recursive=True)
            (on_head,) = [process for process in workers(folder) if process not in doomed]
            for process in [on_head.parent(), *workers(folder)]:  # Leaves no time to save.
                process.kill()
            two_nodes.remove_node(node, allow_graceful=False)
        finally:
            gate.unlink()

    with concurrent.futures.ThreadPoolExecutor() as pool:
        killing = pool.submit(kill_both)
        sweep(folder, CARTPOLE, bindings, seeds=2, **on_ray)
        killing.result()
    assert [episodes(run) for run in runs] == [unbroken_episodes(1), unbroken_episodes(2)]
    assert all("Continuing from step 500." in output(run) for run in runs)

    with pytest.raises(ginrl.Refused, match="no Ray node has 2 CPUs"):
        sweep(tmp_path / "wide", CARTPOLE, "Runner.threads = 2", **on_ray)

    # /proc/self/cwd is another folder for each process, as a path is on nodes that share no disk.
    if sys.platform == "linux":
        with pytest.MonkeyPatch.context() as patch:
            patch.chdir(tmp_path)
            with pytest.raises(ginrl.Refused, match=r"(?s)cannot write a file.*on every node"):
                sweep("/proc/self/cwd/unshared", CARTPOLE, **on_ray)


@pytest.mark.parametrize("number", [signal.SIGINT, getattr(signal, "SIGKILL", None)])
def test_a_cluster_of_its_own_is_private_and_ends_with_the_sweep(tmp_path, number):
    run = tmp_path / "seed=1"
    usual = signal.signal(signal.SIGINT, signal.SIG_IGN)  # As a script's `&` leaves it.
    process = begin_sweep(tmp_path, hindered.bindings(tmp_path / "gate"), "--executor=ray")
    signal.signal(signal.SIGINT, usual)
    with process:
        try:
            wait_until_held([run])
            children = psutil.Process(process.pid).children(recursive=True)
            used = addresses(child for child in children if not are_gone([child]))
            os.killpg(process.pid, number)
            status = process.wait(120)
        finally:
            process.kill()
    assert used and all(address.is_loopback for address in used)
    wait_for(lambda: are_gone(children))
    if number == signal.SIGINT:
        assert status == 130 and saved_steps(run)
