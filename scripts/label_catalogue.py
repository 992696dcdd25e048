"""Make one chunk of the catalogue."""

from eprsteer.learn.catalogue import label_catalogue
from eprsteer.learn.labels import compute_best_visibilities
from eprsteer.runtime.job import Job
from eprsteer.states.ensembles import draw_states


def main(job: Job) -> None:
    rho = draw_states(job.wildcards["ensemble"], job.settings["states"], job.rng())
    efficiency = job.settings["efficiency"]
    sample = compute_best_visibilities(
        rho, job.settings["m"], **job.settings["search"], efficiency=efficiency
    )
    job.save(
        "states", label_catalogue(sample, job.settings["prove"], efficiency, job.settings["prove_settings"])
    )
