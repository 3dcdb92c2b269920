"""Timing and memory measurement that the speed benchmarks share."""

import math
import subprocess
import sys
import time


def best_times(jobs, repeats=3, clock=time.process_time):
    """The least time of each named job. They take turns, so that drift hits them alike."""
    best = dict.fromkeys(jobs, math.inf)
    for _ in range(repeats):
        for name, job in jobs.items():
            began = clock()
            job()
            best[name] = min(best[name], clock() - began)
    return best


def in_fresh_process(statement):
    """Wall seconds for a statement, and the peak resident MB of a new interpreter that runs it."""
    # Linux's own high-water mark: getrusage would inherit this process's through the fork.
    script = f"""
import re, time, warnings
import asyncsim as sim
warnings.simplefilter("ignore")
sim.Scenario, sim.density
began = time.perf_counter()
{statement}
seconds = time.perf_counter() - began
print(seconds, re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""
    done = subprocess.run([sys.executable, "-c", script], check=True, stdout=subprocess.PIPE)
    seconds, kilobytes = done.stdout.split()[-2:]
    return float(seconds), int(kilobytes) * 1024 / 1e6


def rate(per_second):
    """Such as 730k or 85M."""
    return f"{per_second / 1e6:.3g}M" if per_second >= 999_500 else f"{per_second / 1e3:.3g}k"


def print_markdown(header, rows):
    for row in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(map(str, row)), "|", flush=True)
    print()
