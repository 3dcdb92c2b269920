"""Your own method for i.i.d. samples, run unchanged on two bits a player.

The method is SciPy's chi-square test of whether a 20-sided die is fair. DistrSim's samples are
exactly i.i.d., so the test keeps its 5% level with no new theory.
"""

import numpy as np
from _script import arguments
from scipy import stats

import asyncsim as sim

options = arguments(__doc__)
SIDES, PLAYERS, BITS = 20, 50_000, 2
repeats = 40 if options.quick else 1000


def p_value(samples):
    return stats.chisquare(np.bincount(samples, minlength=SIDES)).pvalue


protocol = sim.protocol("simulate-and-infer", infer=p_value)
print(f"{PLAYERS:,} players, {BITS} bits each, {repeats} runs a die")
print(f"{'weight of side 0':>16}{'samples a run':>15}{'called unfair':>15}{'95% interval':>16}")
for die, weight in enumerate([1.0, 1.3, 1.6, 2.0]):
    source = sim.Discrete([weight] + [1.0] * (SIDES - 1))
    rejected = samples = 0
    for repeat in range(repeats):
        scenario = sim.Scenario(protocol, source, PLAYERS, BITS, seed=die * repeats + repeat)
        run = scenario.run(engine="batch", keep="digest")
        rejected += int(run.result < 0.05)
        samples += run.settings["simulated_samples"]
    low, high = stats.binomtest(rejected, repeats).proportion_ci()
    interval = f"{low:.1%} to {high:.1%}"
    print(f"{weight:16.1f}{samples / repeats:15,.0f}{rejected / repeats:15.1%}{interval:>16}")
