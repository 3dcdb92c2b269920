import json
import os
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

ROOT = Path(__file__).parents[1]

# The tests already run on every core.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def root():
    """The checkout."""
    return ROOT


@pytest.fixture
def cli(capsys):
    """`cli("run", "--bits", 3)` runs the command line in this process and returns an Outcome."""
    from asyncsim.cli.app import build

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as ended:
            build()([str(argument) for argument in arguments], prog_name="asyncsim")
        return Outcome(ended.value.code or 0, *capsys.readouterr())

    return run


@pytest.fixture
def workplace(tmp_path, monkeypatch):
    """An empty current folder, but for the checkout's scenarios/."""
    (tmp_path / "scenarios").symlink_to(ROOT / "scenarios")
    monkeypatch.chdir(tmp_path)
    return tmp_path
