"""A real Ray cluster on loopback, one process tree a node, that contacts no other address."""

import json
import os
import secrets
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from gamesweep.sweeps.ray_cluster import LOOPBACK, QUIET

RAY = [sys.executable, "-m", "ray.scripts.scripts"]
# Stands in for a node on which gamesweep is not installed: only a copy that Ray ships can be imported.
NOT_INSTALLED = """
import sys
from importlib.machinery import PathFinder

class Refuse:
    @staticmethod
    def find_spec(name, path=None, target=None):
        if name == "gamesweep" and "runtime_resources" not in getattr(PathFinder.find_spec(name), "origin", ""):
            raise ModuleNotFoundError(name)

sys.meta_path.insert(0, Refuse)
"""


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def kill_tree(pid):
    with suppress(psutil.NoSuchProcess):
        for process in [*(root := psutil.Process(pid)).children(recursive=True), root]:
            with suppress(psutil.NoSuchProcess):
                process.kill()


class Cluster:
    def __init__(self):
        self.scratch = tempfile.TemporaryDirectory(prefix="gs-", dir="/tmp", ignore_cleanup_errors=True)
        self.home, self.nodes = Path(self.scratch.name), []
        (self.home / "ray_bootstrap_config.yaml").write_text("{}")  # else the head probes cloud metadata addresses
        (self.home / "site").mkdir()
        (self.home / "site/sitecustomize.py").write_text(NOT_INSTALLED)
        self.address, self.dashboard = f"127.0.0.1:{free_port()}", free_port()
        self.env = QUIET | LOOPBACK | {"HOME": str(self.home), "RAY_TMPDIR": str(self.home)}
        self.env |= {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(16)}

    def _start(self, *options, **env):
        ports = ["--dashboard-agent-listen-port", str(free_port()), "--min-worker-port=0", "--max-worker-port=0"]
        with (log := self.home / f"node{len(self.nodes)}.log").open("w") as file:
            command = [*RAY, "start", "--block", "--object-store-memory=100000000", *ports, *options]
            self.nodes.append(subprocess.Popen(command, env=os.environ | self.env | env, stdout=file, stderr=file))
        deadline = time.monotonic() + 120
        while "Ray runtime started" not in log.read_text():
            assert self.nodes[-1].poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.1)
        return self.nodes[-1]

    def start_head(self):
        quick = {"health_check_initial_delay_ms": 0, "health_check_period_ms": 1000, "health_check_timeout_ms": 5000}
        head = [
            "--head",
            "--port",
            self.address.split(":")[1],
            "--num-cpus=0",
            f"--ray-client-server-port={free_port()}",
        ]
        dashboard = ["--dashboard-host=127.0.0.1", f"--dashboard-port={self.dashboard}"]
        self._start(*head, *dashboard, "--system-config", json.dumps(quick), PYTHONUNBUFFERED="1")

    def add_node(self):
        return self._start(
            "--address", self.address, "--num-cpus=1", PYTHONPATH=str(self.home / "site"), PYTHONUNBUFFERED="1"
        )

    @staticmethod
    def busy_worker(node):
        for process in psutil.Process(node.pid).children(recursive=True):
            with suppress(psutil.Error):
                if "".join(process.cmdline()).startswith("ray::compute"):
                    return process
        return None

    def close(self):
        for node in self.nodes:
            kill_tree(node.pid)
            node.wait()
        self.scratch.cleanup()
