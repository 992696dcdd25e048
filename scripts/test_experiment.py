"""Give the counts of a user's steering experiment a p-value."""

from eprsteer.experiment.statements import make_test_table
from eprsteer.lab.test import steering_test
from eprsteer.plots.experiment import plot_experiment
from eprsteer.plots.style import save_figures
from eprsteer.results.tables import write_csv
from eprsteer.runtime.job import Job


def main(job: Job) -> None:
    recipe = job.inputs["recipe"][0] if "recipe" in job.inputs else None
    result = steering_test(job.inputs["counts"][0], recipe, **job.settings)
    job.save("result", result)
    write_csv(make_test_table(result), job.outputs["table"][0])
    save_figures(lambda: plot_experiment(result), {kind: job.outputs[kind] for kind in ("png", "pdf")})
