"""From the first spec to the estimate: rounds, the state on disk, groups and differences."""

import json
import os
import subprocess
import sys
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import asyncsim as sim
from asyncsim.fleet import decoding
from asyncsim.protocols.density.likelihood import protocol as likelihood

pytestmark = pytest.mark.filterwarnings("ignore::asyncsim.errors.AsyncsimWarning")
LAW, RANGE, LEVELS = stats.gamma(4, scale=40), (0, 720), [0.1, 0.5, 0.9]
STORED = Path(__file__).with_name("format-1")


@pytest.fixture(autouse=True)
def _seeded_noise(monkeypatch):
    from asyncsim.fleet import firmware

    random = np.random.default_rng(0)
    monkeypatch.setattr(
        firmware, "_random_words", lambda n: random.integers(0, 2**64, n, np.uint64)
    )


def answers(fleet, devices, scale=1.0):
    spec = fleet.spec()
    values = scale * LAW.rvs(len(devices), random_state=spec["round"] + len(devices))
    return list(zip(devices, sim.encode(spec, devices, values), strict=True))


def names(count, prefix="device-"):
    return [f"{prefix}{number}" for number in range(count)]


def assert_near(estimate, ranks):
    assert LAW.cdf(estimate.quantile(LEVELS)) == pytest.approx(LEVELS, abs=ranks)


@pytest.mark.parametrize(
    ("name", "planned", "options", "ranks"),
    [
        ("likelihood", 10**5, {"epsilon": 3.0, "flip": 0.05}, 0.04),
        ("histogram", 10**4, {}, 0.03),
        ("histogram", 10**5, {"flip": 0.02}, 0.05),
        ("histogram", 10**5, {"epsilon": 2.0}, 0.04),
    ],
)
def test_a_fleet_of_another_size_than_planned(name, planned, options, ranks):
    fleet, random = sim.Fleet(name, planned, 3, RANGE, **options), np.random.default_rng(1)
    flips = (random.random((30_000, 3)) < options.get("flip", 0)) @ [1, 2, 4]
    rows = zip(answers(fleet, names(30_000)), flips.tolist(), strict=True)
    fleet.receive((device, int(message, 2) ^ flip) for (device, message), flip in rows)
    fleet.advance()
    assert fleet.done
    assert_near(fleet.result, ranks)


def test_rounds_over_days(tmp_path, monkeypatch):
    fleet = sim.Fleet(sim.protocol("adaptive", rounds=2), 20_000, 2, RANGE)
    first, second = fleet.split(names(20_000))
    assert len(first) == pytest.approx(fleet.spec()["suggested_devices"], rel=0.05)
    assert fleet.split(iter(second[:50])) == [[], second[:50]]
    with pytest.raises(sim.InputError, match="no round is closed"):
        fleet.result  # noqa: B018
    fleet.receive(answers(fleet, first))
    fleet.advance()
    early, spec = fleet.result, fleet.spec()
    assert spec["fingerprint"] != fleet.spec(1)["fingerprint"]
    assert_near(early, 0.04)

    fleet.receive(answers(fleet, second, scale=1.5))
    with pytest.raises(sim.InputError, match="values have changed"):
        fleet.advance()
    fleet.discard()
    assert (fleet.result, fleet.spec(), fleet.heard) == (early, spec, [len(first), 0])
    fleet.save(tmp_path / "state")
    fleet = sim.Fleet.load(tmp_path / "state")
    monkeypatch.setattr(
        decoding.Adaptive, "follow_up", None
    )  # The questions are not designed again.

    rows = answers(fleet, second + first[:100])
    receipt = fleet.receive(rows)
    assert (receipt.counted, receipt.heard_earlier) == (len(second), 100)
    fleet.advance()
    controls = sum(len(each.controls()) for each in fleet._state.rounds)
    assert fleet.result.posterior.heard == 20_000 - controls > 19_300
    assert_near(fleet.result, 0.02)

    fleet.save(tmp_path / "state")
    with zipfile.ZipFile(tmp_path / "state") as archive:
        assert not any(b"device-" in archive.read(name) for name in archive.namelist())


def test_a_wrong_build_is_refused_with_its_cause(monkeypatch):
    monkeypatch.setattr("asyncsim.protocols.shared.misfit._likeliest_flip", lambda _: None)  # Slow.
    fleet, devices = sim.Fleet("likelihood", 20_000, 3, RANGE), names(20_000)
    fleet.receive((device, bits[::-1]) for device, bits in answers(fleet, devices))
    with pytest.raises(sim.InputError, match="bits were reversed"):
        fleet.advance()
    fleet.discard()
    fleet.receive(answers(sim.Fleet("likelihood", 20_000, 3, (0, 700)), devices))
    with pytest.raises(sim.InputError, match="another spec"):
        fleet.advance()
    with pytest.warns(sim.AsyncsimWarning, match="fit no law"):
        fleet.advance(allow_misfit=True)


@pytest.mark.parametrize(
    ("name", "bits", "epsilon"),
    [("histogram", 1, None), ("histogram", 8, None), ("histogram", 3, 1.0), ("likelihood", 3, 1.0)],
)
def test_controls_show_ids_that_lost_their_leading_zeros(name, bits, epsilon):
    fleet = sim.Fleet(name, 10_000, bits, RANGE, epsilon=epsilon)
    fleet.receive((int(device), sent) for device, sent in answers(fleet, names(10_000, "0")))
    with pytest.raises(sim.InputError, match=r"say\. The usual causes"):
        fleet.advance()


def test_a_few_late_answers_do_not_pass_for_a_heavy_tail(monkeypatch):
    monkeypatch.setattr("asyncsim.protocols.shared.misfit._likeliest_flip", lambda _: None)  # Slow.
    fleet = sim.Fleet(sim.protocol("adaptive", rounds=2), 40_000, 2, RANGE)
    fleet.receive(answers(fleet, names(5000)))
    late = answers(fleet, names(600, "late"))
    fleet.advance()
    fleet.receive(late, answers(fleet, names(20_000, "second")))
    with pytest.raises(sim.InputError, match="late answers"):
        fleet.advance()


def test_controls_show_an_encoder_without_its_noise(monkeypatch):
    monkeypatch.setattr(sim.model.RandomisedResponse, "draw", lambda self, said, words: said)
    fleet = sim.Fleet("histogram", 5000, 3, RANGE, epsilon=1.0)
    fleet.receive(answers(fleet, names(5000)))
    with pytest.raises(sim.InputError, match="noise"):
        fleet.advance()


def test_a_value_on_an_edge_lies_in_the_bin_that_starts_there():
    fleet = sim.Fleet(sim.protocol("histogram", bins=30), 9000, 5, (0, 30))
    fleet.receive(enumerate(sim.encode(fleet.spec(), range(9000), np.arange(9000) % 30)))
    fleet.advance()
    assert fleet.result.masses == pytest.approx(1 / 30, rel=0.1)


def test_a_faulty_version_cannot_hide_in_the_whole():
    fleet = sim.Fleet("histogram", 10**5, 3, RANGE, epsilon=3.0)
    fleet.receive([(*row, "old") for row in answers(fleet, names(30_000))], by="version")
    fleet.receive([(device, 0, "new") for device in range(600)], by="version")
    fleet.advance()
    assert_near(fleet.results_by("version", "old")["old"], 0.06)
    with pytest.raises(sim.InputError, match=r"version 'new': .* fit no law"):
        fleet.results_by("version")
    with pytest.warns(sim.AsyncsimWarning, match=r"version 'new': .* fit no law"):
        fleet.results_by("version", allow_misfit=True)


def test_values_past_the_range_are_not_passed_off_as_its_end():
    fleet = sim.Fleet("histogram", 20_000, 6, (0, 200))
    fleet.receive(answers(fleet, names(20_000)))
    with pytest.warns(sim.AsyncsimWarning, match="pile up"):
        fleet.advance()
    assert np.isnan(fleet.result.quantile(0.9))


@pytest.mark.parametrize("name", ["single-level", "hashing", "empirical"])
def test_other_protocols_are_refused_by_name(name):
    with pytest.raises(sim.InputError, match=f"{name} cannot run a fleet"):
        sim.Fleet(sim.protocol(name), 1000, 3, RANGE)


def test_groups_and_their_differences():
    fleet, count = sim.Fleet("likelihood", 10**5, 3, RANGE), 10**5 // 3
    for size, (version, scale) in enumerate([("1.9", 1), ("1.10", 1), (2, 1.1)], count):
        rows = answers(fleet, names(size, f"{version}/"), scale)
        fleet.receive([(*row, version) for row in rows], by="version")
    fleet.advance()
    found = fleet.results_by("version")
    assert list(found) == ["1.10", "1.9", "2"]
    shifted = sim.difference(found["1.9"], found["2"], LEVELS, level=0.999)
    assert (shifted.low > 0).all()
    assert (shifted.low < 0.1 * LAW.ppf(LEVELS)).all()
    assert (shifted.high > 0.1 * LAW.ppf(LEVELS)).all()
    same = sim.difference(found["1.9"], found["1.10"], LEVELS, level=0.999)
    assert ((same.low < 0) & (same.high > 0)).all()
    with pytest.raises(sim.InputError, match="name it when the logs are received"):
        fleet.results_by("region")


def test_a_difference_holds_its_level():
    """Six estimates of one law make 15 pairs. An exact 90% interval, halved, would miss 41%."""
    source = sim.Law(LAW, range=RANGE)
    runs = [sim.Scenario(sim.protocol("likelihood"), source, 10**5, 3, seed) for seed in range(6)]
    found = [run.run("batch").result for run in runs]
    gaps = [sim.difference(a, b, LEVELS) for i, a in enumerate(found) for b in found[:i]]
    assert np.mean([(gap.low > 0) | (gap.high < 0) for gap in gaps]) < 0.25
    with pytest.raises(sim.InputError, match="intervals"):
        sim.difference(found[0], sim.Estimate([1]), 0.5)


@pytest.mark.parametrize("path", sorted(STORED.glob("*.fleet")), ids=lambda path: path.stem)
def test_a_stored_fleet_decodes_without_todays_tables(path, monkeypatch):
    """These files stand for those that users hold. Never make them again."""
    for name in ("opening", "response", "design"):
        monkeypatch.setattr(likelihood, name, None)
    monkeypatch.setattr("asyncsim.protocols.private_counts._colourings", None)
    monkeypatch.setattr("asyncsim.model.randomisers._exp", None)
    fleet = sim.Fleet.load(path)
    if path.with_suffix(".json").exists():
        stored = json.loads(path.with_suffix(".json").read_text())
        messages = sim.encode(stored["spec"], stored["devices"], stored["values"])
        assert (fleet.spec(), messages) == (stored["spec"], stored["messages"])
        receipt = fleet.receive(zip(stored["devices"], messages, strict=True))
        assert (receipt.counted, receipt.repeated, receipt.heard_earlier) == (20, 20, 20)
        fleet.advance()
        assert_near(fleet.results_by("region", ["eu"])["eu"], 0.05)
    assert_near(fleet.result, 0.05)
    assert fleet.decoded().settings["counts_fit"]


def test_a_round_may_repeat_the_opening_questions(monkeypatch):
    monkeypatch.setattr(likelihood.Adaptive, "follow_up", lambda *_: None)
    fleet = sim.Fleet(sim.protocol("adaptive", rounds=2, loss="wasserstein"), 4000, 1, RANGE)
    for devices in fleet.split(names(4000)):
        fleet.receive(answers(fleet, devices))
        fleet.advance()
    first, second = fleet.result.posterior.waves
    assert second.questions is first.questions
    assert_near(fleet.result, 0.06)


def test_a_look_at_an_open_round_and_late_logs():
    fleet = sim.Fleet("histogram", 5000, 3, RANGE)
    fleet.receive((rows := answers(fleet, names(5000)))[:3000])
    early = fleet.decoded(provisional=True)
    fleet.advance()
    assert np.array_equal(fleet.result.masses, early.result.masses)
    with pytest.raises(sim.InputError, match="reopen"):
        fleet.receive(rows)
    fleet.reopen()
    assert fleet.receive(rows).counted == 2000
    fleet.advance()
    assert fleet.decoded().settings["effective_samples"] > early.settings["effective_samples"]


def test_a_damaged_state_is_refused_or_whole(tmp_path):
    fleet, path = sim.Fleet("histogram", 1000, 3, RANGE), tmp_path / "state"
    fleet.receive(rows := answers(fleet, names(30)))
    fleet.save(path)
    whole = path.read_bytes()
    for at in range(0, len(whole), 61):
        for damaged in (whole[:at], whole[:at] + bytes([whole[at] ^ 4]) + whole[at + 1 :]):
            path.write_bytes(damaged)
            try:
                loaded = sim.Fleet.load(path)
            except sim.InputError:
                continue
            assert loaded.receive(rows).repeated == 30


def test_at_every_moment_of_a_save_the_file_is_the_old_or_the_new(tmp_path):
    fleet, path, seen = sim.Fleet("histogram", 1000, 3, RANGE), tmp_path / "state", set()
    fleet.save(path)
    old = path.read_bytes()
    fleet.receive([("new", "001")])
    sys.setprofile(lambda *_: seen.add(path.read_bytes()))
    try:
        fleet.save(path)
    finally:
        sys.setprofile(None)
    assert seen == {old, path.read_bytes()}


KILLED_WHILE_SAVING = """
import os, sys
import asyncsim as sim

os.fsync = lambda file: os.kill(os.getpid(), 9)
with sim.Fleet.editing(sys.argv[1]) as fleet:
    fleet.receive([("new", "001")])
"""


@pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")
def test_a_killed_process_leaves_the_state_whole_and_unlocked(tmp_path):
    sim.Fleet("histogram", 1000, 3, RANGE).save(path := tmp_path / "state")
    assert subprocess.run([sys.executable, "-c", KILLED_WHILE_SAVING, path]).returncode == -9
    with sim.Fleet.editing(path) as fleet:
        assert fleet.heard == [0]


def test_edits_at_the_same_time_lose_nothing(tmp_path):
    sim.Fleet("histogram", 1000, 3, RANGE).save(tmp_path / "state")

    def edit(device):
        with sim.Fleet.editing(tmp_path / "state") as fleet:
            time.sleep(0.02)
            fleet.receive([(device, "001")])

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(edit, range(4)))
    assert sim.Fleet.load(tmp_path / "state").heard == [4]


def test_the_commands(workplace, cli):
    values = LAW.rvs(8000, random_state=0) * np.tile([1, 1.3], 4000)
    rows = [f"d{i},{value},{'ab'[i % 2]}\n" for i, value in enumerate(values)]
    Path("all.csv").write_text("id,value,os\n" + "".join(rows))
    start = ["fleet", "start", "f", "--protocol", "likelihood", "-n", 8000, "--bits", 3]
    assert "needs its values' range" in cli(*start).err
    assert [cli(*start, "--range", *RANGE).status for _ in range(2)] == [0, 2]
    assert "0 of about 8,000" in cli("fleet", "show", "f").out
    assert [cli("fleet", "spec", "f", out).status for out in ("spec.json", "f")] == [0, 2]
    cli("fleet", "firmware", "spec.json", "e.c")
    assert Path("e.c").read_text() == sim.c_encoder(sim.Fleet.load("f").spec())
    cli("fleet", "encode", "spec.json", "all.csv", "log.jsonl", "--by", "os")

    before = Path("f").read_bytes()
    assert cli("fleet", "receive", "f", "log.jsonl", "all.csv").status == 2
    Path("bad.csv").write_text("id,bits\n" + "".join(f"d{i},{i % 8:03b}\n" for i in range(3000)))
    assert cli("fleet", "receive", "f", "log.jsonl", "bad.csv").status == 2
    assert Path("f").read_bytes() == before
    assert cli("fleet", "receive", "f", "log.jsonl", "--by", "os", "--json").json["counted"] == 8000
    closed = cli("fleet", "advance", "f", "--json").json
    assert closed["quantiles"]["0.5"] == pytest.approx(np.median(values), rel=0.03)
    gap = cli("fleet", "difference", "f", "--by", "os", "a", "b", "--json").json
    assert gap["shifts"]["0.5"] == pytest.approx(0.3 * LAW.median(), rel=0.3)
    assert [cli("fleet", step, "f").status for step in ("discard", "reopen", "discard")] == [
        2,
        0,
        0,
    ]


def test_log_buckets_can_be_smoothed():
    protocol = sim.protocol("histogram", log=True, smooth=True, knee=1, bins=15)
    fleet, devices = sim.Fleet(protocol, 20_000, 4, (0, 1000)), range(20_000)
    values = np.random.default_rng(0).lognormal(3, 1, len(devices))
    fleet.receive(zip(devices, sim.encode(fleet.spec(), devices, values), strict=True))
    fleet.advance()
    assert fleet.result.quantile(0.5) == pytest.approx(np.median(values), rel=0.05)
