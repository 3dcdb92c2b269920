"""Figures. Each function returns a matplotlib figure, and saves it if given a path."""

from asyncsim.plots.estimate import plot_estimate, plot_run

__all__ = ["plot_estimate", "plot_run"]
