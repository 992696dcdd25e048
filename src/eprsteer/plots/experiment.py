"""The figures of a steering test: S_n against C_n(ε), the trusted party's mean results, and the score's bound."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from eprsteer.errors import InputError
from eprsteer.experiment.checker.experiment import Experiment, load_experiment
from eprsteer.experiment.checker.steering_parameter import find_axes
from eprsteer.experiment.click_prices import compute_bound
from eprsteer.experiment.imperfections import MAX_MISALIGNMENT
from eprsteer.experiment.statements import format_verdict, has_steering_parameter
from eprsteer.plots.style import BLUE, GRAY, ORANGE, PAGE_WIDTH, RED, use_style
from eprsteer.states.batch import PARTIES

_OUTCOME_STYLES = (("+1", BLUE, "o"), ("−1", ORANGE, "s"), ("no click", GRAY, "D"))
_MAX_TICKS = 12
_KNOT_COUNT = 12  # about as many efficiencies at which a curve is computed


def _draw_means(
    axes: Axes, experiment: Experiment, names: list[str], steering_name: str, trusted_name: str
) -> None:
    cells, counts = experiment.cells, experiment.counts
    positions, events = np.arange(len(counts), dtype=float), counts.sum(axis=2)
    means = np.where(events > 0, counts @ [1, -1] / events.clip(1), np.nan)
    fitted = experiment.fit.compute_probabilities(cells)
    expected = fitted @ [1, -1] / fitted.sum(axis=2)
    for a, (name, color, marker) in enumerate(_OUTCOME_STYLES[: counts.shape[1]]):
        errors = np.sqrt((1 - expected[:, a] ** 2).clip(0) / events[:, a].clip(1))
        axes.errorbar(
            positions,
            means[:, a],
            errors,
            fmt=marker,
            color=color,
            markersize=3,
            label=f"{steering_name}: {name}",
        )
    axes.plot(
        np.repeat(positions, counts.shape[1]), expected.ravel(), "k_", linewidth=0.5, label="fit", zorder=1
    )
    step = -(-len(names) // _MAX_TICKS)
    tick_positions = cells.sum_by_setting(positions) / cells.sum_by_setting(np.ones(len(positions)))
    labels = names if max(map(len, names)) <= 4 else [str(x + 1) for x in range(len(names))]
    axes.set_xticks(tick_positions[::step], labels[::step], parse_math=False)
    axes.set(
        xlabel=f"{steering_name}'s setting, with each direction of {trusted_name}'s",
        ylabel=f"{trusted_name}'s mean result",
    )
    axes.set(ylim=(-1.08, 1.08), xlim=(-0.7, len(positions) - 0.3))
    axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=4, columnspacing=0.6, handletextpad=0)


def _draw_bound(axes: Axes, experiment: Experiment, result: xr.Dataset) -> None:
    misalignment = experiment.imperfections.misalignment
    angles = np.linspace(0, min(max(10, 2 * misalignment), MAX_MISALIGNMENT), 11)
    bounds = [experiment.compute_local_bounds(angle) @ experiment.part_weights for angle in angles]
    mean, error = result["mean_score"].item(), result["score_error"].item()
    axes.axhspan(mean - error, mean + error, color=BLUE, alpha=0.2, linewidth=0)
    axes.axhline(mean, color=BLUE, label="measured ± 1σ")
    axes.plot(angles, np.array(bounds) + result["misfit_charge"].item(), color=RED, label="local bound")
    axes.plot(misalignment, result["bound"].item(), "o", color=RED, clip_on=False, label="used")
    axes.set(xlabel="misalignment, degrees", ylabel="value of the inequality", xlim=(0, angles[-1]))
    axes.ticklabel_format(axis="y", useOffset=False)
    axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, columnspacing=0.6, handlelength=1)


def plot_steering_parameter(result: xr.Dataset, ax: Axes | None = None) -> Axes:
    """Draw the S_n of a `steering_test` against the heralding efficiency ε, with the local bound C_n(ε).

    One curve is ideal, and one allows for the test's misalignment. The marker "bound for these data" is
    `steering_bound`, which also allows for the detector ratio and for each setting's own efficiency.

    >>> import eprsteer
    >>> planned = eprsteer.plan([0, 0.5**0.5, -(0.5**0.5), 0], efficiency=0.62, settings=3)
    >>> plot_steering_parameter(eprsteer.steering_test(eprsteer.simulated_counts(planned, 800, 1))).get_xlabel()
    'heralding efficiency ε'
    """
    if not (has_steering_parameter(result) and (axes := find_axes(load_experiment(result)))):
        raise InputError(
            "result has no steering parameter: it takes a steering_test with one trusted axis a setting"
        )
    n, efficiency = len(axes.directions), axes.efficiencies.mean()
    # Between the multiples of 1/n, ε C_n(ε) is linear if the axes are equivalent, and nearly so otherwise.
    knots = np.linspace(1 / n, 1, (n - 1) * max(1, _KNOT_COUNT // n) + 1)
    grid = np.union1d(np.linspace(1 / n, 1, 200), knots)
    with use_style():
        ax = ax or Figure((PAGE_WIDTH / 2, 2.8)).subplots()
        for angle, style in {0: "--", axes.misalignment: "-"}.items():
            bounds = [
                compute_bound(axes._replace(efficiencies=np.full(n, each), misalignment=angle))
                for each in knots
            ]
            curve = np.append(0, grid), np.append(1, np.interp(grid, knots, knots * bounds) / grid)
            label = f"$C_{{{n}}}$(ε), " + (f"axes off by {angle:.2g}°" if angle else "ideal")
            ax.plot(*curve, style, color=RED if style == "-" else GRAY, label=label)
        ax.fill_between(*curve, color=RED, alpha=0.08, linewidth=0)
        ax.plot(
            efficiency, result["steering_bound"], "_", color="k", markersize=9, label="bound for these data"
        )
        ax.errorbar(
            efficiency,
            result["steering_parameter"].item(),
            result["steering_parameter_error"].item(),
            np.sqrt(efficiency * (1 - efficiency) / result["detections"].item()),
            fmt="o",
            color=BLUE,
            label="measured" + ", fair sampling assumed" * result["fair_sampling"].item(),
        )
        lowest = min(curve[1][-1], result["steering_parameter"].item())
        ax.set(
            xlabel="heralding efficiency ε",
            ylabel=f"steering parameter $S_{{{n}}}$",
            xlim=(0, 1.03),
            ylim=(max(0, lowest - 0.15), 1.03),
        )
        ax.legend(loc="lower left")
    return ax


def plot_experiment(result: xr.Dataset) -> Figure:
    experiment, names = load_experiment(result), list(map(str, result["setting"].values))
    with use_style():
        figure = Figure((PAGE_WIDTH, 3.2))
        left, right = figure.subplots(1, 2, width_ratios=(4, 3))
        if has_steering_parameter(result):
            plot_steering_parameter(result, left)
        else:
            _draw_means(left, experiment, names, *PARTIES[result.attrs["steerer"]])
        _draw_bound(right, experiment, result)
        figure.suptitle(format_verdict(result).replace("; ", ";\n"), fontsize=9)
    return figure
