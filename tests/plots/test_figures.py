"""No label overlaps another or lies outside the figure, and a figure shows what it claims to."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from eprsteer.lab.check import check_sample
from eprsteer.lab.read import ReadOptions, read_sample
from eprsteer.plots.bloch import plot_examples
from eprsteer.plots.ellipsoid import plot_steering_ellipsoids
from eprsteer.plots.scores import plot_paper_figure
from eprsteer.plots.style import use_style
from eprsteer.plots.triangle import plot_boundaries
from eprsteer.states.axial import build_triangle_grid, compute_two_setting_g
from eprsteer.states.ensembles import draw_directions
from eprsteer.study.locations import WORKFLOW


def assert_legible(figure):
    with use_style():
        figure.draw_without_rendering()
    texts = [text for axes in figure.axes for text in (axes.title, *axes.texts) if text.get_text()]
    boxes = [(text.get_text(), text.get_window_extent()) for text in texts]
    assert len(boxes) > 5
    assert [(a, b) for (a, one), (b, other) in combinations(boxes, 2) if one.overlaps(other)] == []
    assert all(figure.bbox.contains(*corner) for _, box in boxes for corner in box.corners())


@pytest.mark.parametrize("spread", [10, 0.1])
def test_appendix_c_even_with_directions_that_crowd_the_z_axis(spread):
    rng, parts = np.random.default_rng(0), []
    for m in range(3, 9):
        n = [0, 0, 1] + spread * draw_directions((m,), rng)
        part = pd.DataFrame(n / np.linalg.norm(n, axis=1, keepdims=True), columns=list("xyz"))
        parts.append(part.assign(m=m, setting=range(1, m + 1), s=-0.5, t=-0.5, visibility=0.99))
    with use_style():
        assert_legible(plot_examples(pd.concat(parts).assign(proposed_by="predictor")))


@pytest.mark.parametrize("settings", [3, 12])
def test_the_figure_of_check(settings):
    sample = read_sample(WORKFLOW / "resources/examples/werner.csv", ReadOptions(select="4"))
    assert_legible(plot_steering_ellipsoids(check_sample(sample, settings).isel(state=0)))


def test_the_figure_of_check_shows_the_party_that_steers():
    result = check_sample(read_sample(WORKFLOW / "resources/examples/one_way.txt"), 4).isel(state=0)
    assert "for Bob to steer Alice" in plot_steering_ellipsoids(result).axes[0].get_title()


def test_figure_5_cuts_off_no_error():
    angle = np.linspace(0, np.pi / 2, 91)
    g = compute_two_setting_g(np.cos(angle), np.sin(angle))
    rays = xr.DataArray(g[:, None], {"angle": angle, "m": [2]})
    s, t = build_triangle_grid(40)
    expected = compute_two_setting_g(s, t) > 1
    for predicted, top in ((expected, -0.2), (expected | (t > 0.6), t.max())):
        figure = plot_boundaries({2: (s, t, predicted)}, {2: 0.0}, rays)
        assert figure.axes[0].get_ylim() == (-1, top)


@pytest.mark.parametrize("number", [1, 2, 3, 4])
def test_published_values_are_named_only_where_they_are_drawn(number):
    table = pd.read_csv(WORKFLOW / "resources/paper_accuracy.csv")
    table = table.assign(low=table.accuracy, high=table.accuracy)
    for paper, has_legend_entry in ((table.accuracy, True), (np.nan, False)):
        legend = plot_paper_figure(number, table.assign(paper=paper)).legends[0]
        assert ("published" in [text.get_text() for text in legend.texts]) == has_legend_entry
