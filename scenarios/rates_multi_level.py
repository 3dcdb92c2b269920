"""Theorem 1.3: the multi-level estimator adapts to s, and at r > p it beats every linear level.

The multi-level estimator meets the adversary at every n. A linear estimator with level H meets
the instance on level H, the first that it leaves out.
"""

import math

from _rates import best_of, curve, exponent, instances, losses, prepared
from _script import arguments

import asyncsim as sim
from asyncsim.experiments import mean_interval, worst_case
from asyncsim.lower_bounds import Ball, rate
from asyncsim.plots.figure import COLOURS, new_figure, save_figure

options = arguments(__doc__)
sizes, repeats = ([2**13, 2**14], 2) if options.quick else ([2**k for k in range(16, 25)], 8)
bits, radii = 4, {0.5: 3} if options.quick else {0.5: 3, 1: 8, 1.5: 16}
figure, (adapting, spikes) = new_figure(columns=2, size=(5.0, 3.9))
margins = []


def linear(**settings):
    return sim.protocol("single-level", wavelet="haar", **settings)


def linear_worst(protocol, ball, players):
    (instance,) = instances(ball, "dense", [prepared(protocol, players, bits).level])
    return losses(protocol, instance, players, bits, repeats)


def thresholded_worst(protocol, ball, players):
    own = prepared(protocol, players, bits).levels
    levels = own[-1:] if options.quick else range(own.start, own.stop + 1)
    case = worst_case(protocol, ball, players, bits, levels=levels, repeats=repeats, seed=players)
    margins.append(case.risk.value / case.bound)
    return case.losses


def show(label, samples):
    print(f"  {label}: exponent {exponent(sizes, samples)}, last risk {mean_interval(samples[-1])}")


# One setting serves every s up to 1.5.
adaptive = sim.protocol("multi-level", wavelet="haar", smoothness=1.5)
for colour, (s, radius) in zip(COLOURS, radii.items(), strict=False):
    ball = Ball(s, radius=radius, wavelet="haar")
    print(f"dense, s = {s:g}: minimax exponent {rate(s).limited:.3f}")
    samples = [thresholded_worst(adaptive, ball, n) for n in sizes]
    show("multi-level", samples)
    print(f"  the same in n / ln² n: {exponent([n / math.log(n) ** 2 for n in sizes], samples)}")
    curve(adapting, sizes, samples, f"s = {s:g}", color=colour)
    for told in radii:
        samples = [linear_worst(linear(smoothness=told), ball, n) for n in sizes]
        show(f"single-level told s = {told:g}", samples)
        if told == s:
            curve(adapting, sizes, samples, "", color=colour, linestyle="--", marker="")
adapting.set(title="multi-level; dashed: single-level, told s")

ball = Ball(s=1.1, p=1, wavelet="haar")
thresholded = sim.protocol("multi-level", wavelet="haar")


def on_linear_spike(players):
    """Both estimators on the spike that defeats the linear one at its best H."""
    levels = range(2, math.ceil(math.log2(players << bits) / 3))
    pairs = zip((linear(level=j) for j in levels), instances(ball, "spike", levels), strict=True)
    best, spike = best_of(pairs, players, bits)
    return [losses(each, spike, players, bits, repeats) for each in (best, thresholded)]


print(f"spikes, s = {ball.s:g}, p = 1: minimax exponent {rate(ball.s, ball.p).limited:.3f}")
straight, same_spike = zip(*map(on_linear_spike, sizes), strict=True)
for label, samples in [
    ("single-level, best H, on its spike", straight),
    ("multi-level on that spike", same_spike),
    ("multi-level on its own worst", [thresholded_worst(thresholded, ball, n) for n in sizes]),
]:
    show(label, samples)
    curve(spikes, sizes, samples, label)
print(f"multi-level's worst risk over the lower bound: {min(margins):.1f} to {max(margins):.0f}")
spikes.set(title=f"Spikes: s = {ball.s:g}, p = 1, r = 2")
for axes in (adapting, spikes):
    axes.set(xlabel="players", ylabel="integrated squared error")
save_figure(figure, options.out / "rates-multi-level.png")
