"""Measure what changing the fit's constants does to its error and its intervals.

    python tools/tune_fit.py likelihood densities "TAIL_SPREAD=0.3" "CELLS=224; EFFORT=80"
    python tools/tune_fit.py adaptive columns "BLIND_SHARE=0" --coupled --size 1e5 6 --epsilon 1

Each argument after the first two sets some constants of `likelihood/tuning.py`. Every setting runs
on the same tuning laws and samples as today's constants do, so the ratio of errors is precise.
A constant of later rounds changes the questions, and needs `--coupled` for that.
Change a constant only for a gain beyond its standard error that holds up under a fresh `--seed`.
"""

import argparse
import ast
import time
import warnings
from unittest import mock

import coupled_runs
import numpy as np
import tuning_laws
from accuracy_yardstick import TAIL_LEVELS, error_of

import asyncsim as sim
from asyncsim.protocols.density.likelihood import tuning

LEVELS = np.array([0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.99])
SUITES = {
    "densities": ([*tuning_laws.DENSITIES, *tuning_laws.FIELDS], "l2", [(10**5, 1), (10**6, 3)]),
    "tails": (list(tuning_laws.TAILS), "quantiles", [(10**5, 1), (10**5, 4)]),
    "columns": (list(tuning_laws.COLUMNS), "wasserstein", [(10**5, 1), (10**5, 3)]),
}


def trial(given, loss, source, size, seed):
    """The log error, then the shares of quantile and of density or cdf intervals that hold."""
    protocol = sim.protocol(given.protocol, loss=loss)
    model = {"epsilon": given.epsilon, "samples": given.samples}
    if given.coupled:
        estimate = coupled_runs.estimate(protocol, source, seed, *size, **model)
    else:
        scenario = sim.Scenario(protocol, source, *size, seed, **model)
        estimate = scenario.run("batch", keep="digest").result
    estimate, points = estimate.censored(0, 0), source.quantile(LEVELS)
    if loss == "quantiles":
        misses = np.log(estimate.quantile(TAIL_LEVELS) / source.quantile(TAIL_LEVELS))
        error = np.sqrt(np.mean((misses * np.sqrt(1 - TAIL_LEVELS)) ** 2))
    else:
        error = error_of(source, loss)(estimate)
    checks = [(estimate.quantile_interval(LEVELS), points)]
    if source.has_density:
        checks.append((estimate.pdf_band(points), source.pdf(points)))
    else:
        checks.append((estimate.cdf_interval(points), source.cdf(points)))
    held = [np.mean((low <= true) & (true <= high)) for (low, high), true in checks]
    return np.log(error), *held


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("protocol", choices=["likelihood", "adaptive"])
    parser.add_argument("suite", choices=SUITES)
    parser.add_argument("settings", nargs="*")
    parser.add_argument("--laws", type=int, default=8, help="laws of each family")
    parser.add_argument("--seed", type=int, default=0, help="the first law's number")
    parser.add_argument("--families", nargs="+")
    parser.add_argument("--size", type=float, nargs=2, help="players and bits, for every law")
    parser.add_argument("--epsilon", type=float)
    parser.add_argument("--samples", type=int, default=1)
    parser.add_argument("--coupled", action="store_true", help="draw counts with shared luck")
    given = parser.parse_intermixed_args()
    families, loss, sizes = SUITES[given.suite]
    families, seeds = given.families or families, range(given.seed, given.seed + given.laws)
    sizes = [tuple(map(int, given.size))] * 2 if given.size else sizes
    warnings.simplefilter("ignore", sim.errors.AsyncsimWarning)
    today = None
    for setting in ["", *given.settings]:
        changes = {
            line.targets[0].id: ast.literal_eval(line.value) for line in ast.parse(setting).body
        }
        start = time.process_time()
        with mock.patch.dict(vars(tuning), changes):
            found = np.array(
                [
                    [
                        trial(given, loss, tuning_laws.law(family, seed), sizes[seed % 2], seed)
                        for seed in seeds
                    ]
                    for family in families
                ]
            )
        today = found if today is None else today
        gains = (today - found)[:, :, 0]
        print(
            f"{setting or 'today'}: error {np.exp(found[:, :, 0].mean()):.4g}, gain "
            f"{np.exp(gains.mean()):.3f} ± {gains.std() / np.sqrt(gains.size):.3f}, held "
            f"{found[:, :, 1].mean():.0%} and {found[:, :, 2].mean():.0%}, "
            f"{(time.process_time() - start) / gains.size:.2f} s a trial\n   ",
            *(
                "{} {:.2f} ({:.0f} {:.0f})".format(
                    family, np.exp(gain.mean()), *100 * rows[:, 1:].mean(0)
                )
                for family, gain, rows in zip(families, gains, found, strict=True)
            ),
            flush=True,
        )


if __name__ == "__main__":
    main()
