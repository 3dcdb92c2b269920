"""Experiments: many runs, summarised."""

from asyncsim.experiments.comparing import Comparison, Standing, compare
from asyncsim.experiments.curves import Curve
from asyncsim.experiments.intervals import Uncertain, fit_slope, mean_interval, paired_ratio
from asyncsim.experiments.planning import Need, Plan, plan
from asyncsim.experiments.sweep_result import Sweep
from asyncsim.experiments.sweeping import sweep

__all__ = [
    "Comparison",
    "Curve",
    "Need",
    "Plan",
    "Standing",
    "Sweep",
    "Uncertain",
    "compare",
    "fit_slope",
    "mean_interval",
    "paired_ratio",
    "plan",
    "sweep",
]
