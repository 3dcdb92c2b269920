"""The paper's estimators and their baselines on a real column: flights' minutes in the air."""

from _script import DATA, arguments

import asyncsim as sim
from asyncsim import losses
from asyncsim.plots.figure import new_figure, save_figure

options = arguments(__doc__)
players, bits = (300_000 if options.quick else 10_000_000), 3
flights = sim.Empirical.from_file(DATA / "flight_air_time.csv.gz", range=(0, 720))
protocols = {
    "single-level": sim.protocol("single-level"),
    "single-level, both options": sim.protocol(
        "single-level", direct_counts=True, tight_radius=True
    ),
    "multi-level": sim.protocol("multi-level"),
    "histogram": sim.protocol("histogram"),
    "fourier": sim.protocol("fourier"),
    "no bit limit (eq. 6)": sim.protocol("unconstrained-threshold"),
}
levels = [0.5, 0.9, 0.99]


def row(label, quantiles, last):
    print(f"{label:28}" + "".join(f"{value:8.1f}" for value in quantiles) + last)


print(f"{players:,} players, {bits} bits each; all figures in minutes")
print(f"{'':28}{'median':>8}{'90%':>8}{'99%':>8}{'Wasserstein':>13}")
row("the data", flights.quantile(levels), "")
figure, panels = new_figure(columns=3, rows=2, size=(3.6, 2.6))
for (label, protocol), axes in zip(protocols.items(), panels, strict=True):
    scenario = sim.Scenario(protocol, flights, players, bits, seed=1)
    estimate = scenario.run(engine="batch", keep="digest").result
    row(label, estimate.quantile(levels), f"{losses.wasserstein(estimate, flights):13.2f}")

    edges = [minute - 0.5 for minute in range(0, 721, 4)]
    axes.hist(flights.values, edges, density=True, color="#c8c8c8", label="data")
    shares = estimate.cdf(edges)
    axes.stairs((shares[1:] - shares[:-1]) / 4, edges, linewidth=1.3, label="estimate")
    axes.set(title=label, xlim=(0, 450), xlabel="minutes")
panels[0].legend(frameon=False)
save_figure(figure, options.out / "paper_estimators.png")
