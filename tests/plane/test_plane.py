import math

import numpy as np
import pytest

import asyncsim as sim
from asyncsim.domain import Box
from asyncsim.model import Channel
from asyncsim.plots.plane import contour_heights
from asyncsim.protocols.plane import fit, likelihood
from asyncsim.protocols.plane.consistency import verdict
from asyncsim.protocols.plane.evidence import Evidence
from asyncsim.protocols.plane.slants import slants
from asyncsim.wavelets import wavelet
from asyncsim.wavelets.expansion import coefficients_of

pytestmark = pytest.mark.filterwarnings("ignore::asyncsim.errors.AsyncsimWarning")
NAMES = ["likelihood", "histogram", "single-level"]
X, Y = np.meshgrid(*[(np.arange(32) + 0.5) / 32] * 2, indexing="ij")
RIDGE = sim.Tabulated(np.exp(-((X - 0.4) ** 2) / 0.05 - (Y - 0.5 * X - 0.45) ** 2 / 0.02))


@pytest.fixture(autouse=True)
def coarse_fits(monkeypatch):
    monkeypatch.setattr(likelihood, "CELLS", 32)


@pytest.fixture
def each_fit_once(monkeypatch):
    """For tests that fit the same counts again, but are not about the fit being repeatable."""
    real, fits = fit.fit, {}

    def remembered(evidence):
        key = evidence.seen.tobytes(), evidence.asked.tobytes()
        return fits.get(key) or fits.setdefault(key, real(evidence))

    monkeypatch.setattr(fit, "fit", remembered)


def run(name, source=RIDGE, players=40_000, bits=3, options=None, engine="batch", **more):
    protocol = sim.protocol(name, **options or {})
    return sim.Scenario(protocol, source, players, bits, 1, **more).run(engine)


def test_an_estimate_reads_in_the_data_s_units():
    estimate = sim.PlaneEstimate([[1, 2], [3, 4]], Box(((0, 4), sim.Interval(1, 100, log=True))))
    assert estimate.pdf([3, 2]) == pytest.approx(0.3 / (2 * 2 * math.log(10)))
    assert estimate.cdf([[2, 10], [1, 1e9], [-1, 10], [4, 100]]) == pytest.approx([0.1, 0.15, 0, 1])
    assert estimate.probability([1, 10], [3, np.inf]) == pytest.approx(0.3)
    assert estimate.marginal(0).quantile(0.3) == pytest.approx(2)
    assert estimate.marginal(1).quantile(0.4) == pytest.approx(10)
    assert np.mean((estimate.sample(9000, 1) > [2, 10]).all(1)) == pytest.approx(0.4, abs=0.02)
    assert estimate.pdf(np.full((3, 5, 2), 9.0)).tolist() == [[0] * 5] * 3
    assert math.isnan(estimate.pdf([np.nan, 2]))
    assert math.isnan(estimate.cdf([np.nan, 2]))
    with pytest.raises(sim.InputError, match="shape"):
        estimate.cdf([1, 2, 3])
    with pytest.raises(sim.InputError, match="above"):
        estimate.probability([3, 1], [2, 5])


def test_losses_are_exact_on_unlike_grids():
    source, problem = sim.Tabulated([[1], [0], [0]]), sim.problems.PlaneDensity()
    estimate = sim.PlaneEstimate([[1, 1], [0, 0]])
    found = {name: loss(estimate, source) for name, loss in problem.metrics(source).items()}
    assert found == pytest.approx({"l2": 1, "l1": 2 / 3, "sup": 2, "ks": 1 / 3}, abs=2e-3)


@pytest.mark.parametrize("bits", [1, 3, 5, 9])
def test_the_chances_of_answers_are_those_of_the_stated_rule(bits):
    questions, channel = slants(10, bits), Channel(0.05)
    evidence = Evidence(questions, np.ones((questions.placed, 2**bits), int), channel, 32)
    chances, random = evidence.chances(RIDGE.masses), np.random.default_rng(0)
    points = sim.PlaneEstimate(RIDGE.masses).sample(200_000, 0)
    for question in range(5):
        stripes = np.floor(points @ questions.stripes[question].T + questions.shift[question])
        said = np.ravel_multi_index(stripes.astype(int).T, questions.families, mode="wrap")
        seen = channel.apply(np.bincount(said, minlength=2**bits) / len(said))
        assert (abs(seen - chances[question]) < 5 * np.sqrt(seen / len(said)) + 5e-5).all()
    values = random.standard_normal(chances.shape)
    transposed = (evidence.expect(values) * RIDGE.masses).sum()
    assert transposed == pytest.approx((values * chances).sum(), abs=1e-3)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("noise", [{}, {"faults": sim.Faults(flip=0.1, drop=0.2)}, {"epsilon": 3}])
def test_each_protocol_finds_the_ridge_and_replays(name, noise, tmp_path):
    options = {"wavelet": "haar", "level": 3, "direct_counts": True} if "-" in name else {}
    found = run(name, players=200_000, options=options, **noise)
    # The uniform density's error is 4, and the mirrored ridge's is 7.
    assert found.losses["l2"] < (0.05 if name == "likelihood" else 1.2)
    found.transcript.save(tmp_path / "run.asim")
    assert sim.replay(tmp_path / "run.asim").result.masses == pytest.approx(found.result.masses)


@pytest.mark.parametrize("name", NAMES)
def test_engines_agree_and_meanings_hold_the_sample(name, each_fit_once):
    found = run(name, players=60, bits=8)
    assert (
        run(name, players=60, bits=8, engine="tasks").transcript.digest()
        == found.transcript.digest()
    )
    (u, v), meaning = next(found.scenario.held())[0], str(sim.trace(found, 0))
    if name != "likelihood":
        bins = found.settings.get("bins") or 2 ** found.settings["level"]
        assert f"bin {int(u * bins)} [" in meaning.split(" by bin")[0]
        assert f" by bin {int(v * bins)} [" in meaning
        return
    questions = slants(6, 8)
    colours = np.floor(questions.stripes[0] @ [u, v] + questions.shift[0]).astype(int) % 16
    assert all(f"mod 16 is {colour}" in meaning for colour in colours)


def test_tensor_coefficients_are_unbiased():
    options = {"wavelet": "db2", "level": 2, "tight_radius": True}
    found, basis = run("single-level", players=10**6, bits=9, options=options), wavelet("db2")
    truth = RIDGE.masses
    for _ in range(2):
        truth = np.array([coefficients_of(basis, row, 2) for row in truth]).T
    noise = 16 * found.settings["radius"] ** 2 / 10**6
    assert ((found.result.coefficients - truth) ** 2).sum() < 4 * noise


def test_likelihood_beats_the_baselines_that_compare_adds():
    found = sim.compare(["likelihood"], RIDGE, 40_000, 2, repeats=2, seed=1, workers=1)
    ours, smooth, steps = (
        found[label].risk.value for label in ("likelihood", "smoothed histogram", "histogram")
    )
    assert 2 * ours < smooth < steps


def test_the_commands_serve_two_columns(cli, workplace, each_fit_once):
    rows = 10 * sim.PlaneEstimate(RIDGE.masses).sample(2000, 0)
    np.savetxt("pairs.csv", rows, delimiter=",", header="x,$y$", comments="")
    data = [
        "--data",
        "pairs.csv",
        "--column",
        "x",
        "--column",
        "$y$",
        "--range",
        0,
        6,
        "--range",
        0,
        10,
    ]
    small = [*data, "--bits", 4, "--seed", 1, "--engine", "batch"]
    made = cli(
        "run", *small, "--players", 9000, "--transcript", "a.asim", "--plot", "a.png", "--json"
    ).json
    assert made["marginals"][0]["quantiles"]["0.99"] is None  # It lies above the range.
    assert made["marginals"][1]["quantiles"]["0.5"] == pytest.approx(np.median(rows[:, 1]), abs=0.2)
    both = made["both_above"]["0.5"]
    assert both["true"] == pytest.approx((rows > both["corner"]).all(axis=1).mean())
    assert both["interval"][0] < both["chance"] < both["interval"][1]
    assert both["chance"] == pytest.approx(both["true"], abs=0.04)
    assert "$y$ 0.5" in cli("replay", "a.asim", "--plot", "b.png").out
    assert cli("report", "a.asim", "--out", "a.html").status == 0
    grid = [*small, "--protocol", "histogram", "--workers", 1]
    assert cli("sweep", *grid, "--players", "1e3,1e4", "--repeats", 2, "--out", "s.csv").status == 0
    assert ",ks," in (workplace / "s.csv").read_text()
    assert cli("plan", *grid, "--metric", "ks", "--target", "10%", "--max-runs", 30).status == 0


def test_intervals_allow_for_ties_on_the_axis_that_has_them():
    rows = sim.PlaneEstimate(RIDGE.masses).sample(10**5, 0) * 20
    rows[:, 0] = rows[:, 0].round()
    source = sim.Empirical(rows, range=[(-1, 21), (0, 20)])
    estimate, at = run("likelihood", source, 10**5, 2).result, np.arange(4, 13)
    (low, high), truth = estimate.marginal(0).cdf_interval(at), source.marginal(0).cdf(at)
    assert ((low < truth) & (truth < high)).all()
    assert np.ptp(estimate.marginal(1).cdf_interval(13)) < 0.03


def test_a_heavy_point_leaves_no_ghosts():
    rows = sim.PlaneEstimate(RIDGE.masses).sample(10**4, 0)
    rows[::2] = 0
    source = sim.Empirical(rows, range=[(0, 1), (0, 1)])
    estimate, corners = run("likelihood", source).result, [[0.1, 0.1], [0.4, 0.6], [0.8, 1]]
    assert estimate.cdf(corners) == pytest.approx(source.cdf(corners), abs=0.02)


@pytest.mark.parametrize("axis", [0, 1])
def test_a_heavy_value_of_one_coordinate_leaves_its_tail_alone(axis):
    random = np.random.default_rng(1)
    rows = random.normal(30, 6, (20_000, 2))
    rows[:, axis] = random.exponential(8, len(rows)) * (random.random(len(rows)) < 0.5)
    estimate = run("likelihood", sim.Empirical(rows, range=[(0, 60)] * 2), 400_000).result
    # A fit that takes the zeros to fill their cell puts this quantile near 58.
    assert estimate.marginal(axis).quantile(0.99) == pytest.approx(8 * math.log(50), abs=4)


def test_heavy_corners_keep_their_own_masses():
    source = sim.Empirical([[0, 0], [1, 0], [1, 1]], weights=[50, 34, 16])
    estimate = run("likelihood", source).result
    low, high = estimate.cdf_interval([0.5, 0.5])
    assert low < 0.5 < high < low + 0.04
    assert high - low > 0.008  # The interval from 40,000 whole samples is this wide.
    quarters = estimate.cell_masses([np.array([0, 0.5, 1])] * 2)
    assert quarters.ravel() == pytest.approx([0.5, 0, 0.34, 0.16], abs=0.02)


@pytest.mark.parametrize("more", [{"bits": 2}, {"bits": 5, "epsilon": 4}])
def test_a_log_with_reversed_bits_is_refused_with_the_cause(more):
    found = run("likelihood", **more)
    assert found.settings["counts_fit"]
    log = [(message.player, message.bits[::-1]) for message in found.transcript]
    with pytest.raises(sim.InputError, match="would fit if each message's bits were reversed"):
        sim.replay(sim.import_log(log, like=found.transcript))


@pytest.mark.parametrize("bits", [1, 3, 8])
def test_atoms_on_the_edges_of_stripes_fit_a_law(bits):
    questions, points = slants(17, bits), np.array([[0, 0], [1, 0.5], [0.25, 0.75]])
    counts = 10**5 * np.eye(2**bits, dtype=int)[questions.answers_at(points)].sum(axis=1)
    assert verdict(questions, counts, Channel()).fits
    assert not verdict(questions, np.roll(counts, 1, axis=0), Channel()).fits


def test_contours_keep_a_small_cluster_and_drop_an_island_of_noise():
    masses = np.zeros((64, 64))
    masses[5:25, 5:25], masses[50:53, 50:53], masses[50:53, 10:13] = 1, 2, 2
    masses /= masses.sum()
    errors = np.zeros((64, 64, 2))
    errors[50:53, 10:13] = masses[50, 10] * np.array([0.5, -0.5])
    heights = contour_heights(masses, errors, 0.99)
    assert heights[15, 15] > 1 > heights[51, 11]
    assert heights[51, 51] > 1
    assert contour_heights(masses, None, 0.99)[51, 11] > 1


def test_intervals_cover_and_are_not_vacuous():
    estimate, corners = (
        run("likelihood").result,
        RIDGE.domain.points(np.stack((X, Y), -1))[::3, ::3],
    )
    (low, high), truth = estimate.cdf_interval(corners), RIDGE.cdf(corners)
    assert np.mean((low <= truth) & (truth <= high)) > 0.8
    assert (high - low).max() < 0.04
    ours, levels = estimate.marginal(1), [0.1, 0.5, 0.9]
    low, high = ours.quantile_interval(levels, 0.999)
    assert (
        (low < RIDGE.marginal(1).quantile(levels)) & (high > RIDGE.marginal(1).quantile(levels))
    ).all()
    assert (high - low).max() < 0.05
    low, high = ours.mean_interval(0.999)
    assert low < (RIDGE.masses * Y).sum() < high < low + 0.05
    assert np.less(*ours.pdf_band(0.6))


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("more", [{"players": 1}, {"players": 50, "faults": sim.Faults(drop=1)}])
def test_next_to_no_messages_give_a_law_and_a_warning(name, more):
    found = run(name, **more)
    assert found.warnings
    assert found.result.cdf([1, 1]) == pytest.approx(1)


@pytest.mark.parametrize(
    ("name", "more", "words"),
    [
        ("adaptive", {}, "adaptive cannot run"),
        ("likelihood", {"samples": 2}, "likelihood cannot run"),
        ("likelihood", {"source": sim.Tabulated(np.ones((2, 2, 2)))}, "two coordinates"),
        ("likelihood", {"source": sim.Gaussian([0, 1])}, "pairs only within ranges"),
        ("histogram", {"options": {"log": True}}, "no option log"),
        ("single-level", {"options": {"level": 12}}, "on a plane"),
    ],
)
def test_what_has_no_form_on_a_plane_is_refused(name, more, words):
    with pytest.raises(sim.InputError, match=words):
        run(name, **more)
