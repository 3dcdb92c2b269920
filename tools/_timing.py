"""Timing and memory measurement that the speed benchmarks share."""

import math
import subprocess
import sys
import time

import psutil

# A child's peak memory starts from its parent's, so a small process in between starts it.
LAUNCH = """
import os, subprocess, sys
child = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
_, status, usage = os.wait4(child.pid, 0)
print(os.waitstatus_to_exitcode(status), usage.ru_utime + usage.ru_stime, usage.ru_maxrss)
"""


def with_workers():
    """The CPU seconds of this process and of its living descendants."""
    workers = psutil.Process().children(recursive=True)
    return time.process_time() + sum(sum(each.cpu_times()[:2]) for each in workers)


def best_times(jobs, repeats=3, clock=time.process_time):
    """The least time of each named job. They take turns, so that drift hits them alike."""
    best = dict.fromkeys(jobs, math.inf)
    for _ in range(repeats):
        for name, job in jobs.items():
            began = clock()
            job()
            best[name] = min(best[name], clock() - began)
    return best


def command(*words, expected=0):
    """The CPU time of an `asyncsim` command, with its workers, and its peak memory."""
    line = [sys.executable, "-c", LAUNCH, sys.executable, "-m", "asyncsim", *map(str, words)]
    status, cpu, peak = subprocess.check_output(line, text=True).split()
    assert int(status) == expected, words
    return f"{float(cpu):.2f} s, {int(peak) / 1024:.0f} MB"


def in_fresh_process(statement):
    """CPU seconds for a statement, and the peak resident MB of a new interpreter that runs it."""
    # Linux's own high-water mark: getrusage would inherit this process's through the fork.
    script = f"""
import re, time, warnings
import asyncsim as sim
warnings.simplefilter("ignore")
sim.Scenario, sim.density
began = time.process_time()
{statement}
seconds = time.process_time() - began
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
