"""Three bits from each player: a histogram, the likelihood fit, and the fit in four rounds."""

import numpy as np
from _script import arguments

import asyncsim as sim
from asyncsim import losses
from asyncsim.plots.figure import new_figure, save_figure


def main():
    options = arguments(__doc__)
    source = sim.density("smooth-comb")
    players = 10**4 if options.quick else 10**5
    protocols = [
        sim.protocol("histogram"),
        sim.protocol("likelihood"),
        sim.protocol("adaptive", rounds=2 if options.quick else 4),
    ]
    figure, panels = new_figure(len(protocols), size=(3.4, 2.8))
    x = np.linspace(0, 1, 2000)
    for protocol, axes in zip(protocols, panels, strict=True):
        estimate = sim.Scenario(protocol, source, players, bits=3, seed=1).run("batch").result
        summary = f"{protocol.name}: squared error {losses.lr(estimate, source):.2g}"
        print(summary)
        axes.plot(x, source.pdf(x), color="black", linewidth=0.6, label="truth")
        axes.plot(x, estimate.pdf(x), linewidth=1, label="estimate")
        if hasattr(estimate, "pdf_band"):
            axes.fill_between(x, *estimate.pdf_band(x), alpha=0.3, linewidth=0, label="90% band")
            low, high = estimate.quantile_interval(0.9)
            print(f"  0.9-quantile in {low:.4f} to {high:.4f}; truly {source.quantile(0.9):.4f}")
        axes.set_title(summary, fontsize=10)
        axes.set_ylim(0, 3.4)
    panels[-1].legend(frameon=False, ncols=3, fontsize=8, loc="upper left")
    save_figure(figure, options.out / "most_from_few_bits.png")


if __name__ == "__main__":
    main()
