"""Embedded Ray, a real cluster on loopback, S3, and the installed package."""

import ipaddress
import os
import shutil
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

import gamesweep
from tests.cluster import RAY, Cluster, free_port, kill_tree
from tests.conftest import COMMAND, ROOT, command
from tests.helpers import LUIG44_KEYS, same_bits, synthetic_agents
from tests.test_own_models import write_rule
from tests.test_store import wait_for

GRID = ["-m", "player1.mu=0,0.1,0.3", "player2.mu=0,0.3", "max_rounds=3000", "report=false"]


def assert_same_results(left, right):
    ours, theirs = gamesweep.open_results(left), gamesweep.open_results(right)
    assert ours.manifest.run == theirs.manifest.run
    for section, other in zip(ours.sections, theirs.sections):
        same_bits(section.rows(), other.rows())


@pytest.mark.parametrize("workers", [1, 2])
def test_embedded_ray_gives_the_same_bits_stays_on_loopback_and_ends(workers):
    command(*GRID, "out=local")
    process = subprocess.Popen([*COMMAND, *GRID, "out=ray", "backend=ray", f"workers={workers}"])
    started, addresses = set(), set()
    while process.poll() is None:
        with suppress(psutil.Error):
            started |= set(family := psutil.Process(process.pid).children(recursive=True))
            for member in [psutil.Process(process.pid), *family]:
                assert "dashboard.py" not in "".join(member.cmdline())  # it would probe cloud metadata addresses
                addresses |= {end.ip for link in member.net_connections() for end in (link.laddr, link.raddr) if end}
    assert process.returncode == 0 and len(started) >= 3 and addresses
    assert all(ipaddress.ip_address(address.removeprefix("::ffff:")).is_loopback for address in addresses), addresses
    assert not [p for p in psutil.wait_procs(started, 20)[1] if p.status() != psutil.STATUS_ZOMBIE]
    assert_same_results("local", "ray")


def test_a_dead_address_is_reported_at_once():
    done = command(f"backend.address=127.0.0.1:{free_port()}", check=False)
    assert done.returncode == 1 and "backend.address: cannot join the Ray cluster" in done.stderr


@pytest.fixture
def cluster():
    cluster = Cluster()
    try:
        cluster.start_head()
        yield cluster
    finally:
        cluster.close()


def frozen_worker(cluster, node, driver):
    """A node's worker, stopped in the middle of a chunk."""
    while True:
        wait_for(lambda: cluster.busy_worker(node), driver)
        if worker := cluster.busy_worker(node):
            worker.suspend()
            if cluster.busy_worker(node) == worker:
                return worker
            worker.resume()


def survive(cluster, work):
    """Kills a worker, then its node, and adds a node, which must take part; all in the middle of one run."""
    victim, other = (node for node in cluster.nodes[1:] if node.poll() is None)
    arguments = [*COMMAND, *work, "out=ray", f"backend.address={cluster.address}"]
    driver = subprocess.Popen(arguments, env=os.environ | cluster.env, stderr=subprocess.PIPE, text=True)
    try:
        held = frozen_worker(cluster, other, driver)  # keeps the run from ending too soon
        (worker := frozen_worker(cluster, victim, driver)).kill()
        worker.wait(60)
        frozen_worker(cluster, victim, driver)
        kill_tree(victim.pid)
        victim.wait()
        late = cluster.add_node()
        wait_for(lambda: cluster.busy_worker(late), driver)
        held.resume()
        said = driver.communicate(timeout=200)[1]
    finally:
        driver.kill()
    assert driver.returncode == 0 and said.count("will run again") >= 2, said
    command(*work, "out=local", "backend=local")
    assert_same_results("local", "ray")


def test_a_cluster_that_loses_and_gains_nodes(cluster):
    work = [*GRID, "out=none", f"backend.address={cluster.address}", "backend.patience=1"]
    assert "the cluster has no CPU" in command(*work, env=cluster.env, check=False).stderr

    cluster.add_node()
    cluster.add_node()
    survive(cluster, ["-m", "player1.mu=0.2,0.3", "player2.mu=0.3,0.8", "replicates=12000", "report=false"])
    write_rule()
    synthetic_agents(40).replace({"rule": {"al1": "my_al1"}}).to_csv("agents.csv", index=False)
    survive(cluster, ["experiment=round_robin", *LUIG44_KEYS, "agents=agents.csv", "models=[mine.py]", "report=false"])

    Path("study").mkdir()
    for name in ("mine.py", "helper.py"):
        shutil.copy(name, "study")
    submit = [
        *RAY,
        "job",
        "submit",
        "--address",
        f"http://127.0.0.1:{cluster.dashboard}",
        "--working-dir",
        "study",
        "--",
    ]
    work = ["game=luig", "rule=mine.py", "report=false"]
    for out in ("relative", Path("job").absolute()):
        done = subprocess.run(
            [*submit, *COMMAND, *work, f"out={out}"],
            env=os.environ | cluster.env,
            capture_output=True,
            text=True,
            timeout=200,
        )
        assert ("must be an absolute path" in done.stdout) == bool(done.returncode) == (out == "relative"), (
            done.stdout + done.stderr
        )
    command(*work, "out=local")
    assert_same_results("local", "job")


def test_results_on_s3(monkeypatch):
    import boto3

    port = free_port()
    for name, value in {
        "ACCESS_KEY_ID": "key",
        "SECRET_ACCESS_KEY": "hunter2",
        "EC2_METADATA_DISABLED": "true",
        "DEFAULT_REGION": "us-east-1",
    }.items():
        monkeypatch.setenv(f"AWS_{name}", value)
    server = subprocess.Popen(
        [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", str(port)], stderr=subprocess.DEVNULL
    )

    def listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    try:
        wait_for(listening, server)
        client = boto3.client("s3", endpoint_url=f"http://127.0.0.1:{port}")
        client.create_bucket(Bucket="bucket")
        out = f"s3://key:hunter2@bucket/sweep?scheme=http&endpoint_override=127.0.0.1:{port}&region=us-east-1"
        done = command(*GRID, f"out={out}", "backend=ray")
        manifest = client.get_object(Bucket="bucket", Key="sweep/manifest.json")["Body"].read().decode()
        assert "hunter2" not in manifest + done.stdout + done.stderr
        assert "already stored" in command(*GRID, f"out={out}").stderr
        with gamesweep.open_results(out).folder.locked():
            assert "another run is writing" in command(*GRID, f"out={out}", check=False).stderr
        for where in (out, "local"):
            command(*GRID, f"out={where}", "replicates=1200")
        assert_same_results("local", out)
    finally:
        server.kill()
        server.wait()


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_runs_on_ray_beside_a_users_sim_and_analysis(source, tmp_path):
    copy, site = tmp_path / "source", tmp_path / "site"
    for name in ("analysis", "app", "conf", "sim", "sweeps"):
        shutil.copytree(ROOT / name, copy / name, ignore=shutil.ignore_patterns("__pycache__"))
    files = {path.relative_to(copy).as_posix().removeprefix("app/") for path in copy.rglob("*") if path.is_file()}
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, copy)
    pip, alone = [sys.executable, "-m", "pip", "--quiet"], ["--no-deps", "--no-build-isolation", "--no-index"]
    if source == "wheel":
        subprocess.run([*pip, "wheel", *alone, "--wheel-dir", tmp_path, copy], check=True)
        target = next(tmp_path.glob("*.whl"))
    else:
        for step in (
            ["init"],
            ["add", "."],
            ["-c", "user.name=test", "-c", "user.email=test@example.org", "commit", "-m", "test"],
        ):
            subprocess.run(["git", "-C", copy, *step], check=True, capture_output=True)
        target = f"git+{copy.as_uri()}"
    subprocess.run([*pip, "install", *alone, "--target", site, target], check=True)
    assert not [name for name in files if not (site / "gamesweep" / name).is_file()]

    for name in ("sim", "analysis", "conf", "sweeps"):
        Path(f"{name}.py").write_text("raise RuntimeError('the user\\'s own file was imported')")
    env = os.environ | {"PYTHONPATH": str(site)}
    where = subprocess.check_output(
        [sys.executable, "-c", "import gamesweep.sim as s; print(s.__file__)"], env=env, text=True
    )
    assert where.startswith(str(site))
    subprocess.run([sys.executable, site / "bin/gamesweep", *GRID[:-1], "backend=ray", "out=out"], env=env, check=True)
    assert len(gamesweep.open_results("out").summary) == 6 and Path("out/report.html").exists()
