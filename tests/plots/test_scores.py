"""The figures of accuracies and statistics show what their tables hold."""

import numpy as np
import pandas as pd
import pytest

from eprsteer.plots.scores import plot_paper_figure
from eprsteer.plots.statistics import plot_boundary_distance, plot_confusion, plot_learning_curve
from eprsteer.study.locations import WORKFLOW

PUBLISHED = pd.read_csv(WORKFLOW / "resources/paper_accuracy.csv")
TABLE = PUBLISHED.assign(low=PUBLISHED.accuracy - 1, high=PUBLISHED.accuracy + 1, paper=PUBLISHED.accuracy)


def list_error_bars(axes):
    return [bar for each in axes.containers for bar in each.lines[2][0].get_segments()]


def test_no_error_bars_overlap_and_each_added_model_has_its_own_color():
    added = [TABLE.query("model == 'svm'").assign(model=name, paper=np.nan) for name in ("forest", "boost")]
    figure = plot_paper_figure(1, pd.concat([TABLE, *added]), papers_data=False)
    positions = np.sort([bar[0, 0] for bar in list_error_bars(figure.axes[0])])
    assert len(positions) == 6 * 7 and np.diff(positions).min() > 0.08
    (legend,) = figure.legends
    assert [text.get_text() for text in legend.texts][4:] == ["boost", "forest", "published, on other data"]
    assert len({line.get_color() for line in legend.get_lines()[:6]}) == 6


def test_a_test_that_was_not_scored_has_no_panel():
    figure = plot_paper_figure(1, TABLE.query("test != 'werner' and feature == 'F2'"))
    assert [axes.get_title() for axes in figure.axes] == ["F2: cross-validation", "F2: test rows"]


def test_distance_bins_are_pooled_over_m_by_their_states():
    table = pd.DataFrame(
        {"m": [2, 3], "accuracy": [50, 100], "states": [10, 30], "bin_low": 0, "bin_high": 0.01}
    )
    (line,) = plot_boundary_distance(table.assign(model="svm", feature="F2")).axes[0].lines
    assert list(line.get_ydata()) == [87.5]


def test_a_confusion_matrix_has_the_labels_in_its_rows():
    table = pd.DataFrame({"label": list("bbaa"), "predicted": list("baba"), "states": [5, 1, 2, 7]})
    (axes,) = plot_confusion(table.assign(model="svm", feature="F2", m=2, seed=0)).axes
    cells = {text.get_position(): text.get_text() for text in axes.texts}
    assert cells == {(0, 0): "5", (1, 0): "1", (0, 1): "2", (1, 1): "7"}


@pytest.mark.parametrize(("seeds", "expected"), [(1, [70, 85]), (3, [78, 82])])
def test_a_learning_curve_shows_the_spread_over_seeds_or_else_the_interval(seeds, expected):
    row = {"test": "random", "m": 2, "rows": 100, "accuracy": 80, "low": 70, "high": 85, "seed_spread": 2}
    figure = plot_learning_curve(pd.DataFrame([row]).assign(model="svm", feature="F2", seeds=seeds))
    assert list(list_error_bars(figure.axes[0])[0][:, 1]) == expected
