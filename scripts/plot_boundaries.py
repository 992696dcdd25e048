"""Draw Figure 5."""

from eprsteer.plots.style import save_figures
from eprsteer.plots.triangle import plot_boundaries
from eprsteer.runtime.job import Job, read_wildcards
from eprsteer.study.axial import select_axial_predictions


def main(job: Job) -> None:
    families, rays = job.load("families"), job.load("rays")["g"]
    scores = {int(read_wildcards(each)["m"]): each for each in job.load_each("scores")}
    predictions = {m: select_axial_predictions(families, each) for m, each in scores.items()}
    areas = {m: 100 - each["accuracy"].sel(test="axial").item() for m, each in scores.items()}
    save_figures(lambda: plot_boundaries(predictions, areas, rays), job.outputs)
