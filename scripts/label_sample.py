"""Label one chunk of random states with their best visibilities."""

from eprsteer.learn.labels import compute_best_visibilities
from eprsteer.runtime.job import Job
from eprsteer.states.ensembles import draw_states


def main(job: Job) -> None:
    rho = draw_states(job.wildcards["ensemble"], job.settings["states"], job.rng())
    job.save("states", compute_best_visibilities(rho, job.settings["m"], **job.settings["search"]))
