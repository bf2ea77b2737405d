import os
import subprocess
import sys
from pathlib import Path

import hypothesis
import pytest

from gamesweep.cli import main

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared"
COMMAND = [sys.executable, "-m", "gamesweep"]

hypothesis.settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
hypothesis.settings.load_profile("quick")


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("RAY_ADDRESS", raising=False)


@pytest.fixture(scope="session")
def data():
    """Outside data is never copied into the project; tests that need it run where it lies beside the checkout."""
    if not (SHARED / "data").is_dir():
        pytest.skip("../shared/data is absent")
    return SHARED / "data"


@pytest.fixture
def cli(capsys):
    """Runs the command in this process, and gives what it printed."""

    def run(*arguments):
        status = main([str(argument) for argument in arguments])
        printed = capsys.readouterr()
        assert status == 0, printed.err
        return printed.out + printed.err

    return run


@pytest.fixture
def refused(capsys):
    """Runs a command that must fail, and gives its last line."""

    def run(*arguments):
        assert main([str(argument) for argument in arguments]) == 1
        message = capsys.readouterr().err.strip().splitlines()[-1]
        assert message.startswith("gamesweep: ")
        return message

    return run


def command(*arguments, env=None, check=True, **options):
    """Runs the command in a process of its own."""
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)],
        env=os.environ | (env or {}),
        capture_output=True,
        text=True,
        timeout=300,
        **options,
    )
    assert not check or done.returncode == 0, done.stderr
    return done
