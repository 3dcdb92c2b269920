"""Wavelets against Fourier as ℓ grows: one gains 2^ℓ in effective players, the other only ℓ.

The density has details on every level, at the boundary of a Sobolev-type ball. Each estimator gets
its best size, found by trial runs, so that no rule for choosing it favours either.
"""

from _rates import best_of, curve, exponent, losses
from _script import arguments

import asyncsim as sim
from asyncsim.lower_bounds import Ball, lower_bound, random_density
from asyncsim.plots.figure import new_figure, save_figure

options = arguments(__doc__)
ball = Ball(s=1, p=2, radius=4, wavelet="db3")
source = random_density(ball, seed=1, levels=12)
if options.quick:
    players, budgets, repeats, levels = 2**14, [1, 4, 8], 2, [3, 5]
else:
    players, budgets, repeats, levels = 2**22, range(1, 14), 8, range(4, 12)
terms = [round(2 ** (level + step)) for level in levels[:6] for step in (0, 0.5)]
haar = {"wavelet": "haar"}
estimators = {
    "fourier": [sim.protocol("fourier", terms=count) for count in terms],
    "single-level": [sim.protocol("single-level", level=j, **haar) for j in levels],
    "single-level, direct counts": [
        sim.protocol("single-level", level=j, direct_counts=True, **haar) for j in levels
    ],
}

figure, (axes,) = new_figure(size=(6.0, 4.2))
axes.plot(budgets, [lower_bound(ball, players, b).value for b in budgets], "k", label="lower bound")
for name, sizes in estimators.items():
    pairs = [(protocol, source) for protocol in sizes]
    samples = [losses(*best_of(pairs, players, bits), players, bits, repeats) for bits in budgets]
    print(
        name,
        *(f"ℓ = {b}: {each.mean():.3g}" for b, each in zip(budgets, samples, strict=True)),
        sep="\n  ",
    )
    if name == "fourier":
        print(f"  exponent in ℓ itself: {exponent(budgets, samples)}")
    curve(axes, budgets, samples, name)
axes.set(xscale="linear", xticks=budgets, xlabel="bits", ylabel="integrated squared error")
axes.set_title(f"s = {ball.s:g}, n = {players:,}")
save_figure(figure, options.out / "rates-fourier.png")
