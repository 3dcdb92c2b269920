"""The estimate drawn over its data."""

from itertools import pairwise

import numpy as np
import pytest

import asyncsim as sim
from asyncsim.plots.estimate import plot_estimate


def exact(source, cells=1 << 12):
    """An estimate with no noise, on cells much finer than the data's steps."""
    counts, _ = np.histogram(source.domain.to_unit(source.values), cells, (0, 1))
    return sim.Estimate(counts / counts.sum(), source.domain)


def test_an_exact_estimate_lies_on_its_data_despite_ties_and_clipping():
    source = sim.Empirical(np.arange(-5, 46).repeat(2), range=(0, 40))
    data, estimate = plot_estimate(exact(source), source).axes[0].patches
    heights, edges, _ = data.get_data()
    assert heights @ np.diff(edges) == pytest.approx(1)
    assert estimate.get_data().values == pytest.approx(heights)


def test_a_columns_zeros_do_not_flatten_the_rest():
    source = sim.Empirical([0] * 900 + list(range(1, 101)), range=(0, 100))
    axes = plot_estimate(exact(source), source).axes[0]
    assert axes.get_ylim()[1] < 0.01
    assert "90.0%" in axes.get_title()


@pytest.mark.parametrize("ends", [(37, 76), (20, 695), (1e-6, 5e-4), (1, 1e6)])
def test_a_log_axis_has_labels_that_do_not_overlap(ends):
    source = sim.Empirical(np.geomspace(*ends, 500), log=True)
    figure = plot_estimate(exact(source), source)
    figure.draw_without_rendering()
    axes = figure.axes[0]
    low, high = axes.get_xlim()
    shown = [t for t in axes.get_xticklabels(which="both") if low <= t.get_position()[0] <= high]
    spans = sorted(tuple(t.get_window_extent().intervalx) for t in shown if t.get_text())
    assert len(spans) >= 3
    assert all(before[1] < after[0] for before, after in pairwise(spans))
