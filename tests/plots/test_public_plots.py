"""The public plots draw the values that they are given, on the axes that they are given."""

import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure

import eprsteer
from eprsteer import make_measurements, make_state
from eprsteer.plots.sphere import project_to_page


@pytest.mark.parametrize("steerer", ["alice", "bob"])
def test_the_ellipsoid_is_that_of_the_closed_form(steerer):
    """Bob's ellipsoid for this state is the ball of radius p, however nearly pure Alice's qubit is."""
    ax = Figure().add_subplot(projection="3d")
    assert eprsteer.plot_ellipsoid(make_state("bowles", p=0.6, theta=0.01), ax, steerer=steerer) is ax
    points = np.hstack([line.get_data_3d() for line in ax.lines if line.get_color() == "#E69F00"]).T
    if steerer == "alice":
        assert np.allclose(np.linalg.norm(points, axis=1), 0.6) and np.allclose(np.ptp(points, axis=0), 1.2)
    else:
        assert points[:, 2].min() > 0.99
    ax.figure.draw_without_rendering()


def test_new_axes_belong_to_pyplot():
    ax = eprsteer.plot_ellipsoid(make_state("werner", p=0.5))
    assert ax.figure is pyplot.gcf()
    assert np.allclose(np.linalg.norm(ax.patches[0].get_xy(), axis=1), 0.5, atol=2e-3)
    pyplot.close(ax.figure)


def test_measurements_are_drawn_from_results_and_arrays():
    best = eprsteer.best_measurements(make_state("bell"), 3)
    many = eprsteer.classify(make_state("werner", p=0.515), 0)
    one_way = eprsteer.classify_hierarchy(make_state("bowles", p=0.6, theta=0.25))
    for result, count, title in [
        (best, 3, "Alice's 3 settings"),
        (many, many.settings.item(), f"Alice's {many.settings.item()} settings"),
        (one_way, 3, "Bob's 3 settings"),
        (eprsteer.visibility(make_state("bell"), make_measurements("mub")), 6, "Alice's 3 settings"),
        (make_measurements("trine"), 3, ""),
    ]:
        ax = eprsteer.plot_measurements(result, Figure().add_subplot())
        tips = [line.get_xydata()[1] for line in ax.lines if line.get_markevery() == [1]]
        assert (len(tips), ax.get_title()) == (count, title)
        assert result is not best or np.allclose(tips, project_to_page(best.directions.values[0]))


def test_a_result_without_one_set_of_measurements_is_refused():
    result = eprsteer.classify(make_state("werner", p=[0.2, 0.8]), 0)
    for argument, message in [(result, "select one"), (result.isel(state=0), "none were found")]:
        with pytest.raises(eprsteer.InputError, match=message):
            eprsteer.plot_measurements(argument)
    with pytest.raises(eprsteer.InputError, match="compute_phase_diagram"):
        eprsteer.plot_phase_diagram(result)


def test_each_cell_of_a_phase_diagram_has_the_color_of_its_legend_entry():
    diagram = eprsteer.compute_phase_diagram(
        lambda p, theta: make_state("bowles", p=p, theta=theta), [0.2, 0.4, 0.6], [0.25, 0.75]
    )
    ax = eprsteer.plot_phase_diagram(diagram, Figure().add_subplot())
    legend, (mesh,) = ax.get_legend(), ax.collections
    colors = {
        text.get_text(): patch.get_facecolor()
        for text, patch in zip(legend.texts, legend.get_patches(), strict=True)
    }
    expected = [["separable", "entangled, unsteerable", last] for last in ("only Bob steers", "both steer")]
    assert np.allclose(
        mesh.to_rgba(mesh.get_array()), [[to_rgba(colors[name]) for name in row] for row in expected]
    )
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("p", "theta")
