"""Theorem 1.1: no protocol's worst case is below the bound, whether or not it is interactive.

Interaction leaves the worst case's exponent alone, but it helps where the mass is concentrated.
"""

from _rates import curve, exponent, losses
from _script import arguments

import asyncsim as sim
from asyncsim.experiments import mean_interval, worst_case
from asyncsim.lower_bounds import Ball, hard_family, lower_bound, random_density, rate
from asyncsim.plots.figure import new_figure, save_figure
from asyncsim.plots.game import plot_measured

options = arguments(__doc__)
ball, bits = Ball(s=1, p=2, radius=2, wavelet="db3"), 2
rivals = ["likelihood", "adaptive"]
if options.quick:
    # Each fit of those two takes a good part of a second.
    rivals, everyone, densities = ["histogram"], ["single-level"], ["outlier"]
    players, sizes, repeats = 2**15, [2**12, 2**14], 2
else:
    everyone = ["single-level", "multi-level", "histogram", "fourier", *rivals]
    densities = ["gaussian", "claw", "kurtotic", "outlier", "bumps"]
    players, sizes, repeats = 2**18, [2**k for k in range(14, 27, 2)], 4
figure, (worst, scaling, peaks) = new_figure(columns=3, size=(4.0, 3.9))

levels = range(hard_family(ball, players, bits).level)
cases = [
    worst_case(name, ball, players, bits, levels=levels, repeats=2 * repeats, seed=1)
    for name in everyone
]
for case in cases:
    print(f"{case.protocol}: {case.risk}, {case.risk.value / case.bound:.1f} times the bound")
plot_measured(worst, everyone, [case.risk for case in cases], "worst found", linestyle="none")
worst.axhline(cases[0].bound, color="k", linewidth=1, label="lower bound")
worst.set(yscale="log", ylabel="integrated squared error", title=f"Worst case, n = {players:,}")

bounds = [lower_bound(ball, n, bits).value for n in sizes]
print(
    f"bound at n = {players:,}: {cases[0].bound:.3g}; minimax exponent {rate(ball.s).limited:.3f}"
)
scaling.plot(sizes, bounds, "k", linewidth=1, label="lower bound")
# Every level is at the ball's boundary, so whichever level a protocol leaves out is there.
rough = random_density(ball, seed=1, levels=12)
for name in rivals:
    protocol = sim.protocol(name)
    samples = [losses(protocol, rough, n, bits, repeats) for n in sizes]
    margin = min(each.mean() / bound for each, bound in zip(samples, bounds, strict=True))
    print(f"{name}: exponent {exponent(sizes, samples)}, at least {margin:.1f} times the bound")
    curve(scaling, sizes, samples, name)

    sources = map(sim.density, densities)
    risks = [mean_interval(losses(protocol, each, players, bits, 2 * repeats)) for each in sources]
    print(*(f"  {d}: {each}" for d, each in zip(densities, risks, strict=True)), sep="\n")
    plot_measured(peaks, densities, risks, name, linestyle="none")
scaling.set(xlabel="players", title="Details on every level")
peaks.set(yscale="log", title=f"Single densities, n = {players:,}")
for axes in (worst, peaks):
    axes.tick_params(axis="x", labelrotation=30)
    axes.legend(frameon=False, fontsize=9)
save_figure(figure, options.out / "rates-interaction.png")
