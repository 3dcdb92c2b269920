import runpy
import sys
from pathlib import Path

import pytest

SCENARIOS = Path(__file__).parents[1] / "scenarios"


@pytest.mark.filterwarnings("ignore::asyncsim.errors.AsyncsimWarning")
@pytest.mark.parametrize("script", sorted(SCENARIOS.glob("[!_]*.py")), ids=lambda path: path.stem)
def test_scenario_runs_and_prints(script, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(SCENARIOS)
    monkeypatch.setattr(sys, "argv", [str(script), "--quick", "--out", "results"])
    runpy.run_path(str(script), run_name="__main__")
    assert capsys.readouterr().out.strip()
    assert all(file.stat().st_size for file in (tmp_path / "results").iterdir())
