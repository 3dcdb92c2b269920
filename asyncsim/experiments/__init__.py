"""Experiments: many runs, summarised."""

from asyncsim.experiments.comparing import Comparison, Standing, compare
from asyncsim.experiments.intervals import Uncertain, fit_slope, mean_interval, paired_ratio

__all__ = [
    "Comparison",
    "Standing",
    "Uncertain",
    "compare",
    "fit_slope",
    "mean_interval",
    "paired_ratio",
]
