"""A private discrete law: `hashing` against pure-ldp's mechanisms and subset selection.

pure-ldp is no dependency of asyncsim. Install it apart, and leave numpy and scipy as they are:

    pip install --no-deps --target rival pure-ldp "xxhash<4" scikit-learn statsmodels patsy \\
        joblib threadpoolctl narwhals formulaic
    PYTHONPATH=rival python tools/benchmark_pure_ldp.py

It also imports pandas. A time is the CPU time to draw the samples, randomise, count and estimate.
"""

import math
import random
import time
import warnings
from itertools import islice

import numpy as np
from pure_ldp import frequency_oracles as oracles

import asyncsim as sim
from asyncsim._base.text import aligned
from asyncsim.estimates import project_to_simplex

# Symbols, ε, players, and the runs of asyncsim and of direct encoding. The slow ones get a few.
JOBS = [(256, epsilon, 20_000, 40) for epsilon in (0.5, 2, 4)]
JOBS += [(16, 4, 20_000, 1000), (16, 4, 100_000, 400)]
FEW_RUNS = 4


def mechanisms(symbols, epsilon):
    """By name, a fresh client and server, each with the options that pure-ldp calls optimal."""
    job, hashes = (epsilon, symbols), {"k": 1000, "use_olh": True}
    yield "direct", oracles.DEClient(*job), oracles.DEServer(*job)
    hadamard = oracles.HadamardResponseServer(*job)
    yield "unary", oracles.UEClient(*job, use_oue=True), oracles.UEServer(*job, use_oue=True)
    yield "fast hashing", oracles.FastLHClient(*job, **hashes), oracles.FastLHServer(*job, **hashes)
    yield "Hadamard", oracles.HadamardResponseClient(*job, hadamard.get_hash_funcs()), hadamard


def theirs(law, epsilon, players, seed):
    random.seed(seed)
    np.random.seed(seed)
    for name, client, server in islice(mechanisms(len(law), epsilon), 4 if seed < FEW_RUNS else 1):
        began = time.process_time()
        for symbol in (np.random.default_rng(seed).choice(len(law), players, p=law) + 1).tolist():
            server.aggregate(client.privatise(symbol))
        counts = server.estimate_all(range(1, len(law) + 1), suppress_warnings=True)
        yield name, scored(np.array(counts) / players, law, players, began)


def ours(source, epsilon, players, seed):
    began, bits = time.process_time(), math.ceil(math.log2(math.exp(epsilon) + 1))
    raw = sim.protocol("hashing", estimator="raw")
    run = sim.Scenario(raw, source, players, bits, seed, epsilon=epsilon).run("batch")
    return scored(run.result, source.probabilities, players, began)


def scored(shares, law, players, began):
    """Milliseconds, and n times the squared error before and after projection."""
    spent = 1000 * (time.process_time() - began)
    return spent, *(players * ((s - law) ** 2).sum() for s in (shares, project_to_simplex(shares)))


def subset_selection(law, epsilon):
    """n times the squared error with the best size of set, in closed form."""
    symbols, size = len(law), np.arange(1, len(law))
    inside = 1 / (1 + (symbols - size) / size * math.exp(-epsilon))
    outside = (size - inside) / (symbols - 1)
    spread = inside * (1 - inside) + (symbols - 1) * outside * (1 - outside)
    return (spread / (inside - outside) ** 2).min() + 1 - law @ law


def main():
    warnings.simplefilter("ignore")  # Both warn that so few players are noisy.
    for symbols, epsilon, players, runs in JOBS:
        law = (source := sim.zipf(symbols)).probabilities
        ours(source, epsilon, players, 0)  # Imports are timed on neither side.
        found = {"asyncsim": [ours(source, epsilon, players, seed) for seed in range(runs)]}
        for seed in range(runs):
            for name, figures in theirs(law, epsilon, players, seed):
                found.setdefault(name, []).append(figures)
        rows = [["", "ms", "unbiased", "projected"]]
        for name, figures in found.items():
            means, errors = np.mean(figures, 0), np.std(figures, 0, ddof=1) / len(figures) ** 0.5
            rows.append([name, *(f"{m:.4g} ± {e:.2g}" for m, e in zip(means, errors, strict=True))])
        best = subset_selection(law, epsilon)
        title = f"k = {symbols}, ε = {epsilon}, n = {players:,}; subset selection: {best:.4g}"
        print(aligned([title, *rows, ""], "l"), flush=True)


if __name__ == "__main__":
    main()
