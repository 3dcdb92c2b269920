import json
import os
import subprocess
import sys

import numpy as np
import pytest

import asyncsim as sim
from asyncsim._base.files import atomic_write

pytestmark = pytest.mark.filterwarnings("ignore::asyncsim.errors.AsyncsimWarning")
SMALL = ("--players", "2e3", "--bits", 3, "--seed", 1)
HISTOGRAM = ("run", "--protocol", "histogram", *SMALL)
OWN = """
from dataclasses import dataclass
import asyncsim as sim

@dataclass
class Above(sim.Protocol):
    cut: float = 0.5

    def speak(self, players):
        print("chatter")
        return (players.x > 1 / self.cut ** -1) * (9 if self.cut == 0.9 else 1)

    async def referee(self, board):
        return [(await board.ask(group)).values.mean() for group in board.groups()]
"""


def test_the_papers_estimator_on_a_real_column(cli, workplace):
    file = "scenarios/data/flight_air_time.csv.gz"
    result = cli(
        *("run", "--protocol", "single-level", "--data", file, "--range", 0, 720),
        *("--players", "2e6", "--bits", 3, "--seed", 1, "--plot", "out.png", "--json"),
    ).json
    source = sim.Empirical.from_file(file, range=(0, 720))
    run = sim.Scenario(sim.protocol("single-level"), source, 2e6, 3, seed=1).run()
    assert (result["digest"], result["engine"]) == (run.transcript.digest(), "batch")
    assert result["settings"] == run.settings
    assert result["data"] == {"used": 327_346, "missing": 9430, "clipped": 0, "own_range": False}
    assert result["quantiles"]["0.5"] == pytest.approx(129, abs=10)
    assert 0 < result["loss"]["wasserstein"] < 15
    assert (workplace / "out.png").read_bytes().startswith(b"\x89PNG")


def test_the_default_protocol_shows_intervals_and_the_seed_that_it_drew(cli):
    arguments = ("run", "--density", "claw", "--players", "5,000", "--bits", 2)
    first = cli(*arguments, "--json").json
    low, high = first["intervals"]["0.5"]
    assert first["protocol"] == "likelihood"
    assert low < first["quantiles"]["0.5"] < high
    text = cli(*arguments, "--seed", first["seed"]).out
    assert first["digest"] in text
    assert "90% interval" in text


def test_a_users_protocol_with_options_a_scheduler_and_faults(cli, workplace):
    (workplace / "own.py").write_text(OWN)
    own = ("run", "--protocol", "own.py:Above", "--density", "uniform", *SMALL)
    result = cli(*own, "--set", "cut=0.25", "--scheduler", "rounds:2", "--drop", 0.2, "--json").json
    assert result["settings"] == {"cut": 0.25}
    assert result["result"] == pytest.approx([0.75, 0.75], abs=4 * (0.75 * 0.25 / 800) ** 0.5)
    assert result["faults"]["lost"] == pytest.approx(400, abs=4 * 320**0.5)

    crash = cli(*own, "--set", "cut=0")
    assert crash.status == 1
    assert 'own.py", line 11, in speak' in crash.err
    assert "error: player 0 failed in wave 0: ZeroDivisionError" in crash.err
    cheat = cli(*own, "--set", "cut=0.9")
    assert (cheat.status, "rule 'budget'" in cheat.err) == (1, True)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((), "give one source"),
        (("--density", "claw", "--data", "a.csv"), "give one source"),
        (("--density", "clwa"), "claw"),
        (("--density", "claw", "--range", 0, 1), "--data only"),
        (("--density", "zipf"), "needs samples from an interval"),
        (("--density", "zipf:q=1"), "options of zipf"),
        (("--data", "nowhere.csv"), "nowhere.csv"),
        (("--density", "claw", "--set", "colour=red"), "its options are: bins"),
        (("--density", "claw", "--set", "bins"), "key=value"),
        (("--density", "claw", "--protocol", "best"), "unknown protocol"),
        (("--density", "claw", "--protocol", "gone.py:P"), "no file gone.py"),
        (("--density", "claw", "--players", "1.5"), "whole number"),
        (("--density", "claw", "--players", "1e16"), "at most"),
        (("--density", "claw", "--drop", 2), "drop"),
        (("--density", "claw", "--plot", "a.txt"), ".png"),
        (("--density", "claw", "--plot", "no/a.png"), "does not exist"),
        (("--density", "claw", "--plot", "a.png", "--transcript", "a.png"), "another output"),
    ],
)
def test_bad_usage_exits_with_2_and_names_the_cause(cli, workplace, arguments, cause):
    outcome = cli(*HISTOGRAM, *arguments)
    assert (outcome.status, outcome.out) == (2, "")
    assert cause in outcome.err


def test_an_edited_protocol_file_is_never_run_stale(cli, workplace):
    file = workplace / "own.py"
    for cut in (0.5, 0.6):
        file.write_text(OWN.replace("float = 0.5", f"float = {cut}"))
        os.utime(file, (1e9, 1e9))
        outcome = cli("run", "--protocol", "own.py:Above", "--density", "uniform", *SMALL, "--json")
        assert outcome.json["settings"] == {"cut": cut}


def test_a_count_that_could_be_a_list_is_not_guessed(cli, workplace):
    sweep = ("sweep", "--protocol", "histogram", "--density", "claw", "--bits", 1, "--out", "s.csv")
    outcome = cli(*sweep, "--players", "12,500")
    assert (outcome.status, "one number or two" in outcome.err) == (2, True)


def test_an_output_never_replaces_an_input(cli, workplace):
    (workplace / "data.csv").write_text("x\n1\n2\n3\n")
    os.link("data.csv", "alias")
    for target in ("data.csv", "./data.csv", "alias"):
        assert cli(*HISTOGRAM, "--data", "data.csv", "--transcript", target).status == 2
    assert (workplace / "data.csv").read_text() == "x\n1\n2\n3\n"


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    def write_half():
        with atomic_write(tmp_path / "kept") as file:
            file.write(b"half")
            raise OSError("disk full")

    (tmp_path / "kept").write_bytes(b"old")
    with pytest.raises(OSError, match="disk full"):
        write_half()
    assert [(path.name, path.read_bytes()) for path in tmp_path.iterdir()] == [("kept", b"old")]


def test_a_quantile_in_the_clipped_mass_is_not_a_number(cli, workplace):
    np.save("wide.npy", np.arange(1000.0))
    arguments = (*HISTOGRAM, "--data", "wide.npy", "--range", 0, 700)
    result = cli(*arguments, "--json").json
    assert (result["quantiles"]["0.9"], result["data"]["clipped"]) == (None, 299)
    assert result["quantiles"]["0.5"] == pytest.approx(500, abs=60)
    assert "at least 700" in cli(*arguments).out


@pytest.mark.parametrize("suffix", ["svg", "pdf"])
def test_a_columns_name_stays_text(cli, workplace, suffix):
    (workplace / "odd.csv").write_text("$\\bad{$ [red]\x1b<b>\n" + "1\n10\n100\n" * 9)
    outcome = cli(*HISTOGRAM, "--data", "odd.csv", "--log", "--plot", f"odd.{suffix}")
    assert outcome.status == 0
    assert "$\\bad{$ [red]\\x1b<b>" in outcome.out
    assert "log scale (the data's own)" in outcome.out


def test_help_loads_no_numerical_library_and_logs_stay_off_stdout():
    def program(*arguments):
        command = [sys.executable, "-X", "importtime", "-m", "asyncsim", *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, check=True)

    assert "numpy" not in program("--help").stderr
    logged = program("-v", *HISTOGRAM, "--density", "claw", "--json")
    assert f'"digest": "{json.loads(logged.stdout)["digest"]}"' in logged.stderr


def test_a_missing_extra_gives_the_command_that_installs_it(cli, monkeypatch):
    for module, engine in (("distributed", "dask"), ("uvloop", "uvloop")):
        monkeypatch.setitem(sys.modules, module, None)
        outcome = cli(*HISTOGRAM, "--density", "claw", "--engine", engine)
        assert (outcome.status, f'pip install ".[{engine}]"' in outcome.err) == (2, True)


def test_a_users_referee_keeps_its_traceback_and_its_own_kind_of_result(cli, workplace):
    (workplace / "own.py").write_text(
        OWN
        + "class Reads(Above):\n"
        + "    async def referee(self, board): open('absent.txt')\n"
        + "class Exact(Above):\n"
        + "    async def referee(self, board): return [__import__('fractions').Fraction(1, 3)]\n"
    )
    common = ("run", "--density", "claw", *SMALL, "--json", "--protocol")
    with pytest.raises(FileNotFoundError):
        cli(*common, "own.py:Reads")
    assert cli(*common, "own.py:Exact").json["result"] == ["1/3"]


def test_a_folder_that_cannot_be_written_is_refused_before_the_run(cli, workplace, monkeypatch):
    monkeypatch.setattr(os, "access", lambda *_: False)  # modes do not bind the superuser
    outcome = cli(*HISTOGRAM, "--density", "claw", "--transcript", "run.asim")
    assert (outcome.status, outcome.out) == (2, "")
    assert "cannot write run.asim" in outcome.err


def test_a_pipe_with_a_narrow_encoding_is_no_failure():
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    command = [sys.executable, "-m", "asyncsim", "--help"]
    assert (
        b"plan" in subprocess.run(command, env=environment, capture_output=True, check=True).stdout
    )


def test_a_file_that_a_users_protocol_leaves_open_is_flushed(tmp_path):
    (tmp_path / "own.py").write_text(
        "import asyncsim as sim\n"
        "class Logged(type(sim.protocol('histogram'))):\n"
        "    log = open('log.txt', 'w')\n"
        "    log.write('begun')\n"
    )
    line = "run --protocol own.py:Logged --density claw --players 100 --bits 2"
    command = [sys.executable, "-m", "asyncsim", *line.split()]
    subprocess.run(command, cwd=tmp_path, capture_output=True, check=True)
    assert (tmp_path / "log.txt").read_text() == "begun"
