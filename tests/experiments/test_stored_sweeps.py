"""Tables of earlier releases. Never regenerate sweep_0.1.0.csv, nor change the ids here."""

import csv
import dataclasses
import shutil
from pathlib import Path

import pytest

import asyncsim as sim
from asyncsim.experiments import Sweep, conditions

pytestmark = pytest.mark.filterwarnings("ignore::asyncsim.errors.AsyncsimWarning")
RELEASED = Path(__file__).with_name("sweep_0.1.0.csv")
FAULTS = {"drop": 0.1, "flip": 0.05, "latency": 1, "deadline": 2}


def again(players=(2000, 8000), **keywords):
    """The released table's histograms."""
    if not Path("t.csv").exists():
        shutil.copy(RELEASED, "t.csv")
    usual = {"out": "t.csv", "repeats": 2, "seed": 1, "workers": 1}
    return sim.sweep("histogram", "skewed", players, 2, **usual | keywords)


def lines(path):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def more_settings(monkeypatch):
    """A later release, with a field `liars` on `Faults` and a keyword `noise` on `Scenario`."""

    @dataclasses.dataclass(frozen=True)
    class Faults(sim.Faults):
        liars: float = 0.0

    class Scenario(sim.Scenario):
        def __init__(self, *arguments, scheduler=None, faults=None, noise=None):
            faults = dataclasses.replace(faults, flip=faults.flip + (noise or 0))
            super().__init__(*arguments, scheduler=scheduler, faults=faults)

    monkeypatch.setattr(conditions, "Faults", Faults)
    monkeypatch.setattr(conditions, "Scenario", Scenario)


def as_released(monkeypatch):
    monkeypatch.setattr(sim.protocols.Histogram, "results_version", lambda self, setting: 1)


def raise_version(monkeypatch, where):
    before = sim.protocols.Histogram.results_version
    monkeypatch.setattr(
        sim.protocols.Histogram, "results_version", lambda self, s: before(self, s) + where(s)
    )


def test_the_released_table_opens_with_every_cell():
    rows, plain = Sweep.load(RELEASED).rows.to_dicts(), lines(RELEASED)
    assert len(rows) == 8
    assert [{key: str(value) for key, value in row.items()} for row in rows] == plain
    assert [(curve.label, curve.places) for curve in Sweep.load(RELEASED).curves()] == [
        ("histogram", [2000, 8000]),
        ("likelihood", [2000, 8000]),
    ]


def test_it_is_completed_and_its_rows_are_what_would_be_run_today(workplace, monkeypatch):
    as_released(monkeypatch)
    assert again().ran == 0
    fresh = again(out=None).rows
    assert again().rows["seed", "digest"].equals(fresh["seed", "digest"])
    assert again(repeats=3, flip=[0, 0.1]).ran == 8
    assert Path("t.csv").read_bytes().startswith(RELEASED.read_bytes())
    curves = Sweep.load("t.csv").curves(x="flip")
    assert [curve.places for curve in curves] == [[0, 0.1], [0, 0.1], [0], [0]]


@pytest.mark.parametrize("later", [False, True])
@pytest.mark.parametrize(
    ("protocol", "source", "settings", "cell"),
    [
        ("histogram", "claw", {}, "cc1670f23dded0bdd"),
        ("histogram", "claw", FAULTS, "c6577d8047d9c5ff6"),
        (("histogram", {"bins": 8}, "sequential"), "dense:s=1.5", {}, "ccfbbcc7ae740a307"),
        ("blocks", "zipf:k=100", {}, "c7496d5263d0ce334"),
        ("mean-gray", "normal:mean=0.3", {}, "c0632d6e661f8309d"),
    ],
)
def test_new_settings_change_no_id(request, monkeypatch, later, protocol, source, settings, cell):
    if later:
        request.getfixturevalue("more_settings")
        settings = settings | {"liars": 0, "noise": None}
    name = protocol if isinstance(protocol, str) else protocol[0]
    monkeypatch.setattr(sim.protocols.protocol_class(name), "results_version", lambda *_: 1)
    found = sim.sweep(protocol, source, 100, 2, repeats=1, workers=1, **settings)
    assert found.rows["cell"].to_list() == [cell]


def test_a_new_setting_is_swept_into_the_released_table(workplace, more_settings, monkeypatch):
    as_released(monkeypatch)
    assert again(players=8000, noise=[None, 0.3], liars=[0, 0.25]).ran == 6
    assert again(players=8000, noise=0.3).ran == 0
    assert lines("t.csv")[:8] == [row | {"liars": "", "noise": ""} for row in lines(RELEASED)]
    curves = {(c.label, c.held): c for c in Sweep.load("t.csv").curves(x="noise")}
    for label in ("histogram", "histogram, liars=0.25"):
        noisy, clean = curves[label, "n = 8,000, ℓ = 2"].points
        assert (noisy.place, clean.place) == (0.3, None)
        assert noisy.risk.value > 2 * clean.risk.value


def test_only_the_cells_whose_results_changed_run_again(workplace, monkeypatch):
    as_released(monkeypatch)
    assert again(players=2000, flip=[0, 0.1]).ran == 2
    raise_version(monkeypatch, lambda setting: setting.flip > 0)
    now = again(players=2000, flip=[0, 0.1, 0.2])
    assert now.ran == 4
    assert [(curve.label, curve.places) for curve in now.curves()] == [("histogram", [0, 0.1, 0.2])]
    stored = [curve for curve in Sweep.load("t.csv").curves(x="flip") if len(curve.points) > 1]
    assert [(curve.label, curve.places) for curve in stored] == [
        ("histogram, version 1", [0, 0.1]),
        ("histogram, version 2", [0, 0.1, 0.2]),
    ]
    assert {len(point.losses) for curve in stored for point in curve.points} == {2}


def test_two_versions_at_different_sizes_are_not_one_curve(workplace, monkeypatch):
    raise_version(monkeypatch, lambda setting: 1)
    again(players=[500, 1000])
    assert [(curve.label, curve.places) for curve in Sweep.load("t.csv").curves()] == [
        ("histogram, version 1", [2000, 8000]),
        ("histogram, version 2", [500, 1000]),
        ("likelihood", [2000, 8000]),
    ]
